"""Turns strokes of any size and place into an image like those of MNIST."""

import math
from itertools import pairwise

import torch

DOTS = 150  # always as many, so that the server sees one shape of tensor
axis = torch.arange(28.0)
pixels = torch.cartesian_prod(axis, axis).flip(1)  # (784, 2): x, y


def dots_along(strokes):
    """Evenly spaced places on the strokes, however fast the pen moved."""
    pieces = [piece for stroke in strokes for piece in pairwise(stroke)]
    gap = sum(math.dist(*piece) for piece in pieces) / DOTS
    dots, ahead = [], 0.0
    for (x0, y0), (x1, y1) in pieces:
        length = math.hypot(x1 - x0, y1 - y0)
        while ahead < length:
            part = ahead / length
            dots.append((x0 + part * (x1 - x0), y0 + part * (y1 - y0)))
            ahead += gap
        ahead -= length
    return (dots + [strokes[-1][-1]] * DOTS)[:DOTS]


def to_image(dots):
    """MNIST's digits fit a box of 20 pixels, with their weight centred."""
    size = (dots.amax(0) - dots.amin(0)).max().clamp(min=1)
    dots = (dots - dots.mean(0)) * 17.5 / size + 14  # (DOTS, 2)
    distance = torch.cdist(pixels, dots).amin(1)  # (784,): to the nearest dot
    return (1.7 - distance).clamp(0, 1).view(1, 1, 28, 28)
