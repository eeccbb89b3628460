"""Notebooks' cells in a kernel, with a real engine and a page that only keeps notes."""

import pytest

from support.scripts import yard

PAGE = r'''
import builtins, itertools, os, pathlib, re, sys, time
from torchyard_client.runner.kernel import UNTIL_WOKEN, Kernel
from torchyard_client.runner.outputs import outputs
from torchyard_client.stage.screen import NoDisplay

class Page:
    explain = join_threads = show_figures = wait = has_open_files = keep_files = flush = lambda *_: None
    events, messages, key = [], [], None

    def focus(self, key): self.key = key
    def publish(self, event): self.events.append((self.key, event.get("output", event)))
    def write(self, text): self.events.append((self.key, {"text": text}))
    def tell(self, message): self.messages.append(message)
    send = tell

page = sys.stdout = outputs.sink = Page()
folder = pathlib.Path("project").absolute()
for week in ("week1", "week2"):
    (folder / week).mkdir(parents=True)
    (folder / week / "utils.py").write_text(f"NAME = {week!r}")
os.chdir(folder)
kernel = Kernel(folder, "week1/lab.ipynb", [], NoDisplay(), page)
steps, ids = kernel.steps(), itertools.count(1)
builtins.press = lambda key: kernel.hear({"type": key})

def send(**work):
    kernel.hear({"type": "execute", "execution": dict(work, id=next(ids), edited=[])})

def settle():
    while next(steps) != UNTIL_WOKEN: pass

def cell(source, key="a", path="week1/lab.ipynb", then=settle, **fields):
    """Gives the text of its outputs."""
    page.events.clear()
    send(kind="cell", source=source, path=path, line=1, cell=1, key=key, **fields)
    then()
    return shown(key)

def shown(key):
    texts = (
        it.get("text") or it.get("data", {}).get("text/plain") or "\n".join(it.get("traceback", ()))
        for to, it in page.events if to == key
    )
    return re.sub(r"\x1b\[[\d;]*m", "", "".join(texts))

def ended(): return [it for it in page.messages if it["type"] == "ended"][-1]

def ask(kind, source="", **fields):
    cursor = len(source.encode("utf-16-le")) // 2
    kernel.hear({"type": "ask", "question": dict(fields, id=1, kind=kind, source=source, cursor=cursor)})
    settle()
    return page.messages[-1]

def equal(actual, expected): assert actual == expected, actual
'''


def check(script):
    ran = yard(PAGE + script)
    assert ran.status == 0, ran.err


@pytest.mark.long
def test_a_renamed_notebook_keeps_its_variables_and_runs_in_its_new_folder():
    check(r"""
where = "import os, utils; print(os.path.basename(os.getcwd()), utils.NAME, globals().get('x'), len(In))"
equal(cell("x = 1\n" + where, notebook="first"), "week1 week1 1 2\n")
equal([it["name"] for it in ask("variables", path="week2/b.ipynb", notebook="first")["variables"]], ["x"])
equal(cell(where, path="week2/b.ipynb", notebook="first"), "week2 week2 1 3\n")
equal(cell(where, notebook="another with the old name"), "week1 week1 None 2\n")
equal(cell(where, path="week1/c.ipynb", notebook="first"), "week1 week1 1 4\n")
""")


