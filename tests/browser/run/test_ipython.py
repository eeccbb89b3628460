"""IPython in the page's Python. The outputs are read from the saved file, whatever the editor makes of them."""

import nbformat
import pytest
from playwright.sync_api import expect

from browser.notebook.cells import Editor, code
from browser.tab import PATIENCE_MS
from support.notebooks import notebook, raising, uncoloured


def run_all(tab, cells, ending="finished", **files):
    tab.open_files({"week1/lab.ipynb": notebook(*cells).encode(), "data.csv": b"other", **files})
    tab.page.get_by_test_id("run").click()
    tab.wait_for_end(ending)
    return saved(tab)


def saved(tab):
    done = nbformat.reads(tab.export()["week1/lab.ipynb"].decode(), 4)
    nbformat.validate(done)
    return done.cells


def text_of(cell):
    texts = (
        it.get("text") or it.get("data", {}).get("text/plain") or "\n".join(it.get("traceback", ()))
        for it in cell.outputs
    )
    return uncoloured("".join(texts))


BESIDE_A_THREAD = """import ipywidgets, threading, time
out = ipywidgets.Output()
def redraw():
    with out:
        print('cleared'); time.sleep(0.2); out.clear_output(); print('redrawn')
(thread := threading.Thread(target=redraw)).start()
for i in range(3): time.sleep(0.01); print('kept', i)
thread.join()"""


@pytest.mark.long
def test_cells_run_on_ipython_in_their_notebooks_folder(tab):
    expected = {
        "import torch\nprint(open('data.csv').read())\ntorch.ones(2)": "a,b\ntensor([1., 1.])",
        "_ + Out[1]": "tensor([2., 2.])",
        "%%writefile helper.py\ndef f(): return 1": "Writing helper.py\n",
        "%load_ext autoreload\n%autoreload 2\nfrom helper import f\nf()": "1",
        "%%writefile helper.py\nprint(end='')\ndef f(): return 1 / 0": "Overwriting helper.py\n",
        "f()": "File week1/helper.py:2, in f()",
        "ls": "helper.py",
        "len?": "Return the number of items",
        "f??": "return 1 / 0",
        "%%time\nx = torch.ones(9).sum()": "Wall time",
        "%timeit -n 2 -r 2 x + x": "2 runs, 2 loops each",
        "import asyncio\nawait asyncio.sleep(0.01, 'awaited')": "'awaited'",
        "from tqdm.auto import tqdm\nfor _ in tqdm(range(3)): pass": "3/3",
        "%matplotlib inline\n%config InlineBackend.figure_format = 'svg'\n%cd ..\n%who Tensor": "/workspace\nx",
        "%%capture kept\n%run week1/helper.py": "",
        "shown = display('old', display_id=True)\nshown.update('new')": "'new'",
        "y = torch.ones(3); y[torch.tensor([0])]\ny[torch.tensor([7])]\ny = 1": "Cell In[17], line 2",
        "import google.colab": "ModuleNotFoundError",
        "def update(): print('no loop')": "",
        "import os\nos.system('echo a; exit 3')": "a\n768",
        "%%script echo skipped\n1 / 0": "skipped",
        "%pip install -q tqdm\n!pip show tqdm": "Name: tqdm",
        "from importlib.metadata import entry_points\nentry_points(group='matplotlib.backend')": "'inline'",
        BESIDE_A_THREAD: "kept 0\nkept 1\nkept 2\nredrawn\n",
    }
    failing = ("f()", "import google.colab", next(it for it in expected if it.startswith("y =")))
    cells = [raising(source) if source in failing else source for source in expected]
    done = run_all(tab, cells, **{"week1/data.csv": b"a,b"})
    assert [cell.execution_count for cell in done] == list(range(1, len(expected) + 1))
    assert [(it.source, text_of(it)) for it in done if expected[it.source] not in text_of(it)] == []
    has_error = [cell.source for cell in done if any(it.output_type == "error" for it in cell.outputs)]
    assert sorted(has_error) == sorted(failing)
    assert not any("Warning" in text_of(cell) or "torchyard_client" in text_of(cell) for cell in done)


@pytest.mark.long
def test_floods_are_bounded_and_say_so_and_the_run_goes_on(tab):
    cells = (
        "import sys, time\nfor i in range(120_000): print('line', i)",
        "for i in range(5000): print(i, file=[sys.stdout, sys.stderr][i % 2]); time.sleep(0)",
        "for i in range(2200): display(i)",
        "from IPython.display import clear_output\nfor i in range(1000): clear_output(wait=True); display(i)",
        "for i in range(30_000): print(f'\\r{i}', end='')",
        "display({'text/plain': 'x' * 31_000_000}, raw=True)\n'alive'",
    )
    lines, turns, displays, animation, bar, large = done = run_all(tab, cells)
    assert max(len(text_of(cell)) for cell in done) < 1_100_000
    assert "this is the end" in text_of(lines) and text_of(lines).endswith("line 119999\n")
    assert len(turns.outputs) == 2001 and text_of(turns).endswith("4999\n")
    assert len(displays.outputs) == 2001 and "The rest are left out" in text_of(displays)
    assert (text_of(animation), text_of(bar).strip("\r")) == ("999", "29999")
    assert text_of(large) == "Torchyard: an output of over 30 MB was left out.\n'alive'"


@pytest.mark.long
def test_input_stop_frames_and_an_edited_module(tab):
    editor = Editor(
        tab,
        code("%load_ext autoreload\n%autoreload 2\nimport ui, helper\nname = input('Name? ')"),
        code("def update():\n    print(f'\\r{name} {word} {helper.SIZE}', end='')"),
        code("word = 'first'"),
        code("%%time\nwhile word == 'endless': pass"),
        beside={"helper.py": b"SIZE = 1"},
    )

    def shows(number, text):
        expect(editor.output(number)).to_contain_text(text, timeout=PATIENCE_MS)

    def run(number, source=None):
        editor.text(number).click()
        if source is not None:
            editor.text(number).fill(source)
        editor.press("Control+Enter")

    tab.start()
    shows(1, "Name?")
    tab.page.get_by_test_id("prompt").fill("Ada")
    editor.press("Enter")
    shows(1, "Name? Ada")
    shows(4, "Wall time")
    shows(2, "Ada first 1")

    editor.show("helper.py")
    tab.type_at_start("SIZE = 2  # ")
    editor.show("lab.ipynb")
    run(3, "word = 'endless'")
    shows(2, "Ada endless 2")
    run(4)
    expect(editor.output(4).get_by_text("Wall time")).to_have_count(0)
    tab.stop()
    shows(4, "KeyboardInterrupt")
    run(3, "name")
    shows(3, "'Ada'")
    tab.wait_for_end()
    assert tab.run("import sys; print('IPython' in sys.modules)") == "False\n"
