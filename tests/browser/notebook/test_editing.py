"""A notebook's editor, in a page that has no Python."""

import pytest
from playwright.sync_api import expect

from browser.app.test_access import PHONE, findings
from browser.notebook.cells import PNG, Editor, code, notebook, printed, text
from browser.tab import Tab

PASTE_PICTURE = """(target, base64) => {
    const clipboardData = new DataTransfer();
    const bytes = Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
    clipboardData.items.add(new File([bytes], "my plot.png", { type: "image/png" }));
    target.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
}"""
# How far the cell in the middle of the view strays, over some frames, from where each scroll should put it.
LARGEST_JUMP = """async (scroller) => {
    const frames = async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame); };
    const { x, y, width, height } = scroller.getBoundingClientRect();
    let largest = 0;
    for (let step = 0; step < 12; step++) {
        const cell = document.elementFromPoint(x + width / 2, y + height / 4).closest(".cell");
        const before = cell.getBoundingClientRect().top;
        scroller.scrollTop -= 450;
        await frames();
        largest = Math.max(largest, Math.abs(cell.getBoundingClientRect().top - before - 450));
    }
    return largest;
}"""


def test_the_keys_are_jupyters_and_undo_goes_all_the_way(quiet_tab):
    cells = [code("one = 1", printed("saved\n"), count=7), code("two = 2"), code("three = 3")]
    editor = Editor(quiet_tab, *cells, beside={"utils.py": b"# beside"})
    press, write = editor.press, editor.page.keyboard.type
    press("k")
    expect(editor.cell(1)).to_be_focused()
    expect(editor.count(1)).to_have_text("[7]")

    press("Enter End")
    write("0\nth\nx")  # no list of completions takes an Enter or the Escape
    expect(editor.cell(1).get_by_test_id("stale")).to_be_visible()
    press("Escape j d d d d a Enter")
    write("above")
    press("Escape b 2 Enter End")
    write("Title")
    press("Shift+Enter")
    expect(editor.cell(2).get_by_role("heading", level=2)).to_have_text("Title")
    press("Shift+k Shift+ArrowUp c End v Home r")
    first = "one = 10\nth\nx"
    assert editor.sources() == ["above", "## Title", first] * 2
    expect(editor.text(1)).to_have_accessible_name("Cell 1, raw")

    editor.show("utils.py")
    editor.show("lab.ipynb")
    press("z " * 8)
    assert editor.sources() == [first, "two = 2", "three = 3"]
    editor.text(1).click()
    press("ControlOrMeta+z " * 4)
    assert quiet_tab.export()["lab.ipynb"] == notebook(*cells)

    editor.text(2).click()
    press("Home ArrowRight ArrowRight ArrowRight Control+Shift+Minus ArrowDown ControlOrMeta+/ Escape")
    assert editor.sources() == ["one = 1", "two", " = 2", "# three = 3"]
    press("k k Shift+m Control+Shift+ArrowDown Home x End v z Shift+z l")
    expect(editor.cell(3).locator(".cm-lineNumbers")).to_be_visible()
    press("o")
    expect(editor.output(3)).to_have_count(0)
    assert editor.saved()[2]["metadata"]["collapsed"] is True
    editor.cell(3).locator(".cell-gutter").drag_to(
        editor.cell(1), source_position={"x": 3, "y": 3}, target_position={"x": 200, "y": 9}
    )
    assert editor.sources() == ["one = 1", "# three = 3", "two\n\n = 2"]

    # Tab indents in a cell's text, so from outside it must lead past the texts and out of the notebook.
    press("Home" + " Tab" * 10)
    expect(editor.page.get_by_test_id("python-prompt")).to_be_focused()