def test_each_notebook_has_its_own_variables_count_folder_and_modules_and_frames_need_ui():
    check(r"""
where = "import os, utils; print(os.path.basename(os.getcwd()), utils.NAME, 'x' in globals(), len(In))"
equal(cell("x = 1\n" + where), "week1 week1 True 2\n")
cell("os.mkdir('inner')\n%cd -q inner\nclass Kept: pass\nutils.NAME += '!'\n41")
equal(cell(where, path="week2/lab.ipynb"), "week2 week2 False 2\n")
equal(page.events[0], ("a", {"kind": "began", "count": 1}))
equal([it["name"] for it in ask("variables", path="week1/lab.ipynb")["variables"]], ["x"])
equal(ask("variables")["variables"], [])
equal(cell(where + "\nimport pickle; pickle.dumps(Kept()); _ + 1"), "inner week1! True 4\n42")
send(kind="prompt", source="x + 6"); settle()
equal((shown(None), cell("8"), cell("_")), ("7\n", "8", "8"))

import ui
cell("def update(): print('frame', x)", key="loop")
assert not ended()["wantsFrames"]
cell("import ui")
cell("x = 2")
assert ended()["wantsFrames"] and not shown("loop")
send(kind="frames")
def frame():
    count = len(page.events)
    while not any(it.get("text") == "frame" for _, it in page.events[count:]): next(steps)
frame()
equal(shown("loop"), "frame 2\n")
equal((cell("x = 3; x", then=frame), shown("loop")), ("3", "frame 3\n"))
cell("def update(): print('other')", path="week2/lab.ipynb", then=frame)
equal(shown("loop"), "frame 3\n")
equal(cell("def update(): print('frame'); 1 / 0", key="later", then=settle)[:6], "frame\n")
assert "ZeroDivisionError" in shown("later") and not ended()["wantsFrames"]
""")


def test_errors_stop_timing_and_prepared_steps_know_a_cell_for_the_users_code():
    check(r"""
cell("import torch, time\nfrom torchyard_client.transport.control import control\nx = torch.ones(5); x[torch.tensor([0])];")
text = cell("y = 1\nx[torch.tensor([99])]\ny = 2")
equal(re.findall(r"^(?:Cell|File) .*", text, re.M), ["Cell In[2], line 2"])
equal(ended()["failure"], {"message": ended()["failure"]["message"], "file": "week1/lab.ipynb", "line": 2, "cell": 1})
trips = "before = torch.yard.stats()['round_trips']\nfor _ in range(50): x[torch.tensor([0])]\n"
equal(cell(trips + "torch.yard.stats()['round_trips'] - before"), "0")

endless = "while True:\n    press('interrupt'); control.checkpoint()"
for magic in ("", "%%time\n", "%%timeit\n", "%%capture\n"):
    assert cell(magic + endless).count("KeyboardInterrupt") == 2 and ended()["stopped"], magic
cell("import asyncio\ndef stop(): press('interrupt'); control.safe_point()")
text = cell("asyncio.get_running_loop().call_soon(stop)\nawait asyncio.sleep(99)")
assert ended()["stopped"] and "CancelledError" not in text, text
equal(cell("await asyncio.sleep(0, 5)"), "5")
assert "SystemExit" in cell("exit()") and ended()["status"] == 1
assert "Odd" in cell("class Odd(Exception):\n    def __str__(self): 1 / 0\nraise Odd")
assert "inner" in cell("raise ExceptionGroup('all', [ValueError('inner')])")
assert "RecursionError" in cell("def again(): again()\nagain()")

# A clock that is read with work still in the queue would time nothing.
cell("from torchyard_client.transport.session import session\nx + x;")
busy = "bool(session.commands or session._in_flight)"
cell(f"import timeit\nbusy = []\ntimeit.default_timer = lambda: busy.append({busy}) or time.perf_counter()")
equal(cell("%timeit -q -n 3 -r 2 x + x\nbusy"), "[False, False, False, False]")
assert cell(f"%time y = x + x\nprint({busy})").endswith("False\n")

cell("w = torch.zeros(5, requires_grad=True); scale = 1")
cell("def step(): return (w + x).sum() * scale\nfast = torch.compile(step)")
equal(cell("[fast().item() for _ in range(3)]"), "[5.0, 5.0, 5.0]")
equal(cell("scale = 2\nfast().item()"), "10.0")
assert "No TensorBoard is needed" in cell("%load_ext tensorboard\n%reload_ext tensorboard\n%tensorboard --logdir runs")
""")


