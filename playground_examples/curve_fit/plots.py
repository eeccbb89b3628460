"""The two charts. Each turns data into canvas positions, where y grows downwards."""

import math
from itertools import pairwise

import ui

LEFT, RIGHT = 24, 616
GRID, LABEL, BRIGHT = "#252b38", "#929bad", "#e6e9ef"


def fit(points, curve):
    def place(x, y):
        return LEFT + (x + 3) / 6 * (RIGHT - LEFT), 152 - y * 92

    heading(30, "Points and prediction")
    for level in (-1, 0, 1):
        ui.line(*place(-3, level), *place(3, level), GRID)
    for x, y in points:
        ui.circle(*place(x, y), 2.5, "#6f7a91")
    if curve:
        trace([place(x, y) for (x, _), y in zip(points, curve, strict=True)], "#ff8a4c")


def loss(losses, steps):
    def place(step, value):
        decades_below_one = -math.log10(min(max(value, 1e-3), 1))
        return LEFT + step / steps * (RIGHT - LEFT), 302 + decades_below_one * 26

    heading(288, "Loss, from 1 down to 0.001")
    for level in (1, 0.1, 0.01, 0.001):
        ui.line(*place(0, level), *place(steps, level), GRID)
    trace([place(step, value) for step, value in enumerate(losses)], "#82b8ff")
    if losses:
        ui.text(480, 288, f"step {len(losses)}", LABEL)
        ui.text(568, 288, f"{losses[-1]:.4f}", BRIGHT)


def heading(y, text):
    ui.font(14)
    ui.text(LEFT, y, text, BRIGHT)


def trace(places, color):
    for start, end in pairwise(places):
        ui.line(*start, *end, color)
