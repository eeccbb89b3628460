"""The carts above; below, the last round of practice and the policy."""

import math

import torch
import ui
from world import MAX_ANGLE, MAX_PLACE

BACK, CARD, GRID_LINE = "#11141b", "#181c27", "#343c4f"
LABEL, BRIGHT = "#929bad", "#e6e9ef"
BLUE, ORANGE, GREEN = "#82b8ff", "#ff8a4c", "#5fd69b"
RAIL, MAX_SPIN = 190, 3

# States with the cart at rest in the middle: (spins, angles, 4).
axis = torch.linspace(-1, 1, 32)
angles, spins = torch.meshgrid(
    MAX_ANGLE * axis, -MAX_SPIN * axis, indexing="xy"
)
GRID = torch.stack([0 * angles, 0 * spins, angles, spins], dim=2)


def track_x(place):
    return 320 + 270 * place / MAX_PLACE


def carts(states):
    ui.clear(BACK)
    ui.polyline(
        [(20, RAIL - 14), (20, RAIL), (620, RAIL), (620, RAIL - 14)],
        GRID_LINE,
        3,
    )
    for state in states[1:]:
        cart(state, BLUE + "1c", ORANGE + "30", "transparent")
    cart(states[0], BLUE, ORANGE, BRIGHT)


def cart(state, body, pole, metal):
    x, angle, y = track_x(state[0]), state[2], RAIL - 30
    tip = x + 130 * math.sin(angle), y - 130 * math.cos(angle)
    ui.polyline([(x - 20, y + 9), (x + 20, y + 9)], body, 20)
    ui.polyline([(x, y), tip], pole, 7)
    ui.points([(x - 17, RAIL - 7), (x + 17, RAIL - 7)], 6, metal)
    ui.circle(x, y, 3, metal)


def practice(lasted, horizon, update):
    ui.font(14)
    ui.text(20, 228, "How long each practice cart lasted", BRIGHT)
    ui.text(420, 228, f"update {update}", LABEL, align="right")
    ui.rect(20, 240, 400, 140, CARD)
    for index, ticks in enumerate(lasted):
        pitch, color = 400 / len(lasted), GREEN if ticks == horizon else BLUE
        height = 140 * ticks / horizon
        ui.rect(20 + pitch * index, 380, pitch - 1, -height, color + "a0")


def policy(choices, state):
    ui.text(444, 228, "Push", BRIGHT)
    ui.text(486, 228, "left", BLUE)
    ui.text(518, 228, "right", ORANGE)
    ui.rect(444, 240, 176, 140, CARD)
    if choices is not None:
        shades = ["#2c548f", CARD, "#9c5229"]
        ui.heatmap(444, 240, 176, 140, choices, low=0, high=1, colors=shades)
    spin = max(-1, min(1, state[3] / MAX_SPIN))
    ui.circle(532 + 88 * state[2] / MAX_ANGLE, 310 - 70 * spin, 4, BRIGHT)
    ui.font(12)
    ui.text(450, 256, "↑ spin", BRIGHT)
    ui.text(614, 373, "angle →", BRIGHT, align="right")
