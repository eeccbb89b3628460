"""The picture and each network's copy, over a bar of each one's time."""

import ui
from picture import SIDE

BACK, CARD, LABEL, BRIGHT = "#11141b", "#181c27", "#929bad", "#e6e9ef"
COLORS = ["#82b8ff", "#c6a6ff", "#ff8a4c", "#5fd69b"]


def as_image(colors):
    return colors.T.reshape(3, SIDE, SIDE).contiguous()


class Board:
    def __init__(self, colors, phases, device):
        self.target, self.phases = as_image(colors), phases
        self.hardware = "GPU" if device == "cuda" else "CPU"
        self.runs = {}
        ui.canvas(640, 400)

    def show(self, name, painted, *numbers):
        self.runs[name] = as_image(painted), *numbers
        ui.clear(BACK)
        ui.font(14)
        ui.text(20, 30, "The picture", BRIGHT)
        ui.image(20, 42, 188, 188, self.target, smooth=True)
        ui.rect(432, 42, 188, 188, CARD)
        ui.text(20, 290, f"One step on this {self.hardware}", BRIGHT)
        ui.font(13)
        for index, phase in enumerate(self.phases):
            x = (250, 346, 418, 528)[index]
            ui.circle(x, 286, 5, COLORS[index])
            ui.text(x + 10, 290, phase, LABEL)
        longest = max(sum(run[-1]) for run in self.runs.values())
        for index, (name, run) in enumerate(self.runs.items()):
            self.draw_run(index, name, *run, 440 / longest)

    def draw_run(self, index, name, image, step, loss, times, scale):
        left, y = 226 + 206 * index, 310 + 38 * index
        ui.font(14)
        ui.text(left, 30, name, BRIGHT)
        ui.image(left, 42, 188, 188, image, smooth=True)
        ui.font(13)
        ui.text(left + 188, 30, f"{step} steps", LABEL, align="right")
        ui.text(left, 250, f"test loss {loss:.4f}", LABEL)
        ui.text(20, y + 18, name, LABEL)
        x = 90
        for milliseconds, color in zip(times, COLORS, strict=True):
            ui.rect(x, y, milliseconds * scale, 26, color)
            x += milliseconds * scale
        ui.text(x + 10, y + 18, f"{sum(times):.1f} ms", BRIGHT)
