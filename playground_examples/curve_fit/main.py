"""Fit a curve

A small network learns a wave from noisy points. Each step is compiled, and
drawn as its loss comes back.

This script runs in your browser, and its tensors live on the server. Try a
smaller `hidden`, a larger `noise` or a wave of your own, then press Run.
"""

import sys

import plots
import torch
import ui
from torch import nn

steps = 250
hidden = 32
learning_rate = 0.01
noise = 0.08

# The data: points scattered around a wave.
torch.manual_seed(0)
x = torch.linspace(-3, 3, 80).unsqueeze(1)  # (80, 1)
y = torch.sin(2.5 * x) * torch.exp(-0.15 * x**2) + noise * torch.randn_like(x)

model = nn.Sequential(
    nn.Linear(1, hidden),
    nn.Tanh(),
    nn.Linear(hidden, hidden),
    nn.Tanh(),
    nn.Linear(hidden, 1),
)
optimizer = torch.optim.Adam(model.parameters(), lr=learning_rate)


@torch.compile
def train_step(x, y):
    optimizer.zero_grad()
    prediction = model(x)  # (80, 1)
    loss = nn.functional.mse_loss(prediction, y)
    loss.backward()
    optimizer.step()
    return loss, prediction


points = torch.cat([x, y], dim=1).tolist()
curve = []
losses = []
waiting = False


def on_step(result):
    # Called between frames. The values have come, so reading does not wait.
    global curve, waiting
    loss, prediction = result
    losses.append(loss.item())
    curve = prediction.flatten().tolist()
    ui.log("loss", loss, len(losses))
    waiting = False
    if len(losses) == 1 or len(losses) % 25 == 0:
        print(f"step {len(losses):3d}   loss {losses[-1]:.4f}")


# Every frame calls update(), then draw().
def update():
    global waiting
    if len(losses) == steps:
        draw()
        ui.inspect(model, "network")
        sys.exit()
    if not waiting:
        waiting = True
        train_step(x, y).submit(on_step)


def draw():
    ui.clear("#11141b")
    plots.fit(points, curve)
    plots.errors(points, curve, losses)


ui.canvas(640, 400)
