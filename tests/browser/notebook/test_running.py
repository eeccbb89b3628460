"""Cells run in the editor, on IPython in the page."""

import re

import nbformat
import pytest
from playwright.sync_api import expect

from browser.app.test_access import findings
from browser.notebook.cells import PNG, Editor, code, printed, text
from browser.prompt import ask

INTRODUCTION = r"""# Fitting a line

We lower $L(w) = \frac{1}{n} \sum_i (y_i - w x_i)^2$.

![sketch](attachment:sketch.png)

| step | loss |
| --- | --- |
| 0 | high |
"""
TRAINING = """weight = torch.zeros(1, requires_grad=True)
for step in range(steps):
    ((weight * inputs - helper.SLOPE * inputs) ** 2).mean().backward()
    weight.data -= weight.grad
    weight.grad = None
print("weight", round(weight.item(), 3))"""


def test_a_lesson_runs_from_top_to_bottom_and_then_by_the_cell(tab):
    editor = Editor(
        tab,
        text(INTRODUCTION, attachments={"sketch.png": {"image/png": PNG}}),
        code("%%writefile helper.py\nSLOPE = 3\n\ndef halve(n):\n    return n / 2\n"),
        code(
            "!pip install torch\nimport torch, helper\ninputs = torch.linspace(0, 1, 50).unsqueeze(1)\ninputs.shape"
        ),
        code("torch.ones(2, 3) @ torch.ones(2, 3)", tags=["raises-exception"]),
        code("steps = 40\nprint('steps', steps)", printed("steps 5\n"), count=9),
        code(TRAINING),
    )
    page, press = editor.page, editor.press
    expect(editor.cell(1).locator("math")).to_be_attached()
    expect(editor.cell(1).get_by_role("img", name="sketch")).to_have_js_property("naturalWidth", 1)
    expect(editor.cell(1).get_by_role("cell")).to_have_text(["0", "high"])

    tab.start()
    expect(editor.count(6)).to_have_text("[*]")
    assert tab.wait_for_end() == ""
    expect(page.locator(".cell-count")).to_have_text([f"[{count}]" for count in range(1, 6)])
    expect(page.get_by_test_id("cell-output")).to_contain_text(
        [
            "Writing helper.py",
            "torch.Size([50, 1])",
            "cannot be multiplied (2x3 and 2x3)",
            "steps 40",
            "weight 3.0",
        ]
    )
    editor.button("Variables").click()
    variables = page.get_by_role("complementary").get_by_role("listitem")
    expect(variables.filter(has_text="inputs")).to_contain_text(re.compile(r"Tensor\(50, 1\).*float32 cpu"))

    editor.text(6).click()
    press("Shift+Enter")
    expect(editor.text(7)).to_be_focused()
    tab.wait_for_end()
    page.keyboard.type("helper.ha")
    press("Tab")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text([re.compile("^halve")])
    press("Shift+Home Backspace")
    page.keyboard.insert_text("steps += 1\nhelper.halve(input('How many? '))")
    press("ArrowLeft Shift+Tab")
    expect(page.locator(".cell-documentation")).to_contain_text("halve(n)")

    # Ctrl+Enter runs the cell, from anywhere, and the variables stay.
    page.get_by_test_id("python-prompt").focus()
    press("ControlOrMeta+Enter")
    expect(editor.output(7)).to_have_text("How many? ")
    editor.cell(7).get_by_test_id("prompt").fill("six")
    press("Enter")
    tab.wait_for_end("failed")
    expect(editor.output(7)).to_contain_text(re.compile("How many\\? six.*TypeError", re.S))
    expect(editor.cell(7).locator(".cm-failed-line")).to_contain_text("helper.halve")
    assert ask(tab, "steps") == "41"
    expect(tab.console.get_by_text(">>> steps")).to_be_in_viewport(ratio=1)
    assert findings(tab) == []
    editor.output(7).get_by_role("button", name="helper.py:4").click()
    expect(tab.editor).to_contain_text("def halve")
    editor.show("lab.ipynb")
    editor.output(7).get_by_role("button", name="In[7], line 2").click()
    page.keyboard.type("# ")
    expect(editor.cell(7).get_by_test_id("stale")).to_be_visible()

    saved = nbformat.reads(tab.export()["lab.ipynb"].decode(), as_version=4)
    nbformat.validate(saved)
    assert saved.cells[4].outputs == [printed("steps 40\n")]
    assert saved.cells[6].source.endswith("\n# helper.halve(input('How many? '))")


@pytest.mark.long
def test_running_above_and_below_stopping_and_restarting(tab):
    editor = Editor(tab, code("seen = [1]"), code("seen"), code("while True: pass"), code("'after'"))
    counts = editor.page.locator(".cell-count")
    editor.select(2)
    tab.pick("More for this notebook", "Run all above")
    expect(counts).to_have_text(["[1]", "[ ]", "[ ]", "[ ]"])
    tab.pick("More for this notebook", "Run this and all below")
    expect(editor.cell(3)).to_have_attribute("data-state", "running")
    expect(counts).to_have_text(["[1]", "[2]", "[*]", "[*]"])
    editor.press("i i")
    expect(counts).to_have_text(["[1]", "[2]", "[3]", "[ ]"])
    expect(editor.output(2)).to_have_text("[1]")
    tab.wait_for_end("stopped")

    editor.press("0 0 Alt+Enter")
    expect(editor.output(2)).to_contain_text("NameError")
    expect(counts).to_have_text(["[1]", "[1]", "[ ]", "[3]", "[ ]"])
    editor.button("Clear outputs").click()
    expect(editor.page.get_by_test_id("cell-output")).to_have_count(0)
    editor.press("z")
    expect(editor.output(2)).to_contain_text("NameError")

    editor.text(3).click()
    editor.press("s e Tab ControlOrMeta+Enter")
    expect(editor.output(3)).to_contain_text("NameError")
    expect(editor.page.get_by_role("listbox")).to_have_count(0)

    expect(tab.canvas).to_be_hidden()
    ask(tab, "import ui; ui.clear('#123456'); print('drawn')")
    expect(tab.canvas).to_be_visible()


@pytest.mark.long
def test_a_notebook_keeps_its_variables_when_it_is_renamed(tab):
    editor = Editor(tab, code("x = 42; x"), code("import os; print(x, os.path.basename(os.getcwd()))"))
    editor.select(1)
    editor.press("Shift+Enter")
    expect(editor.output(1)).to_have_text("42")
    tab.show_files()
    tab.row("lab.ipynb").press("F2")
    editor.press("ControlOrMeta+a")
    tab.page.keyboard.type("week1/mine.ipynb\n")
    editor.select(2)
    editor.press("ControlOrMeta+Enter")
    expect(editor.output(2)).to_have_text("42 week1")
