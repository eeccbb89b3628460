"""Balance a pole

Nobody shows this cart what to do. It pushes at random, and does more of what
kept the pole up. Click beside the pole to give it a shove.

This is the policy gradient, REINFORCE. 128 carts practise at once on the
server, unseen. The carts on the canvas only show what has been learned so far.
"""

import plots
import torch
import ui
import world
from torch import nn

updates = 80
carts = 128
horizon = 200  # ticks in one round of practice, 50 to a second
ticks_per_frame = 20
discount = 0.98
learning_rate = 0.008

torch.manual_seed(0)
policy = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 1))
optimizer = torch.optim.Adam(policy.parameters(), lr=learning_rate)


def lean(state):
    """The logit of pushing right, not left. (..., 4) -> (...)"""
    return policy(state / world.TYPICAL).squeeze(-1)


def choose(state):
    return torch.bernoulli(lean(state).sigmoid())


# One round's records. They are written in place, so a prepared step keeps them.
state = world.start(carts)  # (carts, 4)
upright = torch.ones(carts)
now = torch.zeros(1, dtype=torch.long)
states = torch.zeros(horizon, carts, 4)
actions, rewards = torch.zeros(horizon, carts), torch.zeros(horizon, carts)

# worth[t, u] is what a reward at tick u counts for at tick t.
ticks = torch.arange(horizon)
worth = (discount ** (ticks - ticks[:, None]).abs()).triu()


@torch.compile
@torch.no_grad()
def practise():
    """One tick. A cart earns 1 for each, until its pole falls."""
    action = choose(state)
    states[now], actions[now], rewards[now] = state, action, upright
    state.copy_(world.tick(state, action))
    upright.mul_(world.is_up(state))
    state.mul_(upright[:, None])  # a fallen cart lies still
    return now.add_(1)


@torch.compile
def learn():
    """Make an action likelier if more reward followed it than is usual."""
    returns = worth @ rewards  # (horizon, carts)
    playing = rewards.sum(1, keepdim=True).clamp(min=1)
    advantage = returns - returns.sum(1, keepdim=True) / playing
    surprise = nn.functional.binary_cross_entropy_with_logits(
        lean(states), actions, reduction="none"
    )  # minus the log of each action's chance
    loss = (surprise * advantage * rewards).sum() / rewards.sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

    state.copy_(world.start(carts))
    upright.fill_(1)
    now.zero_()
    return rewards.sum(0), lean(plots.GRID).sigmoid().detach()


shown = world.start(8)
shove = torch.zeros(4)


@torch.compile
@torch.no_grad()
def perform():
    moved = world.tick(shown + shove, choose(shown))
    up = world.is_up(moved)[:, None]
    shove.zero_()
    return shown.copy_(torch.where(up, moved, world.start(len(shown))))


practising, performing = practise.prepare(), perform.prepare()
scores = []  # how long the poles stayed up on average, in each round
lasted, choices = [], None
tick = 0
waiting = False


def update():
    global tick, waiting
    learning = ui.checkbox("Train", True) and len(scores) < updates
    if waiting:
        return
    waiting = True
    performing.step(on_shown)
    if learning:
        count = min(ticks_per_frame, horizon - tick)
        practising.run(count)
        tick = (tick + count) % horizon
        if tick == 0:
            learn().submit(on_learned)


def on_learned(result):
    global lasted, choices
    lasted, choices = sorted(result[0].tolist()), result[1]
    scores.append(sum(lasted) / carts)
    ui.log("ticks upright", scores[-1], len(scores))
    if len(scores) == 1 or len(scores) % 10 == 0:
        print(f"update {len(scores):3d}   upright for {scores[-1]:.0f} ticks")


def on_shown(result):
    global waiting, seen
    waiting, seen = False, result.tolist()
    plots.carts(seen)
    plots.practice(lasted, horizon, len(scores))
    plots.policy(choices, seen[0])


def on_click(x, y):
    shove[3] = 1.0 if x < plots.track_x(seen[0][0]) else -1.0


seen = shown.tolist()
ui.canvas(640, 400)
