"""The scrubber's requests, with a real kernel and engine, and a user who is a generator."""

import textwrap

import pytest

from support.scripts import native, yard

PAGE = """
import builtins, itertools, pathlib
from torchyard_client import scalars
from torchyard_client.runner.kernel import UNTIL_WOKEN, Kernel
from torchyard_client.stage.screen import NoDisplay, screen
from torchyard_client.transport.control import control

class Page(NoDisplay):
    explain = join_threads = show_figures = has_open_files = keep_files = lambda *_: None
    history, branches, points = None, [], []

    def tell(self, message):
        assert message["type"] != "ended" or message["status"] == 0 or message["stopped"], message

    def send(self, message):
        if message["type"] == "history":
            self.history = message
        elif message["type"] == "branch":
            self.branches.append(message)
            del self.points[sum(cut["count"] for cut in message["cuts"]) :]

    def show_scalars(self, series):
        self.points += [step for points in series.values() for step in points[::2]]

    def wait(self):
        next(self.user)

    def play(self, source, user):
        "The user acts whenever the script is held or over."
        (folder / "main.py").write_text(source)
        self.user = user
        send("entry")
        for pause in kernel.steps():
            if pause == UNTIL_WOKEN and next(user, "done") == "done":
                return

folder, page, numbers = pathlib.Path("project").absolute(), Page(), itertools.count(1)
folder.mkdir()
kernel = Kernel(folder, str(folder / "main.py"), [], page, page)
kernel._frame_seconds = 0.002
scalars.listeners.append(screen.add_scalar)

def press(key):
    kernel.hear({"type": key})

builtins.pause = lambda: (press("pause"), control.checkpoint())

def send(kind, source=""):
    kernel.hear({"type": "execute", "execution": dict(id=next(numbers), kind=kind, source=source, edited=[])})

def scrub(action, step=None):
    kernel.hear({"type": "rewind", "request": dict(action=action, step=step, revision=next(numbers))})
"""

MODEL = """
import hashlib, random, sys, torch
from torch import nn
torch.manual_seed(0), random.seed(0)
x, y = torch.randn(16, 3), torch.randn(16, 1)
model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99)
def train():
    optimizer.zero_grad()
    loss = nn.functional.mse_loss(model(x), y)
    loss.backward()
    optimizer.step()
    return loss
def digest():
    tensors = [*model.state_dict().values(), *(each.grad for each in model.parameters())]
    listed = [None if each is None else each.tolist() for each in tensors]
    return hashlib.md5(repr([listed, random.getstate(), optimizer.param_groups[0]["lr"]]).encode()).hexdigest()
"""


def played(script, user):
    return yard(f"{PAGE}{textwrap.dedent(user)}page.play({MODEL + textwrap.dedent(script)!r}, user())").lines


def natively(*steps):
    loop = f"""
for step in range(1, {max(steps)} + 1):
    train(), scheduler.step(), random.random()
    if step in {steps}: print(digest())
"""
    return native(MODEL + loop).lines


def test_a_plain_loop_is_scrubbed_between_steps_and_goes_on_untouched_or_from_a_branch():
    script = """
        import ui
        history, pauses = ui.history(model, optimizer, scheduler), [25, 42]
        for step in history.until(50):
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(x), y)
            if step in pauses:
                pauses.remove(step), pause()
            loss.backward()
            optimizer.step()
            scheduler.step(), random.random(), ui.log("loss", loss)
            if step == 39: print(digest())
        print(digest())
    """
    user = """
        def user():
            scrub("show", 20)
            yield
            assert page.history["steps"] == [0, 10, 20, 26] and page.history["shown"]["cuts"][0]["count"] == 20
            assert page.history["kept"] == ["model", "optimizer", "scheduler"]
            send("prompt", "print(digest()); model(x), random.random();")
            yield
            scrub("show", 0), send("prompt", "print(len(optimizer.state))")
            yield
            press("resume")
            yield
            scrub("show", 30)
            yield
            send("prompt", "torch.rand(9), random.random();")
            yield
            scrub("branch", 30), press("resume")
            yield
            assert page.points == list(range(50)) and page.branches[0]["changes"] == []
    """
    twentieth, fortieth, last = natively(20, 40, 50)
    assert played(script, user) == [twentieth, "0", fortieth, fortieth, last]


def test_a_loop_that_is_over_runs_again_from_the_branch_and_any_step_can_be_saved(tmp_path):
    script = """
        import ui
        ui.history(model, optimizer, scheduler)
        forgotten = torch.optim.lr_scheduler.StepLR(torch.optim.SGD(model.parameters()), 1)
        if __name__ == "__main__":
            for step in range(1, 41):
                loss = train()
                scheduler.step(), random.random(), ui.log("loss", loss, step)
            print(digest())
    """
    user = f"""
        import os
        os.chdir({str(tmp_path)!r})
        def user():
            for start in (20, 0):
                scrub("show", start), scrub("save", start), scrub("save", start)
                yield
                assert page.history["left"][0] == "forgotten", page.history
                print(page.history["notice"], torch.load(f"checkpoint-{{start}}.pt")["scheduler"]["last_epoch"])
                scrub("branch", start), send("branch")
                yield
                assert page.points == list(range(1, 41))
    """
    (last,) = natively(40)
    assert played(script, user) == [
        last,
        "Saved as checkpoint-20-2.pt 20",
        last,
        "Saved as checkpoint-0-2.pt 0",
        last,
    ]


