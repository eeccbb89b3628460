"""Notices reach the console or the cell, and mark their lines."""

from playwright.sync_api import expect

from browser.notebook.cells import Editor, code

MODEL = """
    import torch
    weight = torch.tensor([[0.5, -0.4]], requires_grad=True)
    def predict():
        return weight.log()
"""
MAIN = """
    import torch.nn.functional as F, torch, model
    loss = F.cross_entropy(model.predict().softmax(1), torch.tensor([0]))
    loss.backward()
    print("went on")
"""
LAYERS = """
    import copy, torch
    from torch import nn
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.pooler, self.template, self.spare = (nn.Linear(2, 2) for _ in range(4))
            self.copies = copy.deepcopy(self.template).requires_grad_(False)
        def forward(self, x):
            outputs = (x := self.body(x), self.pooler(x))
            return outputs
    optimizer = torch.optim.SGD((model := Net()).parameters())
    for step in range(5):
        optimizer.zero_grad()
        model(torch.ones(2))[0].sum().backward()
        optimizer.step()
"""


def test_notices_mark_their_lines_until_those_are_edited_or_run_again(tab):
    marked, message = (tab.page.locator(name) for name in (".cm-noticed-line", ".cm-notice"))
    output = tab.run(MAIN, model=MODEL)
    assert "went on" in output
    assert (
        "Torchyard: The loss is nan. It began in the forward pass: log at model.py:4 got values down to -0.4."
        in output
    )
    expect(marked).to_contain_text("F.cross_entropy")
    expect(message).to_contain_text("cross_entropy at main.py:2 got the result of a softmax")

    tab.type_at_start("\n")
    expect(marked).to_contain_text("F.cross_entropy")
    marked.click()
    tab.page.keyboard.press("End")  # inside the call, its signature would open over the tabs
    tab.page.keyboard.type(" ")
    expect(marked).to_have_count(0)
    tab.page.keyboard.press("Backspace")
    tab.tabs.get_by_title("model.py", exact=True).click()
    expect(marked).to_have_text("return weight.log()")

    # This notice reads bytecode, which differs in the browser's Python.
    assert "No gradient has reached Net.spare in" in tab.run(LAYERS)

    cells = (
        code("import torch\ndef root(w):\n    return w.sqrt()"),
        code("root(-torch.ones(1, requires_grad=True)).backward()"),
    )
    editor = Editor(tab, *cells)
    tab.page.get_by_test_id("run").click()
    expect(editor.output(2)).to_contain_text("sqrt at Cell In[1], line 3 got values down to -1")
    expect(marked).to_have_count(1)
    expect(editor.cell(1).locator(".cm-noticed-line")).to_have_text("return w.sqrt()")
