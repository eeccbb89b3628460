"""Trains with the notices on and off in turn."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchmarks.programs.meter import Figures, Meter
from benchmarks.programs.slices import alternate
from benchmarks.programs.workloads import build

_yard: Any = getattr(torch, "yard", None)
_SLICE_SECONDS = 0.05
_FIRST_STEPS = 101
"""In which every gradient is checked, and the optimizer is studied."""


def cost(workload: str, prepared: bool, rooted: bool, seconds: float) -> Figures:
    """With `rooted` the loss has a square root, whose gradient could fail, so that each step has a check."""
    work = build(workload)
    if rooted:
        criterion = work.criterion
        work.criterion = lambda given, wanted: criterion(given, wanted).add(1).sqrt()
    compiled: Any = torch.compile(work.step)
    run: Callable[[int], Any] = compiled.prepare(work.x, work.y).run if prepared else work.run
    take = partial(_take, run)
    steps = 2
    while take(steps, True)["seconds"] < _SLICE_SECONDS:
        steps *= 2
    if take(steps, True)["seconds"] / steps < 0.005:
        take(_FIRST_STEPS, True)
    meter = Meter()
    figures = alternate(partial(take, steps), lambda pairs: pairs >= 4 and meter.seconds >= seconds)
    _yard.explain(True)
    return figures


def _take(run: Callable[[int], Any], steps: int, is_on: bool) -> Figures:
    _yard.explain(is_on)
    meter = Meter()
    run(steps).item()
    return meter.stop()
