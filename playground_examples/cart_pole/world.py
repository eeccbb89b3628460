"""A pole hinged on a cart, as in Barto, Sutton and Anderson (1983).

A state is (place, speed, angle, spin), in metres, radians and seconds.
"""

import torch

GRAVITY, FORCE, SECONDS = 9.8, 10.0, 0.02
CART_MASS, POLE_MASS, HALF_POLE = 1.0, 0.1, 0.5
MAX_PLACE, MAX_ANGLE = 2.4, 0.5
TYPICAL = torch.tensor([1.5, 1.5, 0.2, 1.5])  # the size of each number


def start(count):
    return TYPICAL * (torch.rand(count, 4) - 0.5) * 0.8


def tick(state, action):
    """The next states, (N, 4). An action is 1 to push right, 0 for left."""
    _, speed, angle, spin = state.unbind(1)
    sin, cos = angle.sin(), angle.cos()
    share = POLE_MASS / (CART_MASS + POLE_MASS)
    push = (2 * action - 1) * (FORCE / (CART_MASS + POLE_MASS))
    push = push + share * HALF_POLE * spin**2 * sin
    turn = (GRAVITY * sin - cos * push) / (HALF_POLE * (4 / 3 - share * cos**2))
    hurry = push - share * HALF_POLE * turn * cos
    return state + SECONDS * torch.stack([speed, hurry, spin, turn], dim=1)


def is_up(state):
    return (state[:, 0].abs() < MAX_PLACE) & (state[:, 2].abs() < MAX_ANGLE)
