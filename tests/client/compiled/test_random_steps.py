"""Random steps, with random changes between their submissions: prepared here, and plain on native PyTorch."""

import random

import pytest

from support.scenarios import assert_as_native

WORLD = """
import collections, copy, functools, itertools, math, random, types
import numpy as np, torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(SEED)
random.seed(SEED)
rng = np.random.default_rng(SEED)

class Net(nn.Module):
    gain = 1.0
    def __init__(self):
        super().__init__()
        self.first, self.norm = nn.Linear(3, 4, bias=False), nn.BatchNorm1d(4)
        self.drop, self.act, self.last = nn.Dropout(0.2), nn.Tanh(), nn.Linear(4, 1)
        self.slope = 1.0
    def forward(self, x):
        return self.gain * self.last(self.drop(self.act(self.slope * self.norm(self.first(x)))))

class Slotted:
    __slots__ = ("shift",)

def closure():
    factor = 1.0
    def scale(t, extra=0.0):
        return t * factor + extra
    def change(value):
        nonlocal factor
        factor = value
    return scale, change

model, teacher = Net(), nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.03, momentum=0.5)
scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
x, y, offset, average = torch.randn(6, 3), torch.randn(6, 1), torch.zeros(1), torch.zeros(1, 4)
beta, rounds, use_l1, mode, calls, last, log = 0.1, 1, False, "sin", 0, None, []
options, terms, allowed = {"weight": 0.1, "unused": 0}, [0.1], {"a"}
settings, slotted = types.SimpleNamespace(power=2, nested={"margin": 0.0}), Slotted()
slotted.shift = 0.0
table, stream, recent = np.ones(3, np.float32), itertools.count(), collections.deque(maxlen=2)
shared = torch.from_numpy(table)
scale, change_factor = closure()
criterion, hooks, warm = F.mse_loss, [], False
"""

# Lines that read what lies outside the step, and change only tensors.
READING = [
    "loss = loss + beta * model.last.weight.square().sum()",
    "loss = loss * min(1.0, 4 * beta) / (1 + beta) ** 2",
    "loss = loss * math.exp(-beta)",
    "if beta > 0.2: loss = loss + out.abs().mean()",
    "for _ in range(rounds): loss = loss + 0.1 * out.cos().mean()",
    "loss = loss / rounds + out[:rounds].sum() * 0.1",
    "if use_l1: loss = loss + 0.05 * sum(p.abs().sum() for p in model.last.parameters())",
    "loss = loss + 0.1 * getattr(torch, mode)(out).mean()",
    "loss = loss + options['weight'] * out.mean() + options.get('late', 0.0)",
    "loss = loss + sum(term * out.mean() ** 2 for term in terms)",
    "loss = loss * (1.5 if 'b' in allowed else 1.0)",
    "loss = loss + 0.1 * (out - settings.nested['margin']).abs().pow(settings.power).mean()",
    "loss = loss + (out.mean() - slotted.shift) ** 2",
    "loss = scale(loss)",
    "loss = loss + (out.mean() - offset).square().sum()",
    "loss = loss + (x @ torch.tensor(table)).mean() * out.mean()",
    "loss = loss + (x @ torch.from_numpy(table)).mean() * out.mean()",
    "loss = loss + shared[1:].sum() * out.mean() * 0.1",
    "loss = loss * float(table.mean())",
    "loss = loss + 0.1 * F.mse_loss(out, teacher(x).detach())",
    "loss = loss + getattr(model, 'bonus', 0.0) * out.mean()",
    "loss = loss + vars(settings)['power'] * 0.01 * out.mean()",
    "loss = loss * (1 + optimizer.param_groups[0]['lr'])",
    "loss = loss + weight * out.mean()",
    "average.lerp_(model.last.weight.detach(), beta); loss = loss + average.sum()",
    "was = model.training; model.eval(); loss = loss + model(x).mean() * 0.1; model.train(was)",
    "if model.last.bias.grad is None: loss = loss * 2",
]
# Lines that a replay could not repeat, at least the first time.
ADVANCING = [
    "calls += 1; loss = loss * min(1.0, calls / 5)",
    "options['weight'] *= 0.9",
    "model.slope *= 0.95",
    "log.append(1); loss = loss + 0.01 * len(log)",
    "recent.append(out.detach().mean()); loss = loss + sum(recent) * 0.1",
    "loss = loss * (1 + next(stream) % 2)",
    "loss = loss * random.uniform(0.5, 1.5)",
    "loss = loss * float(rng.uniform(0.5, 1.5))",
    "table[0] += 0.125",
    "shared.mul_(0.9); loss = loss * float(table[0])",
    "loss = loss * (1.0 if warm else 0.5); warm = True",
    "model.train()",
    "loss = loss + (0 if last is None else last); last = out.detach().mean()",
    "if loss.item() > 1: loss = loss / 2",
    "optimizer.param_groups[0]['lr'] *= 0.9",
    "change_factor(0.5)",
    "Net.gain *= 0.99",
]
UPDATES = [
    "optimizer.zero_grad(); loss.backward(); optimizer.step()",
    "loss.backward(); optimizer.step(); optimizer.zero_grad()",
    "model.zero_grad(set_to_none=False); loss.backward(); optimizer.step()",
    "optimizer.zero_grad(); loss.backward(); nn.utils.clip_grad_norm_(model.parameters(), 0.5); optimizer.step()",
    "optimizer.step(); optimizer.zero_grad(); loss = criterion(model(x), y); loss.backward()",
    "(loss / 4).backward()",
    "pass",
]
CHANGES = [
    *["beta = {number}"] * 3,
    "beta = np.float64({number})",
    "beta = 0",
    "rounds = {count}",
    "use_l1 = not use_l1",
    "mode = 'cos' if mode == 'sin' else 'sin'",
    "options['weight'] = {number}",
    "options['unused'] += 1",
    "options['late'] = {number}",
    "options = dict(options)",
    "terms.append({number})",
    "terms[0] = {number}",
    "allowed ^= {{'b'}}",
    "settings = copy.deepcopy(settings)",
    "settings = types.SimpleNamespace(power={count}, nested={{'margin': {number}}})",
    "settings.nested['margin'] = {number}",
    "slotted.shift = {number}",
    "change_factor(1 + {number})",
    "scale, change_factor = closure()",
    "scale.__defaults__ = ({number},)",
    "offset = torch.full((1,), {number})",
    "offset = torch.full((2,), {number})",
    "offset += {number}",
    "average = torch.zeros(1, 4)",
    "table[1] = {number}",
    "table = table * 0.5",
    "teacher = nn.Linear(3, 1)",
    "teacher.load_state_dict(nn.Linear(3, 1).state_dict(), assign=True)",
    "model.bonus = {number}",
    "model.slope = 1 + {number}",
    "Net.gain = 1 + {number}",
    *["model.train(not model.training)"] * 2,
    "model.drop.p = {number}",
    "model.norm.momentum = None if model.norm.momentum else 0.3",
    "model.act = nn.Softsign()",
    "model.act.forward = torch.sin",
    "model.first.requires_grad_(not model.first.weight.requires_grad)",
    "model.last.weight.data = model.last.weight.data * 0.5",
    "hooks.append(model.act.register_forward_hook(lambda module, given, out: out * (1 + beta)))",
    "hooks.append(model.last.weight.register_hook(lambda gradient: gradient * 0.5))",
    "hooks and hooks.pop().remove()",
    "criterion = functools.partial(F.smooth_l1_loss, beta=1 + {number})",
    "optimizer = torch.optim.Adam(model.parameters(), 0.01, eps=1e-3)",
    "optimizer = torch.optim.SGD(model.last.parameters(), 0.02)",
    "optimizer.param_groups[0]['lr'] = {number} / 10",
    "optimizer.step(); optimizer.zero_grad()",
    "model.zero_grad()",
    "step(x, y, 0.1)",
    "x = torch.randn(3, 6).T",
]
SUBMISSIONS = [
    *["say(go.step(None, x, y, 0.1))"] * 3,
    "say(go.step(None, x, y, {number}))",
    "say(go.run({count}))",
    "say(*go.steps(None, [(x, y, 0.1), (x.flip(0), y, 0.1)]))",
    "go.run(1 + {count}, lambda losses: say(*losses), scheduler)",
]


