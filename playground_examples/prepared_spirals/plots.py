"""The map of predictions, and a bar for each way of running the step."""

from statistics import median

import torch
import ui

BACK, GRID, LABEL, BRIGHT = "#11141b", "#252b38", "#929bad", "#e6e9ef"
SHADES = ["#1e3e76", "#171b25", "#824826"]
CELLS = 60


def grid():
    axis = torch.linspace(-1 + 1 / CELLS, 1 - 1 / CELLS, CELLS)
    return torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=2)


def spirals(beliefs, points, labels, step, loss):
    ui.clear(BACK)
    ui.heatmap(20, 20, 360, 360, beliefs, low=0, high=1, colors=SHADES)
    places = [(200 + 180 * x, 200 + 180 * y) for x, y in points.tolist()]
    colors = ["#ffb283" if label else "#a5ccff" for label in labels.tolist()]
    ui.points(places, 3, colors)
    ui.font(13)
    x, y, _ = ui.mouse()
    if 20 <= x < 380 and 20 <= y < 380:
        row, column = (int((side - 20) * CELLS / 360) for side in (y, x))
        ui.rect(20, 356, 104, 24, BACK + "cc")
        ui.text(28, 373, f"{beliefs.tolist()[row][column]:.0%} orange", BRIGHT)
    ui.text(404, 34, f"Loss at step {step}", LABEL)
    ui.font(26)
    ui.text(404, 66, f"{loss:.4f}", BRIGHT)


def stopwatch(times, modes, precisions, current, device):
    typical = {way: median(taken[-25:]) for way, taken in times.items()}
    longest = max(typical.values())
    ui.font(13)
    hardware = "GPU" if device == "cuda" else "CPU"
    ui.text(404, 104, f"Time a step, on this {hardware}", LABEL)
    for block, mode in enumerate(modes):
        top = 132 + 84 * block
        ui.font(14)
        ui.text(404, top, mode, BRIGHT)
        ui.font(12)
        for row, precision in enumerate(precisions):
            way, y = (mode, precision), top + 19 + 18 * row
            color = "#ff8a4c" if way == current else LABEL
            ui.text(404, y, precision, color)
            ui.rect(466, y - 8, 94, 8, GRID)
            if way in typical:
                ui.rect(466, y - 8, 94 * typical[way] / longest, 8, color)
                words = f"{typical[way]:.1f} ms"
                ui.text(620, y, words, color, align="right")
    ui.font(11)
    ui.text(404, 380, "Includes the trip to the server.", LABEL)
