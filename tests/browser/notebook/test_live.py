"""The stage under a cell, and ipywidgets."""

import base64
import io
import json
import re

import nbformat
import pytest
from PIL import Image
from playwright.sync_api import expect

from browser.notebook.cells import Editor, code
from browser.sharing import make_link, open_share_dialog
from browser.tab import Tab

STAGE = "application/vnd.torchyard.stage+json"
TRAINING = """import ui
from IPython.display import clear_output
rate = ui.slider("Rate", 1, 9, 2)
for step in range(20):
    clear_output(wait=True)
    ui.log("loss", rate / (step + 1))
    print("step", step)
ui.canvas(200, 100)
ui.clear("#00ff00")"""
LATER = """for step in range(3):
    ui.log("loss", 10 * ui.slider("Rate", 1, 9, 2) + step)"""
WIDGETS = """from ipywidgets import interact, interact_manual
print("before")
@interact(n=(0, 10), word=["a", "b"], loud=False, end="!")
def say(n, word, loud, end):
    print(f"{word.upper() if loud else word}{60 // n}{end}")
print("between")
interact_manual(lambda size: f"pressed {size}", size=3)
print("after")"""
FRAMES = """import ui
keys = []
def on_key(key):
    keys.append(key)
def on_click(x, y):
    print("clicked", round(x / 10), round(y / 10))
def draw():
    ui.canvas(200, 100)
    ui.clear("#0000ff" if keys == ["d", "d"] else "#ff0000")"""


def type_value(output, label, value):
    field = output.get_by_label(f"Value of {label}")
    field.fill(value)
    field.press("Enter")


def stage_of(cell):
    (data,) = [each["data"] for each in cell["outputs"] if STAGE in each.get("data", {})]
    picture = Image.open(io.BytesIO(base64.b64decode(data["image/png"]))).convert("RGB")
    return "".join(data["text/plain"]), {color: count for count, color in picture.getcolors(2**24)}


def test_cells_have_their_own_charts_controls_and_widgets_and_save_pictures_of_them(tab):
    editor = Editor(tab, code(TRAINING), code(LATER), code(WIDGETS), beside={"other.ipynb": b""})
    first, later, widgets = map(editor.output, (1, 2, 3))
    tab.start()
    editor.show("other.ipynb")
    tab.wait_for_end()
    saved = editor.saved()
    words, colors = stage_of(saved[0])
    assert words == "Rate = 2\nA drawing, 200 by 100\nloss: 0.1 at step 19"
    assert colors[0, 255, 0] == 200 * 100
    assert colors[0xD9, 0x48, 0x0F] > 50  # the line
    assert stage_of(saved[1])[0] == "loss: 22 at step 2"

    editor.show("lab.ipynb")
    expect(first.get_by_test_id("chart")).to_contain_text("0.1")
    expect(later.get_by_test_id("controls")).to_have_count(0)
    type_value(first, "Rate", "5")
    editor.select(2)
    editor.press("Control+Enter")
    expect(later.get_by_test_id("chart")).to_contain_text("52")
    expect(later.locator(".chart-runs li")).to_have_text([re.compile("Run 2.* 22")])
    expect(first.locator(".chart-runs")).to_have_count(0)
    expect(first.get_by_test_id("chart")).to_contain_text("0.1")

    expect(widgets).to_contain_text("a12!")
    type_value(widgets, "n", "0")
    expect(widgets).to_contain_text("ZeroDivisionError")
    type_value(widgets, "n", "2")
    widgets.get_by_label("word").select_option("b")
    widgets.get_by_label("loud").check()
    widgets.get_by_label("end").press_sequentially("dd")
    widgets.get_by_role("button", name="Run Interact").click()
    expect(widgets).to_contain_text("pressed 3")
    tab.wait_for_end()
    beside = tab.page.get_by_role("button", name="Show the stage beside the notebook")
    expect(beside).to_have_attribute("aria-pressed", "false")
    whole = json.loads(tab.export()["lab.ipynb"])
    nbformat.validate(whole)
    outputs = whole["cells"][2]["outputs"]
    printed = "".join(line for each in outputs for line in each.get("text", ())).split()
    assert printed in (["before", f"B30{end}", "between", "after"] for end in ("!dd", "dd!"))
    assert "error" not in [each["output_type"] for each in outputs]
    assert stage_of(whole["cells"][2])[0].startswith("n = 2\nword = b\nloud = on")
    assert "(The code starts with n = 5, word = a, loud = off, end = !.)" in stage_of(whole["cells"][2])[0]

    prompt = tab.page.get_by_test_id("python-prompt")
    prompt.fill("ui.clear('#0000ff')")
    prompt.press("Enter")
    expect(beside).to_have_attribute("aria-pressed", "true")
    beside.click()  # since the next test has this tab


@pytest.mark.long
def test_a_frame_loop_takes_the_pointer_and_keys_and_leaves_its_last_picture(tab):
    editor = Editor(
        tab, code(FRAMES), code("import ipywidgets\nipywidgets.interact(lambda n: print(-n), n=4);")
    )
    tab.start()
    canvas = editor.output(1).get_by_test_id("canvas")
    canvas.click(position={"x": 50, "y": 20})
    expect(editor.output(1)).to_contain_text("clicked 5 2")
    editor.press("d d")
    tab.wait_for_pixels("#0000ff")
    expect(editor.cells).to_have_count(2)
    type_value(editor.output(2), "n", "7")
    expect(editor.output(2)).to_contain_text("-7")
    tab.stop()
    assert stage_of(editor.saved()[0])[1][0, 0, 255] == 200 * 100

    open_share_dialog(tab)
    reader = Tab(tab.page.context, make_link(tab))
    expect(reader.page.get_by_role("button", name="Play again")).to_be_visible()
    reader.page.get_by_test_id("go-live").click()
    live = reader.page.get_by_test_id("cell").nth(1)
    expect(live.get_by_label("Value of n")).to_have_value("7")
    expect(live).to_contain_text("-7")
    reader.stop()
    reader.page.close()
    tab.page.keyboard.press("Escape")

    tab.wait_until_saved()
    tab.page.reload()
    expect(editor.output(1).locator("img")).to_be_visible()
    expect(tab.page.get_by_test_id("cell-stage")).to_have_count(0)


@pytest.mark.long
def test_a_busy_cells_chart_moves_and_its_control_is_heard(tab):
    source = """import itertools, time, ui
from torch.utils.tensorboard import SummaryWriter
writer = SummaryWriter()
for step in itertools.count():
    writer.add_scalar("height", ui.slider("Height", 0, 99, 11), step)
    time.sleep(0.01)
    if ui.action("Enough"):
        break"""
    editor = Editor(tab, code(source))
    tab.start()
    output = editor.output(1)
    expect(output.get_by_test_id("chart").locator("b")).to_have_text("11")
    type_value(output, "Height", "77")
    expect(output.get_by_test_id("chart").locator("b")).to_have_text("77")
    output.get_by_role("button", name="Enough").click()
    tab.wait_for_end()
    assert "height: 77 at step" in stage_of(editor.saved()[0])[0]
