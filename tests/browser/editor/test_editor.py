"""Completion, signatures, search, and the form of a file."""

from playwright.sync_api import expect

from browser.prompt import put_cursor


def test_completion_and_signatures_follow_the_imports(tab):
    source = """
        import torch as T, ui, json
        import torch.nn.functional as fn
        from torch import nn, optim
        class Net(nn.Module): pass
        model = Net()
        optimizer = optim.Adam(model.parameters())
        x = T.zeros(3)
        T.is_vulkan_available(), nn.Linaer, fn.relu, T.cuda.amp.autocast, json.anything
    """
    tab.open(source)
    expect(tab.editor).to_contain_text("Linaer")
    tab.editor.press("ControlOrMeta+End")
    expect(tab.editor).to_have_attribute("data-help", "ready")
    expect(tab.page.locator(".cm-lintRange")).to_have_text(["is_vulkan_available", "Linaer"])

    keyboard, chosen = tab.page.keyboard, tab.page.get_by_role("option", selected=True)
    for typed, name, summary in [
        ("fn.cross_e", "cross_entropy", "cross entropy loss"),
        ("T.optim.lr_scheduler.StepL", "StepLR", "Decays the learning rate"),
        ("x.unsquee", "unsqueeze", "dimension of size one"),
        ("model.state_d", "state_dict", "whole state of the module"),
        ("optimizer.zero_", "zero_grad", "gradients"),
        ("ui.circ", "circle", "circle(x, y, r"),
        ("from torch.utils.data import DataLo", "DataLoader", "batch_size=1"),
    ]:
        keyboard.type(typed)
        expect(chosen).to_contain_text(name)
        expect(tab.page.locator(".cm-completionInfo")).to_contain_text(summary)
        keyboard.press("Shift+Home")
        keyboard.press("Backspace")

    keyboard.type("nn.Conv2d(1, ")
    active = tab.page.locator(".cm-tooltip.cm-help b")
    expect(active).to_have_text("out_channels")
    keyboard.type("8, stri")
    expect(chosen).to_contain_text("stride=")
    keyboard.type("de=2")
    expect(active).to_have_text("stride=1")
    keyboard.press("End")
    expect(active).to_have_count(0)

    keyboard.type("; x.sum")
    expect(chosen).to_have_text("sum")
    lines = tab.page.locator(".cm-line").count()
    keyboard.press("Enter")
    expect(tab.page.locator(".cm-line")).to_have_count(lines + 1)

    keyboard.press("ControlOrMeta+f")
    keyboard.type("optimizer")
    expect(tab.page.locator(".cm-searchMatch")).to_have_count(1)


def test_an_edited_script_keeps_its_bom_line_ends_and_tabs(quiet_tab):
    quiet_tab.open_files({"main.py": b"\xef\xbb\xbfif True:\r\n\tfirst = 1\r\n"})
    put_cursor(quiet_tab, "first = 1")
    quiet_tab.page.keyboard.type("\nsecond = 2")
    assert quiet_tab.export()["main.py"] == b"\xef\xbb\xbfif True:\r\n\tfirst = 1\r\n\tsecond = 2\r\n"
