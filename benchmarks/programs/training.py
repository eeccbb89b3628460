"""Plain training loops. Each starts from the same weights, and its first steps warm it up and give `losses`."""

from benchmarks.programs.meter import Figures, Meter
from benchmarks.programs.timing import CHECKED_STEPS
from benchmarks.programs.workloads import build

PRINT_EVERY = 100


def plain(workload: str, seconds: float) -> Figures:
    """An ordinary loop that prints its loss every 100 steps, until `seconds` have passed."""
    work = build(workload)
    losses = [work.run(1).item() for _ in range(CHECKED_STEPS)]
    meter, steps = Meter(), 0
    while steps == 0 or meter.seconds < seconds:
        loss = work.run(PRINT_EVERY)
        steps += PRINT_EVERY
        losses.append(loss.item())
        print(f"step {steps}  loss {losses[-1]:.4f}")
    return meter.stop(steps=steps, losses=losses)


def reading_every_step(workload: str, steps: int) -> Figures:
    work = build(workload)
    losses = [work.run(1).item() for _ in range(3)]
    meter = Meter()
    losses += [work.run(1).item() for _ in range(steps)]
    return meter.stop(steps=steps, losses=losses)


def first_step(workload: str) -> Figures:
    work = build(workload)
    meter = Meter()
    losses = [work.run(1).item()]
    return meter.stop(losses=losses)


def starting_point(workload: str) -> Figures:
    """The weights and the batch, for another framework to start from."""
    work = build(workload)
    return {
        "weights": [weight.tolist() for weight in work.model.parameters()],
        "x": work.x.tolist(),
        "y": work.y.tolist(),
    }
