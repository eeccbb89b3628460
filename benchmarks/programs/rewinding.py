"""Training with and without `ui.history`. For Torchyard only."""

import contextlib
import gc
import importlib
import sys
from typing import Any

import torch

from benchmarks.programs.meter import Figures, Meter, catch_up
from benchmarks.programs.prepared import PreparedTrainer, prepare
from benchmarks.programs.slices import alternate
from benchmarks.programs.workloads import build

_SLICES, _SLICE_STEPS, _OFFSET_STEPS = 20, 400, 55


def _ui() -> Any:
    return importlib.import_module("ui")


def cost(workload: str, prepared: bool) -> Figures:
    """Two equal models train in turn, one from its history's first step, when the snapshots are closest."""
    if prepared:
        PreparedTrainer(build(workload)).settle(steps=1, pause=0.2)
    works = {is_kept: build(workload) for is_kept in (True, False)}
    steps = {is_kept: prepare(work) for is_kept, work in works.items() if prepared}
    runs = {is_kept: steps.get(is_kept, work).run for is_kept, work in works.items()}
    for run in runs.values():
        run(_SLICE_STEPS)
    history = _ui().history(works[True].model, works[True].optimizer)
    # A snapshot that is due at a slice's end would be paid for by the next slice.
    losses = {is_kept: run(_OFFSET_STEPS).item() for is_kept, run in runs.items()}
    uncounted = sys.modules["torchyard_client.transport.stepping"].uncounted

    def take(is_kept: bool) -> Figures:
        with contextlib.nullcontext() if is_kept else uncounted():
            meter = Meter()
            losses[is_kept] = runs[is_kept](_SLICE_STEPS).item()
            return meter.stop()

    figures = alternate(take, lambda pairs: pairs == _SLICES)
    figures |= {"snapshots": len(history.steps), "loss": losses[True], "expected": losses[False]}
    history.close()
    return figures | ({"stats": steps[True].stats} if prepared else {})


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
