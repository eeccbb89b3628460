"""The pictures to learn from, the pad, and a row of test pictures."""

import ui

BACK, CARD, LABEL, BRIGHT = "#11141b", "#1d2230", "#929bad", "#e6e9ef"
ORANGE, GREEN, RED = "#ff8a4c", "#5fd69b", "#ff7b7b"
LEFT, TOP, SIDE = 322, 44, 300


def on_pad(x, y):
    """The nearest place on the pad, from -1 to 1."""
    place = 2 * (x - LEFT) / SIDE - 1, 2 * (y - TOP) / SIDE - 1
    return tuple(min(max(each, -1), 1) for each in place)


def lessons(shown, kinds):
    ui.font(14)
    ui.text(20, 30, f"All that it learns from: {len(shown)} pictures", BRIGHT)
    ui.font(13)
    for row, name in enumerate(kinds):
        y = TOP + 48 * row
        ui.text(20, y + 27, name, LABEL)
        pictures = [picture for picture, kind in shown if kind == row]
        for column in range(5):
            ui.rect(70 + 48 * column, y, 44, 44, CARD)
        pitch = min(48, 192 / max(len(pictures) - 1, 1))
        for column, picture in enumerate(pictures):
            ui.image(70 + pitch * column, y, 44, 44, picture, smooth=True)


def pad(strokes, chances, kinds):
    """Says whether Clear was pressed."""
    ui.font(14)
    ui.text(LEFT, 30, "Your doodle", BRIGHT)
    ui.rect(LEFT, TOP, SIDE, SIDE, CARD)
    if not strokes:
        ui.text(LEFT + SIDE / 2, 199, "Draw here", LABEL, align="center")
    for stroke in strokes:
        points = [
            (LEFT + SIDE * (x + 1) / 2, TOP + SIDE * (y + 1) / 2)
            for x, y in stroke
        ]
        ui.circle(*points[0], 4, BRIGHT)
        ui.polyline(points, BRIGHT, 8)
    ui.font(12)
    for at, name in enumerate(kinds):
        x, chance = LEFT + 76 * at, chances[at] if chances else 0
        color = ORANGE if chances and chance == max(chances) else LABEL
        ui.text(x, 388, f"{name} {chance:.0%}" if chances else name, color)
        ui.rect(x, 356, 72, 16, CARD)
        ui.rect(x, 356, 72 * chance, 16, color)
    return ui.button(LEFT + SIDE - 64, 11, 64, 27, "Clear")


def exam(samples, guesses, accuracies, count, kinds):
    ui.font(14)
    ui.text(20, 266, f"On {count} doodles that it never trains on", BRIGHT)
    ui.font(13)
    rows = ("pretrained", ORANGE), ("random weights", LABEL)
    for row, (name, color) in enumerate(rows):
        y, accuracy = 276 + 22 * row, accuracies[row]
        ui.text(20, y + 13, name, color)
        ui.rect(136, y, 132, 16, CARD)
        ui.rect(136, y, 132 * accuracy, 16, color)
        ui.text(306, y + 13, f"{accuracy:.0%}", color, align="right")
    ui.font(12)
    for index, guess in enumerate(guesses.tolist()[0][: len(samples)]):
        x, is_right = 20 + 48 * index, guess == index % len(kinds)
        ui.image(x, 326, 46, 46, samples[index], smooth=True)
        color = GREEN if is_right else RED
        ui.text(x + 23, 388, kinds[guess], color, align="center")
