"""The curves, and the list of members."""

import torch
import ui

LEFT, RIGHT, MIDDLE, BOTTOM = 24, 616, 172, 304
ACROSS, UP = (RIGHT - LEFT) / 6, 104  # pixels for one unit
GRID, LABEL, BRIGHT = "#252b38", "#929bad", "#e6e9ef"
COLORS = ["#82b8ff", "#ff8a4c", "#5fd3a0", "#d59bff"]
ROOM = 12  # for members in the list

xs = [-3 + step / 20 for step in range(121)]
grid = torch.tensor(xs).unsqueeze(1)  # (121, 1)


def place(x, y):
    return LEFT + (x + 3) * ACROSS, MIDDLE - y * UP


def value_at(across, down):
    return (across - LEFT) / ACROSS - 3, (MIDDLE - down) / UP


@torch.no_grad()
def curve(model, color, width):
    ui.polyline(torch.cat(place(grid, model(grid)), dim=1), color, width)


def curves(model, learners, rounds):
    ui.font(14)
    ui.text(LEFT, 30, "Each member's curve, and their average in white", BRIGHT)
    ui.text(RIGHT, 30, f"round {rounds}", LABEL, align="right")
    for level in (-1, 0, 1):
        ui.line(*place(-3, level), *place(3, level), GRID)
    for learner, color in zip(learners, COLORS, strict=False):
        ui.points([place(x, y) for x, y in learner.points], 3, color)
        curve(learner.model, color, 1.5)
    curve(model, BRIGHT, 3)


def roster(members, learners):
    ours = {each.name: index for index, each in enumerate(learners)}
    here = [
        each for each in members if each[1] in ("waiting", "training", "sent")
    ]
    ui.font(13)
    ui.text(LEFT, BOTTOM + 16, f"Members present: {len(here)}", BRIGHT)
    for index, (name, state) in enumerate(here[:ROOM]):
        x, y = LEFT + index % 4 * 150, BOTTOM + 40 + index // 4 * 20
        color = COLORS[ours[name]] if name in ours else LABEL
        if state == "waiting" and name in ours:
            state = f"{learners[ours[name]].samples} points"
        ui.circle(x + 4, y - 4, 4, color)
        ui.text(x + 14, y, f"{name[:10]}: {state}", LABEL)
