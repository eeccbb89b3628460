"""The cloud on the left. On the right, noise going in and coming out."""

import torch
import ui

BACK, CARD, LABEL, BRIGHT = "#11141b", "#181c27", "#929bad", "#e6e9ef"
BLUE, ORANGE = "#82b8ff", "#ff8a4c"
SCALE = torch.tensor([75.0, -75.0])
SMALL, FEW = 70, 300  # a small picture's side, and its points


def on_canvas(points):
    """What lies beyond the large square is shown at its edge."""
    return 200 + (SCALE * points).clamp(-178, 178)


def shrink(places, column, row):
    left, top = corner(column, row)
    part = SMALL / 360
    return [(left + (x - 20) * part, top + (y - 20) * part) for x, y in places]


def corner(column, row):
    return 440 + 110 * column, 62 + (SMALL + 6) * row


class View:
    def __init__(self, data, signal, spread):
        self.levels = len(signal) - 1
        self.marks = [round(self.levels * part) for part in (1, 0.35, 0.15, 0)]
        few, noise = data[:FEW], torch.randn(FEW, 2)
        self.small = {}
        for row, t in enumerate(self.marks):
            places = on_canvas(signal[t] * few + spread[t] * noise).tolist()
            self.small[0, row] = torch.tensor(shrink(places, 0, row))
        self.share = None

    def draw(self, places, level, step):
        ui.clear(BACK)
        ui.rect(20, 20, 360, 360, CARD)
        ui.points(places, 2, ORANGE + "d0")
        ui.rect(20, 377, 360 * (1 - level / self.levels), 3, ORANGE)
        if level in self.marks:
            row = self.marks.index(level)
            few = places.tolist()[:FEW]
            self.small[1, row] = torch.tensor(shrink(few, 1, row))
        ui.font(13)
        headings = [
            ("Data with", "noise added", BLUE),
            ("Noise", "taken away", ORANGE),
        ]
        for column, (*lines, color) in enumerate(headings):
            for y, line in zip((32, 50), lines, strict=True):
                ui.text(
                    corner(column, 0)[0] + 35, y, line, color, align="center"
                )
            for row in range(len(self.marks)):
                ui.rect(*corner(column, row), SMALL, SMALL, CARD)
                if (column, row) in self.small:
                    ui.points(self.small[column, row], 0.8, color)
        for row, t in enumerate(self.marks):
            ui.text(
                430, corner(0, row)[1] + 40, f"t = {t}", LABEL, align="right"
            )
        ui.text(396, 380, f"step {step}", LABEL)
        if self.share is not None:
            words = f"{self.share:.0%} on the shape"
            ui.text(620, 380, words, BRIGHT, align="right")
