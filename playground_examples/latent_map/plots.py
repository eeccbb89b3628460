"""One square of codes, twice: where digits land, and what is drawn there.

What is drawn stays until it is covered, so `pointed` redraws only its strip.
"""

import torch
import ui

BACK, CARD, LABEL, BRIGHT = "#11141b", "#181c27", "#929bad", "#e6e9ef"
COLORS = [
    "#5ea4ff", "#ff8a4c", "#5fd69b", "#ff6b81", "#b794ff",
    "#c9a27e", "#ff9ee0", "#d5dae3", "#f2d94e", "#4fdbe8",
]  # fmt: skip
INK = {"low": 0, "colors": [CARD, "#4d73b3", "#ffffff"]}
REACH = 3  # the maps show codes from -3 to 3
LEFTS, TOP, SIDE = (20, 340), 40, 280
CELLS = 10

axis = ((torch.arange(CELLS) + 0.5) / CELLS * 2 - 1) * REACH
GRID = torch.cartesian_prod(-axis, axis).flip(1)  # in rows from the top
FLIP = torch.tensor([1.0, -1.0])
CORNER = torch.tensor([LEFTS[0], TOP])


def on_map(codes):
    """Codes beyond the map are shown at its edge."""
    return CORNER + SIDE / 2 * (1 + (FLIP * codes / REACH).clamp(-0.99, 0.99))


def code_at(x, y):
    for left in LEFTS:
        across, down = (x - left) / SIDE, (y - TOP) / SIDE
        if 0 <= across <= 1 and 0 <= down <= 1:
            return (2 * across - 1) * REACH, (1 - 2 * down) * REACH
    return None


def sheet(images):
    """(cells * cells, 784) -> one picture of bytes, which are less to send."""
    rows = images.view(CELLS, CELLS, 28, 28).transpose(1, 2)
    return (255 * rows.reshape(CELLS * 28, CELLS * 28)).byte()


def maps(places, drawn, colors, step):
    ui.clear(BACK)
    ui.font(14)
    ui.text(LEFTS[0], 28, "Where 1,000 unseen digits land", BRIGHT)
    ui.text(LEFTS[1], 28, "What is drawn there", BRIGHT)
    ui.text(620, 28, f"step {step}", LABEL, align="right")
    ui.rect(LEFTS[0], TOP, SIDE, SIDE, CARD)
    ui.points(places, 2, colors)
    ui.heatmap(LEFTS[1], TOP, SIDE, SIDE, drawn, high=255, **INK)


def pointed(digit, code):
    ui.rect(0, 325, 640, 75, BACK)
    ui.font(14)
    for label, color in enumerate(COLORS):
        ui.circle(LEFTS[0] + 14 + 28 * label, 352, 5, color)
        ui.text(LEFTS[0] + 14 + 28 * label, 376, label, color, align="center")
    ui.heatmap(LEFTS[1], 329, 62, 62, digit, high=1, **INK)
    ui.text(416, 354, f"The code ({code[0]:.1f}, {code[1]:.1f})", BRIGHT)
    ui.font(13)
    ui.text(416, 376, "Point at either map.", LABEL)
