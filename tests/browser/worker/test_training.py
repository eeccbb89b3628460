"""Models learn in the browser, with native PyTorch's numbers."""

import re

import pytest
from playwright.sync_api import expect

from browser.tab import Tab
from support import models
from support.everyday_steps import REPLAYED, SOURCES
from support.scenarios import assert_as_native
from support.scripts import ROOT, native

FUSED_TOLERANCE = 1e-4

WAVE_MODEL = """
import torch

torch.manual_seed(1)
xs = torch.linspace(-2, 2, 25)[:, None]
ys = xs.sin()
net = torch.nn.Sequential(torch.nn.Linear(1, 12), torch.nn.ReLU(), torch.nn.Linear(12, 1))
sgd = torch.optim.SGD(net.parameters(), lr=0.05)

def learn(x, y):
    sgd.zero_grad()
    error = torch.nn.functional.mse_loss(net(x), y)
    error.backward()
    sgd.step()
    return error
"""

# Each step is submitted, and its callback submits a prediction, whose callback lets the next step begin.
WAVE_BY_CALLBACKS = """
import torch, ui
from model import learn, net, xs, ys

ui.canvas(640, 400)
step = torch.compile(learn, training=True)
history, guesses, pending = [], [], None

def stepped(loss):
    history.append(loss.item())
    if len(history) in (1, 25, 50, 75, 100):
        print(f"step {len(history)} / 100 on {pending.backend}: loss {round(history[-1], 6)}")
    torch.compile(net)(xs).submit(guessed, print)

def guessed(outputs):
    global pending
    guesses[:], pending = outputs.flatten().tolist(), None

def update():
    global pending
    if pending is None and len(history) < 100:
        pending = step(xs, ys)
        pending.submit(stepped, print)

def draw():
    ui.clear("#000000")
    ui.font(16)
    ui.text(10, 24, f"{len(history)} steps", "#ffffff")
    for left, values, color in [(10, ys.flatten().tolist(), "#9caabc"), (16, guesses, "#72dfbb")]:
        for place, value in enumerate(values):
            ui.rect(left + 12 * place, round(200 - 100 * value), 5, 5, color)
    for place, loss in enumerate(history):
        ui.line(330 + 3 * place, 390, 330 + 3 * place, 380 - 300 * loss / history[0], "#66c6ff", width=2)

def on_key(key):
    print("trips at", key, torch.yard.stats()["round_trips"])
"""

RUN_EACH_MODEL = """
    import importlib
    for name in {names!r}:
        print("model", name)
        importlib.import_module(name)
"""


def printed_losses(output):
    return [float(loss) for loss in re.findall(r"loss ([\d.e-]+)", output)]


def check_models(tab, style, cases):
    """One run trains every model, since a run's start is the slow part."""
    scripts = {model: models.script(model, optimizer, style) for model, optimizer in cases}
    output = tab.run(RUN_EACH_MODEL.format(names=list(scripts)), **scripts)
    for (model, optimizer), part in zip(cases, output.split("model ")[1:], strict=True):
        expected = models.native_losses(model, optimizer)
        if style == "prepared":
            expected = pytest.approx(expected, rel=FUSED_TOLERANCE)
        assert models.losses_in(part) == expected, model
        assert models.trips_in(part)[1:] == [1] * (models.STEPS - 1), model


@pytest.mark.parametrize("style", models.STYLES)
def test_four_models_match_native_at_one_round_trip_a_step(tab, style):
    sockets = []
    tab.page.once("websocket", lambda socket: sockets.append(socket))
    check_models(tab, style, models.CASES)
    assert len(sockets) == 1


_OF_SYNTAX = (
    "match|comprehension|import|try|context|recognised|compared|flag|default|dataclass|property|array"
)


@pytest.mark.parametrize(
    "names",
    [
        pytest.param([name for name in SOURCES if re.search(_OF_SYNTAX, name)], id="syntax"),
        *(pytest.param([*SOURCES][part::3], id=f"part {part}", marks=pytest.mark.long) for part in range(3)),
    ],
)
def test_prepared_steps_follow_their_scripts_in_the_browsers_python(tab, names):
    """Guards read bytecode, which differs between versions of Python."""
    sources = {name: SOURCES[name] for name in names}
    for name, ways in assert_as_native(sources, lambda script: tab.run("import steps", steps=script)).items():
        assert ways[-1] == ("flat" if name in REPLAYED else "python"), name


