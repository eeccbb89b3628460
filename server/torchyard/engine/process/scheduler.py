"""Shares compute by person: decides which engines wait out the next tick, and whether there is a crowd.

Each engine has a clock, which advances by the compute that it takes times the number of engines that its
person keeps busy. Level clocks thus mean equal shares for people, whatever number of runs each has. The
engines that are furthest behind always run, as many as fill the cores. Others that use one thread run too
unless they are ahead, and the kernel shares the cores among them finely. An engine that uses several
threads runs only where there is room for them all, since its threads spin while they wait for each other.
In a crowd, engines keep their threads but stop them spinning, and then count as using one. An engine that
mostly waits for its client is never held.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

CROWD = 4
"""With fewer busy engines than this, their threads go on spinning and they take turns."""

_LEAD_SECONDS = 0.05
_SMOOTHING = 0.25
_BUSY_DUTY = 0.5
_ACTIVE_DUTY = 0.15
_FULL = 0.9
_CALM_SECONDS = 2.0


@dataclass(eq=False)
class Task:
    person: str
    width: int = 1
    """How many cores it needs at once."""
    held: bool = False
    duty: float = 0.0
    """The part of recent time in which it had work."""
    unbilled: float = 0.0
    clock: float = 0.0

    def note(self, *, working: bool, spent: float) -> None:
        self.duty += _SMOOTHING * ((working or self.held) - self.duty)
        self.unbilled += spent


class Scheduler:
    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._calm_at = 0.0
        self.crowded = False

    def decide(self, tasks: Sequence[Task], now: float) -> None:
        """Set `held` on each task, and `crowded`."""
        busy = [task for task in tasks if task.duty >= _BUSY_DUTY]
        weights = Counter(task.person for task in busy)
        for task in tasks:
            task.clock += task.unbilled * max(weights[task.person], 1)
            task.unbilled, task.held = 0.0, False
        if busy:
            self._hold(sorted(busy, key=lambda task: task.clock), weights)
        # Nobody saves up: neither an idle engine, nor one that cannot use all of its share.
        clocks = [task.clock for task in busy if task.held]
        front = min(clocks) if clocks else max((task.clock for task in tasks), default=0.0)
        floor = front - 2 * _LEAD_SECONDS * max(weights.values(), default=1)
        for task in tasks:
            task.clock = max(task.clock, floor)
        if sum(task.duty >= _ACTIVE_DUTY for task in tasks) >= CROWD:
            self._calm_at = now + _CALM_SECONDS
        self.crowded = now < self._calm_at

    def _hold(self, in_order: list[Task], weights: Counter[str]) -> None:
        demand, wide_runs = 0.0, False
        for task in in_order:
            if demand < _FULL * self._cores:
                demand += task.duty * task.width
                wide_runs |= task.width > 1
            else:
                lead = (task.clock - in_order[0].clock) / weights[task.person]
                task.held = wide_runs or task.width > 1 or lead > _LEAD_SECONDS
