"""Times any way of taking a workload's steps, always from the same start.

The start is restored in place, so what has been compiled or captured stays in use. The losses that are checked then
come from the very code that is timed.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from benchmarks.programs.meter import Figures, Meter
from benchmarks.programs.workloads import Workload

CHECKED_STEPS = 20


class Trainer:
    """Make it before the first step. `run` takes so many steps, and gives the last loss."""

    def __init__(self, work: Workload, run: Callable[[int], Tensor]) -> None:
        self.work, self.run = work, run
        self._start = {name: value.clone() for name, value in work.model.state_dict().items()}

    def restart(self) -> None:
        self.work.model.load_state_dict(self._start)
        for state in self.work.optimizer.state.values():
            for value in state.values():
                value.zero_()  # which is how each of these optimizers begins
        if scheduler := self.work.scheduler:
            scheduler.last_epoch = -1
            scheduler.step()
        torch.manual_seed(1)

    def timed(self, steps: int) -> Figures:
        self.restart()
        losses = [self.run(1).item() for _ in range(CHECKED_STEPS)]
        meter = Meter()
        last = self.run(steps).item()
        return meter.stop(steps=steps, losses=losses, last=last)
