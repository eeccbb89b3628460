"""A kernel, and its meters, with a real engine and a page that only keeps notes."""

import re

from support.scripts import ROOT, yard

PAGE = """
import builtins, pathlib
from torchyard_client.runner.kernel import UNTIL_WOKEN, Kernel
from torchyard_client.stage.screen import NoDisplay

class Frontend:
    explain = join_threads = show_figures = wait = has_open_files = keep_files = lambda *_: None

    def tell(self, message):
        if message["type"] == "ended":
            place = message["failure"] and message["failure"]["line"]
            print("ended", message["execution"], "stopped" if message["stopped"] else message["status"], place)

folder = pathlib.Path("project").absolute()
folder.mkdir()
run = Kernel(folder, "main.py", [], NoDisplay(), Frontend())
steps = run.steps()
builtins.press = lambda key: run.hear({"type": key})

def send(id, source, kind="cell", line=1):
    execution = dict(id=id, kind=kind, source=source, path="main.py", line=line, cell=None, edited=[])
    run.hear({"type": "execute", "execution": execution})

def settle():
    while next(steps) != UNTIL_WOKEN: pass
"""


def test_executions_share_variables_and_a_stop_drops_what_would_go_on_behind_them():
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/learn/running.md").read_text(), re.DOTALL)[1]
    chain = """
calls = []
def again(result):
    calls.append(result)
    if len(calls) == 3: press("interrupt")
    torch.compile(torch.neg)(x).submit(again)
again(None)
"""
    script = f"""
press("interrupt"), press("pause")  # too late for any execution
send(1, {example!r})
send(2, "x[torch.tensor([0])]\\nx[torch.tensor([99])];", line=20)
send(3, {chain!r})
send(4, "print('dropped')")
settle()
send(5, "count = len(calls); x.sum().item();")
send(6, "len(calls) == count", kind="prompt")
settle()
"""
    assert yard(PAGE + script).lines == [
        "3.0",
        "ended 1 0 None",
        "ended 2 1 21",
        "ended 3 stopped None",
        "ended 4 stopped None",
        "ended 5 0 None",
        "True",
        "ended 6 0 None",
    ]


def test_cells_run_between_frames_and_a_paused_loop_goes_a_frame_at_a_time():
    script = """
send(1, "def draw(): print('old')")
next(steps)
send(2, "def draw(): print('new')\\n1 / 0")
next(steps)
press("pause")
settle()
print("paused")
press("step"), press("step")
settle()
press("interrupt")
settle()
send(3, "'no frames'")
settle()
"""
    assert yard(PAGE + script).lines == [
        *("old", "ended 2 1 2", "new", "paused", "new", "new"),
        *("ended 1 stopped None", "'no frames'", "ended 3 0 None"),
    ]


def test_a_frame_that_would_only_repeat_its_picture_waits_for_the_callback_and_an_animation_never_does():
    script = """
import ui
from torchyard_client.runner import pacing
from torchyard_client.transport.session import session
pacing.LONGEST_DELAY_SECONDS = pacing._TRUST_SECONDS = 3600

class Slow:
    "Takes five frames, unless they wait for it."
    positions, hears_errors, is_awaited = range(0), False, False
    def is_done(self): return self.is_awaited or frames[-1] == 5
    def deliver(self): frames.append(0)

def wait(timeout, real=session.wait):
    if timeout is None or timeout < 1: return real(timeout)
    session.submissions[0].is_awaited = True
session.wait = wait

def draw(shift):
    if not session.submissions: session.submissions.append(Slow())
    frames[-1] += 1
    ui.clear("black")
    ui.polyline([(0, len(frames)), (shift * frames[-1], 9)])
builtins.paint = draw

for shift in (1, 0):
    frames = [0]
    send(shift, f"def draw(): paint({shift})")
    while len(frames) < 4: next(steps)
    print(frames[:3])
    press("interrupt")
    session.submissions.clear()
    settle()
"""
    assert yard(PAGE + script).lines[::2] == ["[5, 5, 5]", "[2, 1, 1]"]


def test_the_meters_count_steps_and_time_reads_without_any_traffic_of_their_own():
    script = """
from torchyard_client.transport import meter
from torchyard_client.transport.session import session

clock, reports = [0.0], []
meter.perf_counter = lambda: clock[0]

class Slow:
    send = session._connected().send

    def receive(self, timeout, receive=session._connected().receive):
        clock[0] += 0.125
        return receive(timeout)

weight = torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], 0.1)

def train():
    before = torch.yard.stats()
    for _ in range(40):
        weight.sum().backward(), optimizer.step(), optimizer.step()
        weight.item()
    return [torch.yard.stats()[name] - before[name] for name in ("round_trips", "messages")]

train()
unmetered = train()
session.connect(meter.Meter(Slow(), reports.append), session.services)
print(train() == unmetered, reports[0]["steps"], reports[-1]["steps"], reports[-1]["trip"], reports[-1]["memory"] >= 0)
"""
    assert yard(script).lines == ["True None 16.0 125.0 True"]
