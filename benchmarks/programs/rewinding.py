"""Training with and without `ui.history`. For Torchyard only."""

import gc
import importlib
import sys
from typing import Any

import torch

from benchmarks.programs.meter import Figures, Meter, catch_up
from benchmarks.programs.workloads import build

_WARM_UP_STEPS = 200


def _ui() -> Any:
    return importlib.import_module("ui")


def train(workload: str, steps: int, prepared: bool, keeps: bool) -> Figures:
    """From a history's first step, when its snapshots are closest."""
    work = build(workload)
    compiled: Any = torch.compile(work.step)
    run = compiled.prepare(work.x, work.y).run if prepared else work.run
    run(_WARM_UP_STEPS).item()
    history = _ui().history(work.model, work.optimizer) if keeps else None
    meter = Meter()
    loss = run(steps).item()
    figures = meter.stop(steps=steps, losses=[loss])
    if history is not None:
        history.close()
    return figures


def memory(steps: int) -> Figures:
    """What is held after a tenth of the steps, and after all."""
    weight = torch.zeros(256, requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=1e-6)

    def step() -> None:
        optimizer.zero_grad()
        weight.sum().backward()  # type: ignore[no-untyped-call]
        optimizer.step()

    compiled: Any = torch.compile(step)
    prepared, history = compiled.prepare(), _ui().history(optimizer)
    session = sys.modules["torchyard_client.transport.session"].session
    held = []
    for count in (steps // 10, steps - steps // 10):
        prepared.run(count)
        catch_up()
        gc.collect()
        held.append([len(history.steps), session.engine_memory, len(gc.get_objects())])
    history.close()
    return {"held": held}
