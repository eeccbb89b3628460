"""A picture to learn, and a network that gives a colour for each place."""

import torch
from torch import nn

SIDE = 80
SHADES = [
    (20.0, 24.0, 36.0),
    (58.0, 104.0, 176.0),
    (214.0, 230.0, 255.0),
    (255.0, 170.0, 100.0),
    (226.0, 98.0, 48.0),
]


def make():
    """The place and the colour of each pixel of a Julia set."""
    axis = torch.linspace(-1.35, 1.35, SIDE)
    places = torch.cartesian_prod(axis, axis).flip(1)  # (SIDE * SIDE, 2)
    x, y = places.unbind(1)
    stayed = torch.zeros(len(places))
    for _ in range(24):
        x, y = x * x - y * y - 0.12, 2 * x * y + 0.75
        x, y = x.clamp(-50, 50), y.clamp(-50, 50)
        stayed += 1 / (1 + (x * x + y * y) / 12) / 22
    # Each pixel mixes the two shades that are nearest to how long it stayed.
    shade = (4.4 * stayed[:, None] - 0.4).clamp(0, 4)
    mix = (1 - (shade - torch.arange(5)).abs()).clamp(min=0)  # (N, 5)
    return places, mix @ torch.tensor(SHADES) / 255


class Painter(nn.Module):
    def __init__(self, width=128, waves=32):
        super().__init__()
        # Sines of the place let a small network paint fine detail.
        self.register_buffer("waves", 5 * torch.randn(2, waves))
        self.layers = nn.Sequential(
            nn.Linear(2 * waves, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 3),
            nn.Sigmoid(),
        )

    def forward(self, places):
        phases = places @ self.waves  # (B, waves)
        return self.layers(torch.cat([phases.sin(), phases.cos()], dim=1))
