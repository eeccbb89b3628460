"""The two charts. Each turns data into places on the canvas, y downwards."""

import ui

LEFT, RIGHT = 24, 616
GRID, LABEL, BRIGHT = "#252b38", "#929bad", "#e6e9ef"


def across(x):
    return LEFT + (x + 3) / 6 * (RIGHT - LEFT)


def fit(points, curve):
    def place(x, y):
        return across(x), 152 - y * 92

    heading(30, "Points and prediction")
    for level in (-1, 0, 1):
        ui.line(*place(-3, level), *place(3, level), GRID)
    ui.points([place(x, y) for x, y in points], 3, "#a9b3c7")
    line = [place(x, y) for (x, _), y in zip(points, curve, strict=False)]
    ui.polyline(line, "#ff8a4c", 3)


def errors(points, curve, losses):
    heading(282, "Errors. The loss is the mean of their squares")
    ui.line(LEFT, 340, RIGHT, 340, GRID)
    for (x, y), guess in zip(points, curve, strict=False):
        height = 48 * max(-1, min(1, y - guess))
        ui.rect(across(x) - 2, 340, 4, -height, "#82b8ff")
    if losses:
        ui.text(550, 282, f"step {len(losses)}", LABEL, align="right")
        ui.text(RIGHT, 282, f"{losses[-1]:.4f}", BRIGHT, align="right")


def heading(y, text):
    ui.font(14)
    ui.text(LEFT, y, text, BRIGHT)
