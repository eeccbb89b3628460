"""The model, and a member: its points, and its own copy of the model."""

import math
import random

import torch
from torch import nn

bumps = 16
learning_rate = 0.3
noise = 0.08


def wave(x):
    return math.sin(2.2 * x) * math.exp(-0.08 * x**2)


class Bumps(nn.Module):
    """How near x is to each of some fixed places."""

    def __init__(self):
        super().__init__()
        self.register_buffer("places", torch.linspace(-3, 3, bumps))

    def forward(self, x):
        return torch.exp(-4 * (x - self.places) ** 2)  # (points, bumps)


def new_model():
    heights = nn.Linear(bumps, 1, bias=False)
    nn.init.zeros_(heights.weight)
    return nn.Sequential(Bumps(), heights)


class Learner:
    def __init__(self, name, low, high, count):
        self.name = name
        self.model = new_model()
        self.member = None
        places = [random.uniform(low, high) for _ in range(count)]
        self.points = [(x, wave(x) + random.gauss(0, noise)) for x in places]

    @property
    def samples(self):
        return len(self.points)

    def join(self, experiment):
        self.member = experiment.join(self.name, self.model)
        self.name = self.member.name

    def train(self, epochs):
        """Gives the loss at the start of each epoch."""
        x, y = torch.tensor(self.points).split(1, dim=1)  # (points, 1) each
        optimizer = torch.optim.SGD(self.model.parameters(), lr=learning_rate)
        losses = []
        for _ in range(epochs):
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(self.model(x), y)
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).tolist()
