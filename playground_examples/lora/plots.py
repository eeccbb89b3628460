"""Answers before and after, the loss, and a corner of one adapter."""

import ui

BACK, CARD, LABEL, BRIGHT = "#11141b", "#1d2230", "#929bad", "#e6e9ef"
ORANGE, GREEN, RED = "#ff8a4c", "#5fd69b", "#ff7b7b"
SIGNED = ["#82b8ff", "#3a68b0", CARD, "#b05e34", "#ffb48a"]
ROWS = 6


def printable(text):
    return text.replace("\n", "¶").strip()[:22]


def answers(tests, before, now, right):
    ui.font(14)
    ui.text(28, 30, "Dates that it never trains on", BRIGHT)
    ui.text(240, 30, "Before", BRIGHT)
    ui.text(440, 30, "Now", BRIGHT)
    score = f"{right} of {len(tests)} right"
    ui.text(620, 30, score, ORANGE, align="right")
    ui.font(13)
    for row, (question, answer) in enumerate(tests[:ROWS]):
        y = 42 + 27 * row
        ui.rect(20, y, 600, 25, CARD)
        ui.text(28, y + 17, question.strip(), BRIGHT, mono=True)
        ui.text(240, y + 17, printable(before[row]), LABEL, mono=True)
        color = GREEN if now[row] == answer else RED
        ui.text(440, y + 17, printable(now[row]), color, mono=True)


def curve(losses, steps):
    ui.font(14)
    ui.text(20, 230, f"Loss {losses[-1]:.3f}" if losses else "Loss", BRIGHT)
    ui.text(320, 230, f"step {len(losses)} of {steps}", LABEL, align="right")
    ui.rect(20, 242, 300, 140, CARD)
    top = max(losses, default=1)
    points = [
        (26 + 288 * step / steps, 376 - 128 * loss / top)
        for step, loss in enumerate(losses)
    ]
    if points:
        ui.polyline(points, ORANGE, 2)
        ui.circle(*points[-1], 3.5, ORANGE)


def adapter(b, a, change, trained, total):
    ui.font(14)
    ui.text(344, 230, f"It trains {trained / total:.2%} of the weights", BRIGHT)
    style = {"colors": SIGNED, "smooth": False}
    ui.heatmap(344, 250, 34, 102, b, low=-0.05, high=0.05, **style)
    ui.heatmap(397, 284, 102, 34, a, low=-0.08, high=0.08, **style)
    ui.heatmap(518, 250, 102, 102, change, low=-0.006, high=0.006, **style)
    for x, sign in (387.5, "×"), (508.5, "="):
        ui.text(x, 306, sign, LABEL, align="center")
    ui.font(13)
    for x, words in (361, "B"), (448, "A"), (569, "what is added"):
        ui.text(x, 374, words, LABEL, align="center")
