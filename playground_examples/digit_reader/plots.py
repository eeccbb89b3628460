"""The pad, what the network makes of it, and a row of test digits."""

import ui

BACK, PAD, GRID = "#11141b", "#1d2230", "#252b38"
LABEL, BRIGHT = "#929bad", "#e6e9ef"
ORANGE, GREEN, RED = "#ff8a4c", "#5fd69b", "#ff7b7b"
LEFT, TOP, SIDE = 20, 44, 240
GLOW = [PAD, "#3a68b0", "#82b8ff", "#ffffff"]
INK = {"low": 0, "high": 1, "colors": [PAD, BRIGHT], "smooth": False}


def on_pad(x, y):
    """The nearest place that is on the pad."""
    return min(max(x, LEFT), LEFT + SIDE), min(max(y, TOP), TOP + SIDE)


def pad(strokes):
    ui.clear(BACK)
    ui.rect(LEFT, TOP, SIDE, SIDE, PAD)
    ui.font(14)
    ui.text(LEFT, 30, "Your digit", BRIGHT)
    if not strokes:
        ui.font(16)
        ui.text(LEFT + SIDE / 2, 170, "Draw here", LABEL, align="center")
    for stroke in strokes:
        ui.circle(*stroke[0], 6, BRIGHT)
        ui.polyline(stroke, BRIGHT, 12)


def clear_button():
    return ui.button(LEFT + SIDE - 64, 11, 64, 27, "Clear")


def reading(image, features, chances):
    ui.font(14)
    ui.text(284, 30, "Input", BRIGHT)
    ui.heatmap(284, TOP, 84, 84, image, **INK)
    ui.text(284, 152, "First layer", BRIGHT)
    for index, feature in enumerate(features):
        x, y = 284 + 31 * (index % 4), 163 + 31 * (index // 4)
        ui.heatmap(x, y, 28, 28, feature, low=0, high=0.7, colors=GLOW)

    chances = chances.tolist()
    best = chances.index(max(chances))
    ui.text(436, 30, "Answer", BRIGHT)
    ui.font(13)
    for digit, chance in enumerate(chances):
        y, color = TOP + 24.6 * digit, ORANGE if digit == best else LABEL
        ui.text(436, y + 14, digit, color)
        ui.rect(452, y, 126, 18, PAD)
        ui.rect(452, y, 126 * chance, 18, color)
        ui.text(620, y + 14, f"{chance:.0%}", color, align="right")
    ui.font(56)
    ui.text(398, 106, best, ORANGE, align="center")


def exam(accuracy, guesses, samples, step, steps):
    ui.font(14)
    words = f"{accuracy.item():.1%} right on 500 digits it never trains on"
    ui.text(LEFT, 316, words, BRIGHT)
    ui.text(620, 316, f"step {step} of {steps}", LABEL, align="right")
    for index, guess in enumerate(guesses.tolist()[: len(samples)]):
        x, color = LEFT + 30.1 * index, GREEN if guess == index % 10 else RED
        ui.heatmap(x, 330, 28, 28, samples[index], **INK)
        ui.text(x + 14, 378, guess, color, align="center")
