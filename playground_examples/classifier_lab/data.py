"""The data sets: places from -6 to 6 each way, with a class or a value.

Each function gets a class for every point, from 0 to `classes` - 1, and two
random numbers from 0 to 1. It gives the points' x, y and targets.
"""

import math

import torch
from torch import nn

REACH = 6
CLASSES = ["blue", "orange", "green", "violet", "yellow"]


def polar(radius, turns):
    angle = 2 * math.pi * turns
    return radius * angle.cos(), radius * angle.sin()


def rings(label, classes, u, v):
    return *polar(5.2 * (label + 0.6 * u.sqrt()) / (classes - 0.4), v), label


def squares(label, classes, u, v):
    """With two classes, this is exclusive or."""
    row = torch.randint(classes, label.shape)
    column = (label - row) % classes
    side = 10.6 / classes
    x, y = column + 0.06 + 0.88 * u, row + 0.06 + 0.88 * v
    return side * x - 5.3, side * y - 5.3, label


def blobs(label, classes, u, v):
    x, y = polar(3.2, label / classes + 1 / 8)
    dx, dy = polar(0.7 * (-2 * (1 - u).log()).sqrt(), v)  # a Gaussian
    return x + dx, y + dy, label


def spiral(label, classes, u, v):
    return *polar(0.3 + 5 * u, u * 3.2 / classes + label / classes), label


def slope(label, classes, u, v):
    return 11 * u - 5.5, 11 * v - 5.5, u + v - 1


def hills(label, classes, u, v):
    height = (3 * math.pi * u).sin() * (2 * math.pi * v).sin()
    return 11 * u - 5.5, 11 * v - 5.5, height


KINDS = {
    "Rings": (rings, 500),
    "Squares (XOR)": (squares, 500),
    "Blobs": (blobs, 500),
    "Spiral": (spiral, 500),
    "A few points": (blobs, 10),
    "Slope (regression)": (slope, 800),
    "Hills (regression)": (hills, 800),
}


class Points:
    def __init__(self, places, targets, outputs):
        self.places, self.targets, self.outputs = places, targets, outputs

    def loss(self, output, rows=slice(None)):
        if self.outputs == 1:
            return nn.functional.mse_loss(output[:, 0], self.targets[rows])
        return nn.functional.cross_entropy(output, self.targets[rows])

    def score(self, output):
        """The loss, and the share of points that are put in their class."""
        right = output.argmax(1) == self.targets
        return torch.stack([self.loss(output), right.float().mean()])


def make(kind, classes, noise, share, seed, added):
    """The training and the test points. Those added by clicks all train."""
    function, count = KINDS[kind]
    with torch.random.fork_rng(devices=[]):  # leave the batches' draws alone
        torch.manual_seed(seed)
        label = torch.arange(count) % classes
        x, y, targets = function(label, classes, *torch.rand(2, count))
        places = torch.stack([x, y], 1) + noise / 40 * torch.randn(count, 2)
    places = places.clamp(-REACH + 0.1, REACH - 0.1)  # (count, 2)

    clicks = torch.tensor(added).view(-1, 3)
    if targets.is_floating_point():  # blue is -1, and any other colour is 1
        outputs, theirs = 1, 2 * clicks[:, 2].clamp(max=1) - 1
    else:  # a colour that the data lacks is a new class
        outputs = max([classes, *(label + 1 for _, _, label in added)])
        theirs = clicks[:, 2].long()
    cut = count * share // 100
    train_places = torch.cat([places[:cut], clicks[:, :2]])
    return (
        Points(train_places, torch.cat([targets[:cut], theirs]), outputs),
        Points(places[cut:], targets[cut:], outputs),
    )
