"""Trains with the notices on and off in turn, in slices so short that both meet the same machine."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchmarks.programs.meter import Figures, Meter
from benchmarks.programs.workloads import build

_yard: Any = getattr(torch, "yard", None)
_SLICE_SECONDS = 0.05
_FIRST_STEPS = 101
"""In which every gradient is checked, and the optimizer is studied."""


def cost(workload: str, prepared: bool, rooted: bool, seconds: float) -> Figures:
    """With `rooted` the loss has a square root, whose gradient could fail, so that each step's gradients are checked."""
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
    pairs: list[dict[bool, Figures]] = []
    meter = Meter()
    while len(pairs) < 4 or meter.seconds < seconds:
        order = (True, False) if len(pairs) % 2 else (False, True)
        pairs.append({is_on: take(steps, is_on) for is_on in order})
    _yard.explain(True)
    return {
        "ratio": statistics.median(pair[True]["seconds"] / pair[False]["seconds"] for pair in pairs),
        "trips": statistics.median(pair[True]["trips"] - pair[False]["trips"] for pair in pairs),
    }


def _take(run: Callable[[int], Any], steps: int, is_on: bool) -> Figures:
    _yard.explain(is_on)
    meter = Meter()
    run(steps).item()
    return meter.stop()
