"""Runs many short scripts in one process: with prepared steps here, and with plain functions on native PyTorch.

A scenario calls `go = prepare(step, *args)`, and `say` on whatever is to be compared.
"""

import json

import pytest

from support.scripts import native, yard

_DRIVER = """
import json, sys, types, warnings, numpy, torch
warnings.simplefilter("ignore")

class Plain:
    stats = {"replay": "python"}
    def __init__(self, function, *args):
        self.function, self.args = function, args
    def step(self, _=None, *args):
        return self.function(*(args or self.args))
    def steps(self, _, batches):
        return [self.function(*batch) for batch in batches]
    def run(self, n, on_progress=None, scheduler=None):
        for _ in range(n):
            result = self.function(*self.args)
            if scheduler:
                scheduler.step()
            if on_progress:
                on_progress([result])
        return result

def say(*values):
    heard.extend(torch.as_tensor(value).detach().cpu().double().flatten().clone() for value in values)
    ways.append(world["go"].stats.get(FACT))

prepare = (lambda function, *args: torch.compile(function).prepare(*args)) if hasattr(torch, "yard") else Plain
for source in SOURCES:
    module = sys.modules["scenario"] = types.ModuleType("scenario")  # which PyTorch 2.11's compiler imports
    heard, ways, world = [], [], vars(module)
    world |= {"say": say, "prepare": prepare}
    exec(compile(source, "scenario.py", "exec"), world)
    print("heard", json.dumps([torch.cat(heard).tolist(), ways]))
"""


def _heard(output):
    return [json.loads(line[6:]) for line in output.splitlines() if line.startswith("heard ")]


def assert_as_native(sources, run=lambda script: "\n".join(yard(script).lines), fact="replay"):
    """`sources` are by name. Gives, by name, that fact of the step's stats at each `say`."""
    script = f"FACT, SOURCES = {fact!r}, {list(sources.values())!r}{_DRIVER}"
    ours, plain = _heard(run(script)), _heard("\n".join(native(script).lines))
    for (name, source), (numbers, _), (expected, _) in zip(sources.items(), ours, plain, strict=True):
        assert numbers == pytest.approx(expected, rel=1e-3, abs=1e-4), f"{name}:\n{source}"
    return {name: ways for name, (_, ways) in zip(sources, ours, strict=True)}