def scenario(seed):
    pick = random.Random(seed)

    def filled(line):
        return line.format(number=round(pick.uniform(0.05, 0.45), 2), count=pick.randint(1, 3))

    body = pick.sample(READING, 5) + pick.sample(ADVANCING, seed % 3 == 0)
    pick.shuffle(body)
    body = ["global calls, last, warm", "out = model(x)", "loss = criterion(out, y)", *body]
    lines = [
        "def step(x, y, weight):",
        *(f"    {line}" for line in (*body, pick.choice(UPDATES), "return loss")),
    ]
    lines.append("go = prepare(step, x, y, 0.1)")
    # Changes to what this step names are the likelier.
    step = " ".join([*body, "model optimizer"])
    weights = [
        5 if change.split()[0].split(".")[0].split("[")[0].split("(")[0] in step else 1 for change in CHANGES
    ]
    for _ in range(10):
        lines += map(filled, pick.choices(CHANGES, weights, k=pick.randint(0, 2)))
        lines.append(filled(pick.choice(SUBMISSIONS)))
    lines += [
        "say(*model.state_dict().values(), average, table, torch.rand(1), random.random(), rng.random())",
        "say(*(-1 if p.grad is None else p.grad for p in model.parameters()), len(optimizer.state_dict()['state']))",
        "say(calls, len(log), next(stream), options['weight'], optimizer.param_groups[0]['lr'], model.slope)",
    ]
    return "\n".join(lines)


@pytest.mark.parametrize("first", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(15, 150, 15))])
def test_a_prepared_step_gives_what_the_plain_one_does(first):
    seeds = range(first, first + 15)
    sources = {f"seed {seed}": f"SEED = {seed}{WORLD}{scenario(seed)}" for seed in seeds}
    ways = [way for taken in assert_as_native(sources).values() for way in taken]
    # Running the Python every time would pass too, and prove nothing of the guards.
    assert len(ways) * 0.3 < ways.count("flat") < len(ways)