def test_questions_run_none_of_the_users_code_and_ask_the_engine_nothing():
    check(r'''
cell("""
import torch, numpy
class Net(torch.nn.Module):
    "My net."
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(3, 2))
    def forward(self, batch, scale=1): pass
class Touchy:
    def __getattribute__(self, name): print("ran", name); return object.__getattribute__(self, name)
    def __repr__(self): print("ran repr")
    def __dir__(self): print("ran dir")
    @property
    def total(self): print("ran total")
net, touchy, sizes = Net(), Touchy(), {"width": 3, "height": 4}
weights, array, rate, huge = torch.ones(2, 3, dtype=torch.half), numpy.zeros(4), 0.5, 10**9000
""")
page.events.clear()
before = torch.yard.stats()
equal(ask("variables")["variables"], [
    {"name": "array", "type": "ndarray", "value": "", "shape": [4], "dtype": "float64"},
    {"name": "huge", "type": "int", "value": "29,898 bits"},
    {"name": "net", "type": "Net", "value": "8 parameters", "device": "cpu"},
    {"name": "rate", "type": "float", "value": "0.5"},
    {"name": "sizes", "type": "dict", "value": "2 items"},
    {"name": "touchy", "type": "Touchy", "value": ""},
    {"name": "weights", "type": "Tensor", "value": "", "shape": [2, 3], "dtype": "torch.float16", "device": "cpu"},
])
def texts(source): return [it["text"] for it in ask("complete", source)["completions"]["items"]]
equal(ask("complete", "'\U0001f600' + weig")["completions"], {
    "start": 7, "end": 11, "items": [{"text": "weights", "kind": "variable", "detail": "Tensor [2, 3]"}],
})
equal(texts("net.layers[0].wei"), ["weight"])
equal(texts("net(weights, sca"), ["scale="])
equal(texts("torch.nn.Linear(in_f"), ["in_features="])
equal(texts("sizes['w"), ["width"])
equal(texts("%%write"), ["writefile"])
equal((texts("touchy."), texts("touchy.total."), texts("nothing."), texts("touchy(tou")), (["total"], [], [], ["touchy"]))
assert "reshape" in texts("weights.res") and "randn" in texts("torch.ra") and "rand" in texts("numpy.random.ra")
equal(ask("inspect", "net(weights[0], ")["documentation"], "net(batch, scale=1)\n\nMy net.")
equal((ask("inspect", "touchy")["documentation"], ask("inspect", "nothing")["documentation"]), ("touchy: Touchy", None))
equal((page.events, torch.yard.stats()), ([], before))
''')


@pytest.mark.long
def test_lines_that_lessons_begin_with_and_widgets_beside_threads_and_other_notebooks():
    check(r"""
equal(cell("from IPython.display import set_matplotlib_formats\nfrom IPython.core.display import display"), "")
equal(cell("%%script false --no-raise-error\n1 / 0"), "")
equal(cell("%%script cat\nit's $HOME"), "it's $HOME\n")
equal(cell("%%python --out said\nprint('pip' in globals())") + cell("said"), "'False\\n'")
assert "CalledProcessError" in cell("%%bash -e\nfalse\ntrue")
assert "perl: this command is not supported" in cell("%%perl --err said\nprint 1") + cell("said")

cell('''import ipywidgets, os, threading, utils
out, entered, printed = ipywidgets.Output(), threading.Event(), threading.Event()
def redraw():
    with out: entered.set(); printed.wait(); display('bar')
(thread := threading.Thread(target=redraw, daemon=True)).start(); entered.wait(); display('kept')''')
equal(shown("a"), "'kept'")
equal(cell("printed.set(); thread.join(); print('next')", key="b"), "next\n")
equal([shown(key) for key, _ in page.events if key.startswith("a ")], ["'bar'"])

cell("button = ipywidgets.Button(); button.on_click(lambda _: print(open('utils.py').read())); button")
cell("import os", path="week2/lab.ipynb", key="c")
from torchyard_client.stage.screen import screen
screen.controls.choose(screen.controls.describe()["controls"][0]["label"], True)
send(kind="prompt", source="__import__('ui')._screen.respond()"); settle()
equal((shown("a"), os.path.basename(os.getcwd())), ("NAME = 'week1'\n", "week2"))
""")
