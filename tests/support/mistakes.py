"""Runs a small training script, and gives the notices that it gets."""

import textwrap

import pytest

from support.scripts import yard

SETUP = """
X, Y = torch.randn(32, 4), torch.randint(3, (32,))
def mlp(dropout=0.0):
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Dropout(dropout), nn.Linear(8, 3))
def sgd(parameters):
    return torch.optim.SGD(parameters, lr=0.01)
def train(loss_of, optimizer, steps=25):
    for _ in range(steps):
        optimizer.zero_grad()
        loss_of().backward()
        optimizer.step()  # stepping
def prepare(step):
    prepared = torch.compile(step).prepare()
    assert prepared.stats["tier"] == "flat", prepared.stats
    return prepared
def fit(model, parameters=None, steps=25):
    train(lambda: F.cross_entropy(model(X), Y), sgd(parameters or model.parameters()), steps)
"""

NET = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(4, 8), nn.Linear(8, 3)
        {made}
    def forward(self, x):
        return {result}
"""


def told(body):
    source = SETUP.lstrip("\n") + textwrap.dedent(body).strip("\n")
    run = yard(source)
    assert run.status == 0, run.err
    return source, [line for line in run.err.splitlines() if line.startswith("Torchyard: ")]


def quick_ones(cases, *names):
    return [pytest.param(name, marks=[] if name in names else pytest.mark.long) for name in cases]
