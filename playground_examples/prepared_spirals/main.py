"""Untangle two spirals

One training step, run three ways and in three precisions, with a stopwatch.
See what compiling and half precision are worth on your server.

- Eager: Python sends every operation, then waits for the loss.
- Compiled: Python runs again each step, but a step seen before travels as one
  number, and a callback gets the loss. Frames never wait.
- Prepared: the step is recorded once, and the server replays it with no Python.

Half precision pays on large matrices on a GPU. Most CPUs have no arithmetic for
it and are slower with it, often by far. Each switch starts from the same
weights, so the losses can be compared too.
"""

import math
import time

import plots
import torch
import ui
from torch import nn

steps = 1500
steps_per_picture = 10
learning_rate = 0.005
modes = ["Eager", "Compiled", "Prepared"]
precisions = ["float32", "float16", "bfloat16"]
device = "cuda" if torch.cuda.is_available() else "cpu"

# The data: two arms that wind around each other, 100 points each.
torch.manual_seed(0)
radius = torch.linspace(0.1, 0.9, 100).repeat(2)  # (200,)
labels = torch.arange(2).repeat_interleave(100).float()  # (200,)
angle = 11 * radius + math.pi * labels + 0.15 * torch.randn(200)
points = torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)
points, labels = points.to(device), labels.to(device)
grid = plots.grid().to(device)  # (cells, cells, 2)

model = nn.Sequential(
    nn.Linear(2, 48),
    nn.ReLU(),
    nn.Linear(48, 48),
    nn.ReLU(),
    nn.Linear(48, 1),
).to(device)
first_weights = {name: t.clone() for name, t in model.state_dict().items()}


def train_step():
    # Autocast multiplies in half precision. The weights stay in float32.
    half = precision != "float32"
    dtype = getattr(torch, precision) if half else None
    with torch.autocast(device, dtype, enabled=half):
        logits = model(points).squeeze(1)  # (200, 1) -> (200,)
    loss = nn.functional.binary_cross_entropy_with_logits(
        logits.float(), labels
    )
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


compiled = torch.compile(train_step)


def restart():
    global optimizer, prepared, step
    model.load_state_dict(first_weights)
    optimizer = torch.optim.Adam(model.parameters(), lr=learning_rate)
    if mode == "Prepared":
        prepared = compiled.prepare()
        ui.inspect(prepared, "the step")
    step = 0
    print(f"{mode}, {precision}")


def update():
    global mode, precision, waiting, began
    paint()  # before the stopwatch starts
    if waiting:
        return
    chosen = (
        ui.select("Mode", modes, "Prepared"),
        ui.select("Precision", precisions),
    )
    if ui.action("Restart") or chosen != (mode, precision):
        mode, precision = chosen
        restart()
    if paused or step >= steps:
        return

    waiting, began = True, time.perf_counter()
    if mode == "Eager":
        for _ in range(steps_per_picture):
            result = train_step()
        on_steps(result)
    elif mode == "Compiled":
        for _ in range(steps_per_picture):
            result = compiled()
        result.submit(on_steps)
    else:
        prepared.run(steps_per_picture).submit(on_steps)


def on_steps(result):
    global step, loss
    loss = result.item()  # in a callback, the value is already here
    milliseconds = 1000 * (time.perf_counter() - began) / steps_per_picture
    times.setdefault((mode, precision), []).append(milliseconds)
    step += steps_per_picture
    ui.log(f"loss/{mode}, {precision}", loss, step)
    if step == steps_per_picture or step % 250 == 0:
        print(f"step {step:4d}   loss {loss:.4f}")
    predict().submit(on_map)


@torch.compile
@torch.no_grad()
def predict():
    return model(grid).sigmoid().squeeze(2)  # (cells, cells)


def on_map(result):
    global beliefs, waiting
    beliefs, waiting = result, False


def on_key(key):
    global paused
    paused ^= key == " "


def paint():
    global paused
    if beliefs is not None:
        plots.spirals(beliefs, points, labels, step, loss)
        plots.stopwatch(times, modes, precisions, (mode, precision), device)
        paused ^= ui.button(530, 40, 90, 32, "Resume" if paused else "Pause")


ui.canvas(640, 400)
mode = precision = None
times = {}  # the milliseconds that steps took, by mode and precision
beliefs, waiting, paused = None, False, False
