"""The pad, what the network makes of it, and a row of test digits."""

import ui

BACK, PAD, GRID = "#11141b", "#1d2230", "#252b38"
LABEL, BRIGHT = "#929bad", "#e6e9ef"
ORANGE, GREEN, RED = "#ff8a4c", "#5fd69b", "#ff7b7b"
LEFT, TOP, SIDE = 20, 44, 344  # large enough for a finger on a phone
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
        ui.text(LEFT + SIDE / 2, 220, "Draw here", LABEL, align="center")
    for stroke in strokes:
        ui.circle(*stroke[0], 8, BRIGHT)
        ui.polyline(stroke, BRIGHT, 16)


def clear_button():
    return ui.button(LEFT + SIDE - 64, 11, 64, 27, "Clear")


def reading(image, features, chances):
    ui.font(14)
    ui.text(380, 30, "Input", BRIGHT)
    ui.heatmap(380, TOP, 70, 70, image, **INK)
    ui.text(380, 136, "First layer", BRIGHT)
    for index, feature in enumerate(features):
        x, y = 380 + 26 * (index % 4), 145 + 26 * (index // 4)
        ui.heatmap(x, y, 24, 24, feature, low=0, high=0.7, colors=GLOW)

    chances = chances.tolist()
    best = chances.index(max(chances))
    ui.text(498, 30, "Answer", BRIGHT)
    ui.font(13)
    for digit, chance in enumerate(chances):
        y, color = TOP + 20.8 * digit, ORANGE if digit == best else LABEL
        ui.text(498, y + 13, digit, color)
        ui.rect(512, y, 74, 16, PAD)
        ui.rect(512, y, 74 * chance, 16, color)
        ui.text(626, y + 13, f"{chance:.0%}", color, align="right")
    ui.font(52)
    ui.text(473, 98, best, ORANGE, align="center")


def exam(accuracy, guesses, samples, step, steps):
    ui.font(14)
    words = f"{accuracy.item():.1%} right on 500 unseen digits"
    ui.text(380, 272, words, BRIGHT)
    ui.text(380, 388, f"step {step} of {steps}", LABEL)
    for index, guess in enumerate(guesses.tolist()[: len(samples)]):
        x, y = 380 + 24.8 * (index % 10), 282 + 44 * (index // 10)
        color = GREEN if guess == index % 10 else RED
        ui.heatmap(x, y, 23, 23, samples[index], **INK)
        ui.text(x + 11.5, y + 38, guess, color, align="center")
