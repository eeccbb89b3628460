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


def small(places, column, row, color):
    left, top = 440 + 100 * column, 62 + (SMALL + 6) * row
    part = SMALL / 360
    dots = [(left + (x - 20) * part, top + (y - 20) * part) for x, y in places]
    ui.rect(left - 1, top - 1, SMALL + 2, SMALL + 2, CARD)
    ui.points(dots, 0.8, color)


class View:
    """What is drawn stays, so a small picture is drawn only when it changes."""

    def __init__(self, data, signal, spread):
        self.levels = len(signal) - 1
        self.marks = [round(self.levels * part) for part in (1, 0.35, 0.15, 0)]
        self.share = None
        few, noise = data[:FEW], torch.randn(FEW, 2)
        self.noisy = [
            on_canvas(signal[t] * few + spread[t] * noise).tolist()
            for t in self.marks
        ]

    def begin(self):
        ui.clear(BACK)
        ui.font(13)
        ui.text(475, 32, "Data with", BLUE, align="center")
        ui.text(475, 50, "noise added", BLUE, align="center")
        ui.text(575, 32, "Noise", ORANGE, align="center")
        ui.text(575, 50, "taken away", ORANGE, align="center")
        for row, t in enumerate(self.marks):
            small(self.noisy[row], 0, row, BLUE)
            small([], 1, row, ORANGE)
            y = 102 + (SMALL + 6) * row
            ui.text(432, y, f"t = {t}", LABEL, align="right")

    def draw(self, places, level, step):
        if level == self.levels:
            self.begin()
        ui.rect(18, 18, 364, 364, BACK)
        ui.rect(20, 20, 360, 360, CARD)
        ui.rect(20, 377, 360 * (1 - max(level, 0) / self.levels), 3, LABEL)
        ui.points(places, 2, ORANGE)
        if level in self.marks:
            small(places.tolist()[:FEW], 1, self.marks.index(level), ORANGE)
        ui.rect(390, 365, 250, 22, BACK)
        ui.text(396, 380, f"step {step}", LABEL)
        if self.share is not None:
            words = f"{self.share:.0%} on the shape"
            ui.text(620, 380, words, BRIGHT, align="right")
