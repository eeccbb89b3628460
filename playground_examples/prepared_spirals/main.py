"""Untangle two spirals

A classifier whose step is prepared once, then replayed on the server with no
Python in between.

Move the pointer over the picture to ask the network about a place. Once you have
clicked the picture, the space bar pauses.
"""

import math

import torch
import ui
from torch import nn

steps = 1500
steps_per_picture = 10
learning_rate = 0.005
cells = 40  # the map of predictions is cells by cells

# The data: two arms that wind around each other, 100 points each.
torch.manual_seed(0)
radius = torch.linspace(0.1, 0.9, 100).repeat(2)  # (200,)
labels = torch.arange(2).repeat_interleave(100).float()  # (200,)
angle = 11 * radius + math.pi * labels + 0.15 * torch.randn(200)
points = torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1)  # (200, 2)

axis = torch.linspace(-1 + 1 / cells, 1 - 1 / cells, cells)
grid = torch.cartesian_prod(axis, axis)  # (cells * cells, 2)

model = nn.Sequential(
    nn.Linear(2, 48),
    nn.ReLU(),
    nn.Linear(48, 48),
    nn.ReLU(),
    nn.Linear(48, 1),
)
optimizer = torch.optim.Adam(model.parameters(), lr=learning_rate)


def train_step(points, labels):
    optimizer.zero_grad()
    logits = model(points).squeeze(1)  # (200, 1) -> (200,)
    loss = nn.functional.binary_cross_entropy_with_logits(logits, labels)
    loss.backward()
    optimizer.step()
    return loss


# prepare() records the step once. The weights and Adam's state stay on the server.
prepared = torch.compile(train_step).prepare(points, labels)
dots = list(zip(points.tolist(), labels.tolist(), strict=True))
beliefs = [[0.5] * cells for _ in range(cells)]
step, loss = 0, math.nan
waiting = paused = False


def on_steps(results):
    global step, loss, beliefs, waiting
    step += len(results)
    loss = results[-1].item()
    with torch.no_grad():  # the model's weights are always current
        beliefs = model(grid).sigmoid().view(cells, cells).tolist()
    waiting = False
    if step == steps_per_picture or step % 250 == 0:
        print(f"step {step:4d}   loss {loss:.4f}")


def on_key(key):
    global paused
    if key == " ":
        paused = not paused


def update():
    global waiting
    if step < steps and not waiting and not paused:
        waiting = True
        prepared.steps(on_steps, [(points, labels)] * steps_per_picture)


# The map is a square of 360 at (20, 20), shaded from blue to orange.
shades = [f"rgb({30 + 5 * i} {62 + i // 2} {118 - 4 * i})" for i in range(21)]
side = 360 / cells


def draw():
    global paused
    ui.clear("#11141b")
    for column, values in enumerate(beliefs):
        for row, belief in enumerate(values):
            shade = shades[round(belief * 20)]
            ui.rect(20 + column * side, 20 + row * side, side + 1, side + 1, shade)
    for (x, y), label in dots:
        ui.circle(200 + 180 * x, 200 + 180 * y, 3, "#ffb283" if label else "#a5ccff")

    ui.font(14)
    ui.text(408, 44, "Step", "#929bad")
    ui.text(408, 124, "Loss", "#929bad")
    ui.text(408, 204, "Chance of orange at the pointer", "#929bad")
    ui.font(26)
    ui.text(408, 76, step, "#e6e9ef")
    ui.text(408, 156, f"{loss:.4f}", "#e6e9ef")
    x, y, _ = ui.mouse()
    column, row = int((x - 20) // side), int((y - 20) // side)
    if 0 <= column < cells and 0 <= row < cells:
        ui.text(408, 236, f"{beliefs[column][row]:.0%}", "#e6e9ef")
    if step < steps and ui.button(408, 344, 110, 36, "Resume" if paused else "Pause"):
        paused = not paused


ui.canvas(640, 400)
