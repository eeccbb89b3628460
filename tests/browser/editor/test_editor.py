"""Completion, signatures, search, the form of a file, and notebooks."""

import json

from playwright.sync_api import expect

from browser.prompt import ask, put_cursor, run_cell

NOTEBOOK = {
    "cells": [
        {"attachments": {"a.png": {"image/png": "AA=="}}, "cell_type": "markdown", "id": "a", "metadata": {},
         "source": ["# Café <b>\n", "# %% no cell"]},
        {
            "cell_type": "code",
            "execution_count": 3,
            "id": "b",
            "metadata": {"seed": 2**70, "rate": 1.0},
            "outputs": [{"name": "stdout", "output_type": "stream", "text": ["<i>saved</i>\n"]}],
            "source": ["%matplotlib inline\n", "import torch\n", "def half(n):\n", "    return torch.ones(n) / 2"],
        },
        {"cell_type": "code", "execution_count": None, "id": "c", "metadata": {}, "outputs": [], "source": "half(2)"},
        {"cell_type": "code", "execution_count": None, "id": "d", "metadata": {}, "outputs": [], "source": ["half('x')"]},
    ],
    "metadata": {"colab": {"provenance": []}},
    "nbformat": 4,
    "nbformat_minor": 5,
}  # fmt: skip


def as_jupyter_saves(notebook):
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()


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


def test_a_notebook_runs_by_the_cell_and_is_saved_with_nothing_lost(tab):
    tab.open_files({"lesson.ipynb": as_jupyter_saves(NOTEBOOK)})
    cells = tab.page.get_by_test_id("cell")
    expect(cells).to_have_count(4)
    expect(cells.nth(1).locator("pre")).to_have_text("<i>saved</i>")
    run_cell(tab, "import torch", "Figures are shown without it")
    tab.page.keyboard.press("Shift+Enter")
    tab.page.keyboard.press("Shift+Enter")
    expect(cells.nth(1).locator(".cm-failed-line")).to_contain_text("return torch.ones(n) / 2")
    assert "tensor([0.5000, 0.5000])" in tab.wait_for_end("failed")
    tab.console.get_by_role("button", name="cell 4").click()
    expect(tab.page.get_by_label("Cell 4, code")).to_be_focused()
    assert ask(tab, "half(1)") == "tensor([0.5000])"

    tab.page.get_by_label("Cell 4, code").fill("half(3)")
    tab.page.get_by_label("Delete cell 4").click()
    expect(cells).to_have_count(3)
    tab.page.get_by_text("Bring back the deleted cell").click()
    *kept, last = NOTEBOOK["cells"]
    edited = NOTEBOOK | {"cells": [*kept, last | {"source": ["half(3)"]}]}
    assert tab.export()["lesson.ipynb"] == as_jupyter_saves(edited)

    tab.page.get_by_role("button", name="Add code", exact=True).click()
    tab.page.keyboard.insert_text("'added'\n'last'")
    tab.page.get_by_label("Move cell 5 up").click()
    added = json.loads(tab.export()["lesson.ipynb"])["cells"][3]
    assert added.keys() == last.keys()
    assert added["source"] == ["'added'\n", "'last'"]
    assert tab.run().splitlines()[1:] == [
        "tensor([0.5000, 0.5000])",
        "'last'",
        "tensor([0.5000, 0.5000, 0.5000])",
    ]


def test_a_damaged_notebook_is_explained_and_can_be_mended_as_text(quiet_tab):
    quiet_tab.open_files({"cut.ipynb": b'{"cells": ['})
    expect(quiet_tab.notice("cut.ipynb cannot be shown")).to_contain_text("not JSON")
    quiet_tab.page.get_by_role("button", name="Edit it as text").click()
    expect(quiet_tab.editor).to_have_text('{"cells": [')