@pytest.mark.parametrize("epochs", ["range(4)", "tqdm(range(4))", "range(history.step // 15, 4)"])
def test_a_loop_of_epochs_that_is_over_goes_on_from_the_epoch_of_its_branch(epochs):
    script = f"""
        import ui
        history, tqdm = ui.history(model, optimizer), iter
        for epoch in {epochs}:
            for batch in range(15):
                train()
            print(epoch, history.step)
    """
    user = """
        def user():
            for start in (40, 30):
                scrub("show", start)
                yield
                assert ("the place within epoch 2 (it begins again)" in page.history["left"]) == (start == 40)
                scrub("branch", start), send("branch")
                yield
    """
    assert played(script, user)[4:] == ["2 55", "3 70", "2 45", "3 60"]


@pytest.mark.parametrize(
    "afterwards",
    [
        "if pauses: pauses.pop(), pause()",
        "def draw(): pauses and (pauses.pop(), pause())",
    ],
    ids=["more code", "frames"],
)
def test_a_branch_trains_on_though_the_script_has_gone_on_to_other_things(afterwards):
    script = f"""
        import ui
        history, pauses = ui.history(model, optimizer, scheduler), [1]
        for step in range(30):
            train(), scheduler.step(), random.random()
        print(digest())
        {afterwards}
    """
    user = """
        kernel._frames = 5
        def user():
            scrub("show", 10)
            yield
            scrub("branch", 10), press("resume")
            yield
    """
    assert played(script, user) == natively(30) * 2


def test_a_scrub_that_comes_during_a_visit_is_shown_after_it():
    script = """
        import ui
        history = ui.history(model, optimizer)
        for step in range(40):
            train()
            if step == 24:
                with history.at(10):
                    pause()
                    print(history.step)
    """
    user = """
        def user():
            scrub("show", 20)
            yield
            print(page.history["shown"]["step"], page.history["steps"][-1])
            press("resume")
            yield
    """
    assert played(script, user) == ["10", "20 26"]


def test_draw_paints_the_step_shown_and_leaves_no_trace_in_a_frame_loop():
    script = """
        import ui
        step, looks = 0, False
        ui.history(model, optimizer, scheduler, "step")
        def update():
            global step
            if step == 40:
                print(digest())
                sys.exit()
            ui.log("loss", train())
            scheduler.step(), random.random()
            step += 1
            if step == 25 and not looks: pause()
        def draw():
            if looks == "now":
                print("drawn", step, digest())
                model(x), random.random(), ui.log("loss", 0.0)
    """
    user = """
        def user():
            names = kernel.program.namespace.names
            names["looks"] = "now"
            for step in (10, 20, None):
                scrub("show", step)
                yield
            names["looks"] = "no more"
            press("resume")
            yield
            scrub("branch", 10), send("branch")
            yield
            assert page.points == list(range(40))
    """
    tenth, twentieth, paused, last = natively(10, 20, 25, 40)
    assert played(script, user) == [
        f"drawn 10 {tenth}",
        f"drawn 20 {twentieth}",
        f"drawn 25 {paused}",
        last,
        last,
    ]


def test_one_long_prepared_run_is_branched_from_inside_and_still_ends_at_its_count():
    script = """
        import ui
        prepared, pauses = torch.compile(train).prepare(), [1]
        def report(progress):
            for loss in progress: ui.log("loss", loss)
            if progress.step > 100 and pauses: pauses.pop(), pause()
        history = ui.history(model, optimizer)
        prepared.run(600, report)
        first = digest()
        history.branch(0)
        prepared.run(600, report)
        print(first == digest(), history.step, prepared.stats["recordings"])
    """
    user = """
        def user():
            scrub("show", 50)
            yield
            assert page.history["shown"]["cuts"][0]["count"] == 50
            scrub("branch", 50), press("resume")
            yield
            assert page.points == list(range(600)) and len(page.branches) == 2
    """
    assert played(script, user) == ["True 600 1"]


def test_training_at_the_prompt_branches_and_a_widgets_rate_outlasts_the_scrubbing():
    script = """
        import ui, ipywidgets
        rate = ipywidgets.FloatSlider(0.01, min=0, max=1, step=0.001, description="Rate")
        rate.observe(lambda change: optimizer.param_groups[0].update(lr=change["new"] / 2), "value")
        rate._ipython_display_()
        history = ui.history(model, optimizer)
        for _ in range(30): train()
    """
    user = """
        def user():
            scrub("show", 20)
            yield
            screen.controls.choose(*screen.controls.values(), 0.5)
            execution = dict(id=0, kind="prompt", source="ui._screen.respond()", edited=[], quiet=True)
            kernel.hear({"type": "execute", "execution": execution})
            yield
            scrub("show", 10)
            yield
            send("prompt", "train(); print(history.steps, optimizer.param_groups[0]['lr'])")
            yield
            print(page.branches[0]["changes"])
    """
    assert played(script, user)[-2:] == [
        "[0, 10, 11] 0.25",
        "[{'label': 'Rate', 'from': '0.01', 'to': '0.5'}]",
    ]
