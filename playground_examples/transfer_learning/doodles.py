"""Doodles by a shaky hand. A stroke is a list of (x, y), from -1 to 1."""

import math
import random
from itertools import pairwise

import torch

SIDE = 128
rng = random.Random(0)


def arc(x, y, wide, high, start=0.0, end=1.0, petals=0):
    """Part of an ellipse, in turns. Its edge can wave."""
    count = 40 if petals else 14
    stroke = []
    for index in range(count + 1):
        angle = math.tau * (start + (end - start) * index / count)
        reach = 0.35 + 0.65 * abs(math.cos(petals * angle / 2))
        across, down = reach * math.cos(angle), reach * math.sin(angle)
        stroke.append((x + wide * across, y + high * down))
    return stroke


def house():
    w, roof = rng.uniform(0.5, 0.8), rng.uniform(-1, -0.7)
    door = rng.uniform(-w + 0.1, w - 0.4)
    return [
        [(-w, -0.2), (-w, 0.8), (w, 0.8), (w, -0.2)],
        [(-w - 0.1, -0.2), (0, roof), (w + 0.1, -0.2), (-w - 0.1, -0.2)],
        [(door, 0.8), (door, 0.3), (door + 0.3, 0.3), (door + 0.3, 0.8)],
    ]


def fish():
    belly, tail = rng.uniform(0.3, 0.55), rng.uniform(0.25, 0.5)
    return [
        arc(-0.25, 0, 0.7, belly),
        [(0.45, 0), (0.95, -tail), (0.95, tail), (0.45, 0)],
        [(-0.62, -0.08), (-0.58, -0.08)],
    ]


def flower():
    size, lean = rng.uniform(0.5, 0.65), rng.uniform(-0.2, 0.2)
    return [
        arc(0, -0.35, size, size, petals=rng.choice([4, 5])),
        [(0, -0.35), (0.03, -0.35)],
        [(0, size - 0.5), (lean, 1)],
    ]


def cup():
    top, foot = rng.uniform(0.5, 0.7), rng.uniform(0.35, 0.55)
    return [
        arc(-0.15, -0.55, top, 0.16),
        [
            (-0.15 - top, -0.55),
            (-0.15 - foot, 0.7),
            (-0.15 + foot, 0.7),
            (-0.15 + top, -0.55),
        ],
        arc((top + foot) / 2 - 0.15, 0.05, 0.45, 0.33, -0.25, 0.25),
    ]


SHAPES = [house, fish, flower, cup]
KINDS = [shape.__name__ for shape in SHAPES]


def shaken(strokes):
    """Turned, mirrored, scaled and moved, with a tremble at every point."""
    turn, size = rng.gauss(0, 0.2), rng.uniform(0.6, 0.85)
    mirror = rng.choice([-1, 1])
    cos, sin = size * math.cos(turn), size * math.sin(turn)
    left, top = (rng.uniform(-1, 1) * (0.9 - size) for _ in "xy")
    return [
        [
            (
                mirror * (cos * x - sin * y) + rng.gauss(left, 0.012),
                sin * x + cos * y + rng.gauss(top, 0.012),
            )
            for x, y in stroke
        ]
        for stroke in strokes
    ]


def picture_of(strokes, ink=(0.15, 0.17, 0.25), paper=(0.96, 0.94, 0.9)):
    """(3, SIDE, SIDE): ink wherever a pixel is near a piece of a stroke."""
    pieces = [
        piece for stroke in strokes for piece in pairwise([stroke[0], *stroke])
    ]
    start, end = torch.tensor(pieces).float()[:, :, None].unbind(1)  # (P, 1, 2)
    axis = torch.linspace(-1, 1, SIDE)
    pixels = torch.cartesian_prod(axis, axis).flip(1)  # (SIDE * SIDE, 2)
    along, offset = end - start, pixels - start
    part = (offset * along).sum(2) / along.square().sum(2).clamp(min=1e-9)
    distance = (offset - part.clamp(0, 1)[..., None] * along).norm(dim=2)
    cover = ((0.035 - distance.amin(0)) * SIDE / 2).clamp(0, 1).view(SIDE, SIDE)
    paper, ink = torch.tensor([paper, ink])[..., None, None]
    return paper + cover * (ink - paper)


def sketch(count):
    """`count` of each kind, in turn, in all sorts of colours."""
    pictures = []
    for shape in SHAPES * count:
        ink = [rng.uniform(0, 0.5) for _ in "rgb"]
        paper = [rng.uniform(0.78, 1) for _ in "rgb"]
        pictures.append(picture_of(shaken(shape()), ink, paper))
    return torch.stack(pictures)
