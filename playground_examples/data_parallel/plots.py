"""Loss against bytes, with a line for each way of exchanging."""

import math
import textwrap

import ui

BACK, GRID, LABEL, BRIGHT = "#11141b", "#252b38", "#929bad", "#e6e9ef"
COLORS = ["#6aa9ff", "#b79cff", "#ffd166", "#ff8a4c", "#4cd6a5"]
LEFT, RIGHT, TOP, BOTTOM = 56, 480, 48, 350
UNITS = ["B", "kB", "MB", "GB", "TB"]


def size(count):
    power = min(int(math.log10(max(count, 1))) // 3, len(UNITS) - 1)
    return f"{count / 1000**power:.3g} {UNITS[power]}"


def notice(title, reason):
    ui.clear(BACK)
    ui.font(20)
    ui.text(40, 120, title, BRIGHT)
    ui.font(14)
    for index, line in enumerate(textwrap.wrap(reason, 70)):
        ui.text(40, 160 + 24 * index, line, LABEL)


def loss_against_bytes(curves):
    seen = [point for curve in curves.values() for point in curve]
    # Each line of the grid is ten times the one before.
    low = math.floor(math.log10(min(sent for sent, _ in seen)))
    high = math.floor(math.log10(max(sent for sent, _ in seen))) + 1
    worst = 1.2

    def place(sent, loss):
        across = (math.log10(sent) - low) / (high - low)
        up = min(worst, loss) / worst
        return LEFT + (RIGHT - LEFT) * across, BOTTOM - (BOTTOM - TOP) * up

    ui.clear(BACK)
    ui.font(14)
    ui.text(20, 28, "Loss", BRIGHT)
    ui.text(268, 390, "Bytes sent between the replicas", BRIGHT, align="center")
    ui.font(12)
    for power in range(low, high + 1):
        x, _ = place(10**power, 0)
        ui.line(x, TOP, x, BOTTOM, GRID)
        ui.text(x, BOTTOM + 18, size(10**power), LABEL, align="center")
    for loss in (0, 0.4, 0.8, 1.2):
        _, y = place(1, loss)
        ui.line(LEFT, y, RIGHT, y, GRID)
        ui.text(LEFT - 10, y + 4, f"{loss:.1f}", LABEL, align="right")

    for index, (exchange, curve) in enumerate(curves.items()):
        color, y = COLORS[index], TOP + 14 + 62 * index
        ui.font(16)
        ui.text(510, y, exchange, color if curve else LABEL)
        if curve:
            places = [place(*point) for point in curve]
            ui.polyline(places, color, width=2.5)
            ui.points(places[-1:], 4, color)
            sent, loss = curve[-1]
            ui.font(12)
            ui.text(510, y + 19, f"{size(sent)}, loss {loss:.3f}", LABEL)
