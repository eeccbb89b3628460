"""Draws 2,000 moving shapes a frame while it trains: an entry file of its own, asked as main.py is.

It trains as the examples do, with a compiled step whose loss comes to a callback.
"""

import json
import math
from typing import Any

import torch
import ui  # type: ignore[import-not-found]

from benchmarks.programs.meter import Meter
from benchmarks.programs.workloads import build

SHAPES = 2000
COLORS = ("tomato", "gold", "skyblue", "orchid")

work = build("mlp")
train_step: Any = torch.compile(work.step)
points = [(i * 37 % 600 + 20, i * 91 % 440 + 20, COLORS[i * len(COLORS) // SHAPES]) for i in range(SHAPES)]
losses: list[float] = []
waiting = False


def next_request() -> tuple[float, Meter, int]:
    _, arguments = json.loads(input())
    return arguments["seconds"], Meter(), len(losses)


def on_step(loss: torch.Tensor) -> None:
    global waiting
    losses.append(loss.item())
    waiting = False


def update() -> None:
    global waiting, seconds, meter, earlier_steps
    if meter.seconds > seconds:
        print("answer", json.dumps(meter.stop(steps=len(losses) - earlier_steps, losses=losses[:20])))
        seconds, meter, earlier_steps = next_request()
    if not waiting:
        waiting = True
        train_step(work.x, work.y).submit(on_step)


def draw() -> None:
    ui.clear("#11141b")
    shift = 10 * math.sin(3 * meter.seconds)
    for x, y, color in points[::2]:
        ui.circle(x + shift, y, 3, color)
    for x, y, color in points[1::2]:
        ui.rect(x, y + shift, 5, 5, color)


seconds, meter, earlier_steps = next_request()
