"""Shapes to learn, about 4 across. Each makes x, y of numbers from 0 to 1."""

import math

import torch


def spiral(u):
    angle = 1 + 3 * math.pi * u.sqrt()
    return angle * angle.cos() / 5.5 + 0.1, angle * angle.sin() / 5.5


def heart(u):
    angle = 2 * math.pi * u
    x = 1.7 * angle.cos()
    return x, 1.15 * angle.sin() + 1.05 * x.abs().sqrt() - 0.45


def face(u):
    angle = 2 * math.pi * torch.rand_like(u)
    ring = torch.stack([angle.cos(), angle.sin()])  # (2, N)
    eye = torch.stack([0.65 * (u - 0.06).sign(), torch.full_like(u, 0.55)])
    mouth = math.pi * 1.15 + 0.35 * angle
    smile = 1.05 * torch.stack([mouth.cos(), mouth.sin()])
    inner = torch.where(u < 0.12, eye + 0.12 * ring, smile)
    return torch.where(u < 0.32, inner, 1.8 * ring).unbind()


def flower(u):
    angle = math.pi * u
    radius = 1.9 * (5 * angle).sin()
    return radius * angle.cos(), radius * angle.sin()


SHAPES = {"Spiral": spiral, "Heart": heart, "Face": face, "Flower": flower}


def make(name, count=2000):
    points = torch.stack(SHAPES[name](torch.rand(count)), dim=1)
    return points + 0.02 * torch.randn(count, 2)
