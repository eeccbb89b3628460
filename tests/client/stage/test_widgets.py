"""ipywidgets with no browser. tests/browser/notebook/test_live.py moves the controls in one."""

import nbformat
import pytest

from support.notebooks import notebook, run
from support.scripts import yard

MOVE = """
from ipywidgets import *
from torchyard_client.stage.screen import screen

def shown():
    return {each["text"]: each for each in screen.controls.describe()["controls"]}

def move(text, value):
    screen.controls.choose(shown()[text]["label"], value)
    screen.respond()
"""


def test_abbreviations_give_the_controls_and_defaults_of_ipywidgets(tmp_path):
    source = """
def f(a, b, c, d, e, g, h, i, j, k=7, m="y"):
    print(a, b, c, d, e, g, h, i, j, k, m)
assert interact(
    f, a=10, b=-1.5, c=(0, 5), d=(0.0, 1.0, 0.3), e=[("one", 1), ("two", 2)], g={"p": None, "q": 5}, h=fixed([1]),
    i=FloatLogSlider(0.01, min=-4, max=0), j=FloatText(2), k=(0, 4), m=["x", "y"],
) is f
print([(name, each["low"], each["high"]) for name, each in shown().items() if "low" in each])
for text, value in [("a", 99), ("e", "two"), ("g", "q"), ("j", "1e"), ("j", "1e3"), ("a", 30)]:
    move(text, value)
print(f.widget.kwargs["j"], "h" in shown())
unseen = interactive(lambda x=3, y=None: (x, y), x=10, y=["a"])
print(unseen.result, setattr(unseen.children[0], "value", 5), unseen.result)
"""
    assert yard(MOVE + source, tmp_path).lines == [
        "10 -1.5 2 0.3 1 None [1] 0.01 2.0 4 y",
        "[('a', -10.0, 30.0), ('b', -4.5, 1.5), ('c', 0.0, 5.0), ('d', 0.0, 1.0), ('i', 0.0001, 1.0), ('k', 0.0, 4.0)]",
        "30 -1.5 2 0.3 1 None [1] 0.01 2.0 4 y",
        "30 -1.5 2 0.3 2 None [1] 0.01 2.0 4 y",
        "30 -1.5 2 0.3 2 5 [1] 0.01 2.0 4 y",
        "30 -1.5 2 0.3 2 5 [1] 0.01 1000.0 4 y",
        "1000.0 False",
        "(10, None) None (5, None)",
    ]


def test_widgets_start_with_a_replays_values_which_it_gives_by_their_captions(tmp_path):
    source = """
for caption, value in {"n": 7, "word": "b", "long": "x" * 100, "n #5": "99", "odd": "z"}.items():
    screen.controls.choose(caption, value)
interact(lambda n, word, long, odd: print(n, word, len(long), odd), n=4, word=["a", "b"], long="x" * 150, odd=["p"])
for _ in range(2):
    interact(lambda n: print(n), n=(0, 10))
print(shown()["word"]["value"], shown()["word"]["default"])
"""
    assert yard(MOVE + source, tmp_path).lines == ["7 b 150 p", "10", "5", "b a"]


def test_widgets_can_be_observed_linked_and_changed_by_code(tmp_path):
    source = """
size, twin, menu = IntSlider(5, 0, 10, description="size"), IntSlider(description="twin"), Dropdown(options="ab")
go = Button(description="go")
link((size, "value"), (twin, "value"))
size.observe(lambda change: print(change.old, change["new"]), names="value")
menu.observe(lambda change: print(change.new), names="value")
go.on_click(lambda button: setattr(menu, "options", [torch.ones(1), torch.zeros(1)]))
VBox([HBox([size, twin]), menu, go])._ipython_display_()
move("twin", 8)
size.max = 6
print(shown()["size"]["value"], shown()["twin"]["value"])
move("go", True)
move("", "tensor([0.])")
print(interactive(lambda n=2: n * n).result)
for attempt in (lambda: FileUpload(), lambda: interact(lambda x: x), lambda: setattr(menu, "value", "c")):
    try:
        attempt()
    except (NotImplementedError, ValueError) as error:
        print(str(error)[:44])
"""
    assert yard(MOVE + source, tmp_path).lines == [
        *("5 8", "8 6", "6 6", "tensor([1.])", "tensor([0.])", "4"),
        "Torchyard cannot show ipywidgets.FileUpload.",
        "cannot find widget or abbreviation for argum",
        "'c' is not one of the menu's options",
    ]


def test_a_cells_control_lasts_until_its_line_is_edited_or_gone(tmp_path):
    source = """
import ui
def cell(key, *default):
    screen.turn_to(key)
    with screen.running_cell():
        value = ui.slider("rate", 0, 9, *default) if default else None
    print(value, [each["cells"] for each in screen.controls.describe()["controls"]])
cell("a", 1)
screen.controls.choose("rate", 5)
cell("b", 1), cell("a", 1), cell("a", 2), cell("a"), cell("b")
"""
    assert yard(MOVE + source, tmp_path).lines == [
        *("1 [['a']]", "5 [['a', 'b']]", "5 [['a', 'b']]", "2 [['a', 'b']]", "None [['b']]", "None []"),
    ]


@pytest.mark.long
def test_with_no_browser_interact_is_called_once_and_libraries_that_look_for_widgets_work(tmp_path):
    cells = [
        """
        %pip install -q ipywidgets
        import ipywidgets as widgets
        from IPython.display import clear_output
        print("before")
        @widgets.interact(n=(0, 4))
        def show(n):
            print("cleared")
            clear_output()
            return n + 1
        widgets.interact(lambda n=0: 1 / n);
        """,
        """
        import rich.progress, tqdm.auto
        display(bar := widgets.IntProgress(max=4))
        bar.value += 1
        print(sum(tqdm.auto.tqdm(range(3))), sum(rich.progress.track(range(4))))
        """,
    ]
    (tmp_path / "a.ipynb").write_text(notebook(*cells))
    done = run("a.ipynb", "--output", "b.ipynb", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    written = nbformat.read(tmp_path / "b.ipynb", 4)
    nbformat.validate(written)
    before, shown, error = written.cells[0].outputs
    assert (before.text, shown.data, error.ename) == ("before\n", {"text/plain": "3"}, "ZeroDivisionError")
    assert written.cells[1].outputs[0].data == {"text/plain": f"|{'█' * 5:20}| 25%"}
    assert "3 6" in done.stdout
