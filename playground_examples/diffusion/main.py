"""Diffusion in two dimensions

A network learns to tell which noise was added to a shape. Taking that noise
away, bit by bit, turns a cloud into the shape.

The network trains while the clouds go by, so each ends sharper than the last.
This is DDPM (Ho, Jain and Abbeel, 2020), with points in place of pictures.
"""

import plots
import shapes
import torch
import ui
from torch import nn

steps = 3000  # for each shape
steps_per_frame = 3
batch_size = 256
learning_rate = 0.008
levels = 40  # of noise: 0 is none, and the last is nearly nothing else
particles = 800
rest = 30  # frames for which a finished cloud stays

# At level t a point is signal[t] * x + spread[t] * noise.
angles = 1.5 * torch.linspace(0, 1, levels + 1) ** 1.5
signal, spread = angles.cos(), angles.sin()


class Denoiser(nn.Module):
    def __init__(self, width=96, waves=32):
        super().__init__()
        # Sines of the input let a small network see fine detail.
        self.register_buffer("waves", 1.8 * torch.randn(3, waves))
        self.layers = nn.Sequential(
            nn.Linear(3 + 2 * waves, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, 2),
        )

    def forward(self, x, t):
        given = torch.cat([x, 4 * t / levels - 2], dim=1)  # (B, 3)
        phases = given @ self.waves  # (B, waves)
        return self.layers(torch.cat([given, phases.sin(), phases.cos()], 1))


@torch.compile
def train_step():
    x = data[torch.randint(len(data), (batch_size,))]  # (B, 2)
    t = torch.randint(1, levels + 1, (batch_size, 1))
    noise = torch.randn_like(x)
    guess = model(signal[t] * x + spread[t] * noise, t)
    loss = nn.functional.mse_loss(guess, noise)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss


@torch.compile
@torch.no_grad()
def denoise(x, level):
    """One level down: take away some noise, and add a little that is new."""
    t = torch.full((len(x), 1), level)
    kept = signal[t] / signal[t - 1]
    lost = 1 - kept**2
    x = (x - lost / spread[t] * model(x, t)) / kept
    return x + lost.sqrt() * spread[t - 1] / spread[t] * torch.randn_like(x)


def restart():
    global data, model, optimizer, training, step, level, view
    torch.manual_seed(0)
    data = shapes.make(shape)  # (2000, 2)
    model = Denoiser()
    optimizer = torch.optim.Adam(model.parameters(), lr=learning_rate)
    training = train_step.prepare()
    step, level = 0, -rest
    view = plots.View(data, signal, spread)


def update():
    global shape, step, level, cloud, waiting
    if waiting:
        return
    chosen = ui.select("Shape", list(shapes.SHAPES))
    if ui.action("Restart") or chosen != shape:
        shape = chosen
        restart()
    if ui.checkbox("Train", True) and step < steps:
        optimizer.param_groups[0]["lr"] = learning_rate * (1 - step / steps)
        loss = training.run(steps_per_frame)
        step += steps_per_frame
        ui.log("loss", loss, step)

    if level == -rest:
        level, cloud = levels + 1, torch.randn(particles, 2)
    elif level > 0:
        cloud = denoise(cloud, level)
    level -= 1
    waiting = True
    torch.compile(plots.on_canvas)(cloud).submit(on_cloud)


def on_cloud(places):
    global waiting
    waiting = False
    view.draw(places, level, step)
    if level == 0:
        measure(cloud).submit(lambda share, at=step: on_measured(share, at))


@torch.compile
def measure(cloud):
    """The share of the particles that have landed on the shape."""
    return (torch.cdist(cloud, data).amin(1) < 0.07).float().mean()


def on_measured(share, at):
    view.share = share.item()
    if at < steps:
        ui.log("on the shape", view.share, at)
        print(f"step {at:4d}   {view.share:.0%} on the shape")


ui.canvas(640, 400)
shape, waiting = None, False