@pytest.mark.long
def test_a_long_notebook_is_searched_and_walked_though_few_cells_are_drawn(quiet_tab):
    cells = [text("# Start\n[last](#Part-99) and [helpers](utils.py)")]
    for part in range(100):
        cells += [
            text(
                f"## Part {part}\n\n" + "Some words. " * (part * 7 % 60) + "\n\n$$\\frac{a}{b}$$" * (part % 3)
            ),
            code(
                f"rate_{part} = 1\n" * (1 + part % 5), printed(f"said {part}.\n" * (part % 9 + 1)), count=part
            ),
        ]
    cells[151] = text("## Part 75\n\nThe rate_90 is rendered.")
    editor = Editor(quiet_tab, *cells, beside={"utils.py": b"# beside"})
    page, press = editor.page, editor.press
    page.get_by_role("link", name="helpers").click()
    expect(quiet_tab.editor).to_have_text("# beside")
    editor.show("lab.ipynb")
    page.get_by_role("link", name="last").click()
    expect(page.get_by_role("heading", name="Part 99")).to_be_in_viewport()
    assert editor.scroller.evaluate(LARGEST_JUMP) < 2
    assert page.locator(".cell").count() < 110

    editor.button("Outline").click()
    page.get_by_role("complementary").get_by_text("Part 40").click()
    heading = page.get_by_role("heading", name="Part 40")
    expect(heading).to_be_in_viewport()
    top = heading.bounding_box()["y"]
    editor.show("utils.py")
    editor.show("lab.ipynb")
    expect(editor.cell(82)).to_be_focused()
    assert heading.bounding_box()["y"] == pytest.approx(top, abs=2)
    press("ArrowLeft")
    expect(editor.cell(82)).to_contain_text("1 cell is hidden")

    press("ControlOrMeta+f")
    page.keyboard.type("rate_90")
    standing, current = page.locator(".notebook-standing"), page.locator(".cm-searchMatch-selected")
    expect(standing).to_have_text("1 of 2")
    expect(editor.active).to_contain_text("## Part 75")
    expect(current).to_be_in_viewport()
    page.get_by_label("Replace with").fill("$& rate_90")
    editor.button("Replace").click()
    expect(standing).to_have_text("2 of 2")
    expect(editor.active).to_contain_text("rate_90 = 1")
    expect(current).to_be_in_viewport()
    editor.button("Search outputs too").click()
    page.get_by_label("Find in all cells").fill("said 40.")
    expect(standing).to_have_text("1 of 5")
    expect(editor.output(83)).to_be_in_viewport()
    editor.button("Regular expression").click()
    page.get_by_label("Find in all cells").fill("rate_(")
    expect(standing).to_have_text("Not a valid pattern")
    page.get_by_label("Find in all cells").fill(r"^rate_(\d+)")
    page.get_by_label("Replace with").fill("step_$1")
    editor.button("Replace all").click()
    expect(standing).to_have_text("Replaced in 100 cells")
    sources = editor.sources()
    assert (sources[2], sources[-1]) == ("step_0 = 1\n", "step_99 = 1\n" * 5)
    assert sources[151].endswith("The $& rate_90 is rendered.")


@pytest.mark.parametrize(
    ("theme", "device"),
    [
        pytest.param("dark", PHONE, id="dark-phone"),
        pytest.param("light", {}, id="light-desktop", marks=pytest.mark.long),
    ],
)
def test_a_notebook_is_written_with_no_shortcut_and_axe_finds_nothing(new_profile, server, theme, device):
    tab = Tab(new_profile(python=False, color_scheme=theme, **device), server.url)
    editor = Editor(tab, text("# Old"), code(f"wide = '{'x' * 200}'", printed("a line\n" * 99), count=1))
    page = editor.page
    editor.select(2)
    for name in ["Find and replace", "Outline"]:
        editor.button(name).click()
    assert not (found := findings(tab)), "\n".join(found)
    editor.button("Close the panel").click()
    scroller = editor.output(2).locator(".nb-scroller")
    assert scroller.bounding_box()["height"] < 500
    tab.pick("More for this cell", "Show the whole output")
    assert scroller.bounding_box()["height"] > 1500

    tab.choose("New notebook")
    editor.path = "notebook.ipynb"
    expect(editor.cells).to_have_count(1)
    expect(editor.text(1)).to_be_focused()
    page.keyboard.insert_text("first")
    editor.button("Add text").click()
    page.keyboard.insert_text("**Look** ")
    editor.text(2).evaluate(PASTE_PICTURE, PNG)
    expect(editor.text(2)).to_contain_text("attachment:my-plot.png")
    editor.button("Render the text").click()
    expect(editor.cell(2).get_by_role("img")).to_have_js_property("naturalWidth", 1)
    editor.button("Move the cell up").click()
    editor.cell(1).get_by_text("Look").dblclick()
    expect(editor.text(1)).to_be_focused()
    editor.button("Delete the cell").click()
    expect(editor.cells).to_have_count(1)
    tab.pick("More for this notebook", "Undo a change")
    editor.select(2)
    page.get_by_label("Type of the cell").select_option("Raw")
    assert not (found := findings(tab)), "\n".join(found)
    look, first = editor.saved()
    assert look["attachments"] == {"my-plot.png": {"image/png": PNG}}
    assert (first["cell_type"], first["source"]) == ("raw", ["first"])
    assert tab.errors == []


def test_a_broken_notebook_names_its_fault_is_left_unchanged_and_can_be_mended(quiet_tab):
    quiet_tab.open_files({"cut.ipynb": b'{"cells": ['})
    expect(quiet_tab.notice("cut.ipynb cannot be shown")).to_contain_text("not JSON")
    quiet_tab.page.keyboard.type("ab")
    assert quiet_tab.export()["cut.ipynb"] == b'{"cells": ['
    quiet_tab.page.get_by_role("button", name="Edit it as text").click()
    expect(quiet_tab.editor).to_have_text('{"cells": [')
