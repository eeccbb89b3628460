"""Prepared steps. For Torchyard only."""

import functools
import time
from typing import Any

import torch
from torch import Tensor

from benchmarks.programs.meter import Figures, Meter, catch_up
from benchmarks.programs.timing import CHECKED_STEPS, Trainer
from benchmarks.programs.workloads import Workload, build

STEPS_THAT_COMPILE = 120
PATIENCE_SECONDS = 200


def prepare(work: Workload) -> Any:
    compiled: Any = torch.compile(work.step)
    return compiled.prepare(work.x, work.y)


class PreparedTrainer(Trainer):
    def __init__(self, work: Workload, progress: bool = False) -> None:
        super().__init__(work, self._run)
        self.step, self._progress = prepare(work), progress

    def _run(self, steps: int) -> Tensor:
        reported: list[float] = []
        loss: Tensor = self.step.run(steps, reported.extend if self._progress else None, self.work.scheduler)
        if self._progress and len(reported) != steps:
            raise RuntimeError(f"on_progress got {len(reported)} losses for {steps} steps")
        return loss

    def settle(self, steps: int, pause: float) -> None:
        """Go on, so many steps at a time, until the compiled step has taken over or is known not to."""
        meter = Meter()
        self.run(STEPS_THAT_COMPILE)
        while (stats := self.step.stats)["compiling"]:
            if meter.seconds > PATIENCE_SECONDS:
                raise RuntimeError(f"The step was not compiled in {PATIENCE_SECONDS} s: {stats}")
            time.sleep(pause)
            self.run(steps)

    def timed(self, steps: int) -> Figures:
        return super().timed(steps) | {"stats": self.step.stats}


@functools.lru_cache(2)
def _settled(workload: str, device: str, progress: bool) -> PreparedTrainer:
    trainer = PreparedTrainer(build(workload, device), progress)
    trainer.settle(steps=1, pause=0.2)
    return trainer


def timed(workload: str, steps: int, device: str = "cpu", progress: bool = False) -> Figures:
    return _settled(workload, device, progress).timed(steps)


def first_loss(workload: str) -> Figures:
    work = build(workload)
    torch.manual_seed(1)
    catch_up()
    meter = Meter()
    step = prepare(work)
    figures = meter.stop(losses=[step.run(1).item()])
    step.dispose()
    return figures


def takeover(workload: str) -> Figures:
    """From `prepare` until the compiled step has taken over, with training going on all the while."""
    work = build(workload)
    catch_up()
    meter = Meter()
    trainer = PreparedTrainer(work)
    trainer.settle(steps=200, pause=0)
    waited = meter.seconds
    return trainer.timed(CHECKED_STEPS) | {"waited": waited}
