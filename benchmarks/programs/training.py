"""Training loops. Each starts from the same weights, and its first steps warm it up and give `losses`."""

from typing import Any

import torch

from benchmarks.programs.meter import Figures, Meter
from benchmarks.programs.workloads import build

CHECKED_STEPS = 20
PRINT_EVERY = 100


def plain(workload: str, seconds: float, device: str = "cpu") -> Figures:
    """An ordinary loop that prints its loss every 100 steps, until `seconds` have passed."""
    work = build(workload, device)
    losses = [work.step(work.x, work.y).item() for _ in range(CHECKED_STEPS)]
    meter, steps = Meter(), 0
    while steps == 0 or meter.seconds < seconds:
        for _ in range(PRINT_EVERY):
            loss = work.step(work.x, work.y)
        steps += PRINT_EVERY
        losses.append(loss.item())
        print(f"step {steps}  loss {losses[-1]:.4f}")
    return meter.stop(steps=steps, losses=losses)


def reading_every_step(workload: str, steps: int) -> Figures:
    work = build(workload)
    losses = [work.step(work.x, work.y).item() for _ in range(3)]
    meter = Meter()
    losses += [work.step(work.x, work.y).item() for _ in range(steps)]
    return meter.stop(steps=steps, losses=losses)


def prepared(workload: str, steps: int, progress: bool = False, device: str = "cpu") -> Figures:
    work = build(workload, device)
    compiled: Any = torch.compile(work.step)
    step = compiled.prepare(work.x, work.y)
    losses = [step.run(1).item()]
    later: list[float] = []
    step.run(CHECKED_STEPS - 1, on_progress=later.extend)
    losses += later

    reported: list[float] = []
    meter = Meter()
    step.run(steps, on_progress=reported.extend if progress else None).item()
    figures = meter.stop(steps=steps, losses=losses)
    if progress and len(reported) != steps:
        raise RuntimeError(f"on_progress got {len(reported)} losses for {steps} steps")
    figures["stats"] = step.stats
    step.dispose()
    return figures


def first_step(workload: str) -> Figures:
    """`trips` is for the step alone, and `all_trips` includes making the model."""
    whole = Meter()
    work = build(workload)
    meter = Meter()
    losses = [work.step(work.x, work.y).item()]
    return meter.stop(losses=losses, all_trips=whole.stop()["trips"])


def starting_point(workload: str) -> Figures:
    """The weights and the batch, for another framework to start from."""
    work = build(workload)
    return {
        "weights": [weight.tolist() for weight in work.model.parameters()],
        "x": work.x.tolist(),
        "y": work.y.tolist(),
    }