def test_a_prepared_step_follows_a_slider_that_it_reads(tab):
    tab.start("""
        import torch, ui
        x, seen = torch.ones(()), set()
        prepared = torch.compile(lambda: x * ui.slider("Gain", 0, 9, 2)).prepare()

        def update():
            if (gain := prepared.step().item()) not in seen:
                seen.add(gain)
                print(gain, prepared.stats["replay"], prepared.stats["recordings"])
    """)
    for shown in ("2.0 flat 1", "3.0 flat 2", "4.0 flat 2"):
        tab.wait_for_output(shown)
        tab.page.get_by_role("slider", name="Gain").press("ArrowRight")


@pytest.mark.long
def test_without_jspi_scripts_train_and_draw_over_http(new_profile, server):
    profile = new_profile(jspi=False)
    tab = Tab(profile, f"{server.url}/examples/curve_fit#token={server.token}")
    sockets = []
    tab.page.on("websocket", lambda socket: sockets.append(socket))
    check_models(tab, "plain", models.CASES[:2])

    source = """
        import asyncio, sys, time, torch, ui
        time.sleep(0.01)
        await asyncio.sleep(0.01)
        print(torch.ones(700_000).tolist() == torch.tensor([1.0] * 700_000).tolist())

        def on_click(x, y):
            torch.compile(torch.neg)(torch.ones(1)).submit(lambda result: sys.exit(print(result.item())))

        def draw():
            ui.clear("#123456")
    """
    tab.start(source.replace("700_000", "700_000"))
    tab.wait_for_pixels("#123456")
    tab.canvas.click()
    assert tab.wait_for_end() == "True\n-1.0\n"
    assert sockets == []


def test_steps_submitted_from_frames_have_natives_losses_and_drawing_waits_for_nothing(tab):
    loop = "for _ in range(100): print(round(learn(xs, ys).item(), 6))"
    expected = [float(line) for line in native(WAVE_MODEL + loop).lines]

    tab.start(WAVE_BY_CALLBACKS, model=WAVE_MODEL)
    tab.wait_for_output("step 100 / 100")
    assert printed_losses(tab.output) == [expected[step - 1] for step in (1, 25, 50, 75, 100)]
    targets, predictions, losses = "#9caabc", "#72dfbb", "#66c6ff"
    assert tab.count_pixels(predictions) >= 25 * 20
    assert tab.count_pixels(targets) > 0
    assert tab.count_pixels(losses) > 100

    # Its draw() goes on reading `ys`, and never waits for them.
    for key in "ab":
        for _ in range(5):
            tab.canvas.evaluate("canvas => canvas.getContext('2d').clearRect(0, 0, 640, 400)")
            tab.wait_for_pixels(targets)
        tab.canvas.press(key)
        tab.wait_for_output(f"trips at {key}")
    before, after = re.findall(r"trips at . (\d+)", tab.output)
    assert int(before) == int(after) < 100
    expect(tab.state).to_have_text("running")


def test_a_first_visit_trains_the_first_example_without_a_click_and_the_next_does_not(new_profile, server):
    tab = Tab(new_profile(), server.link)
    losses = printed_losses(tab.wait_for_end())
    assert losses[0] > 0.3
    assert losses[-1] < 0.01
    assert tab.count_pixels("#ff8a4c") > 200  # the fitted curve
    assert tab.count_pixels("#82b8ff") > 100  # the loss

    tab.page.goto(server.url)
    expect(tab.state).to_have_text("ready")
    assert tab.output == ""


def test_the_prepared_example_learns_the_spirals(tab):
    tab.choose("Untangle two spirals")
    tab.start()
    tab.wait_for_output("step  500")
    losses = printed_losses(tab.output)
    assert losses[0] > 0.5
    assert losses[-1] < 0.02
    sure_of_blue, sure_of_orange = "#1e3e76", "#824826"
    assert min(tab.count_pixels(sure_of_blue), tab.count_pixels(sure_of_orange)) > 30_000


def test_the_plain_example_prints_what_python_prints(tab):
    tab.choose("A plain training loop")
    output = tab.run()
    assert (
        output.splitlines() == native((ROOT / "playground_examples/training_loop/main.py").read_text()).lines
    )
    assert int(re.search(r"(\d+)% of 1000", output)[1]) >= 90


def test_the_guides_example_runs(tab):
    guide = (ROOT / "docs/learn/drawing.md").read_text()
    assert tab.run(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1]) == "Arrived\n"
    assert tab.count_pixels("#ff6347") > 50
