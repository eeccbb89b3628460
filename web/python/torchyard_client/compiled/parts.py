"""Cuts a run of prepared steps where `ui.history` wants a snapshot. The parts are queued like the whole."""

from collections.abc import Callable

from torchyard_client.transport import stepping
from torchyard_client.transport.control import control


class Parts:
    def __init__(self, total: int, is_reported: bool = False) -> None:
        self._history = history = stepping.follower
        self.is_reported = is_reported
        self._left = total
        self.are_cut = history is not None and history.splits(total)
        self._first = None if history is None else history.step

    def most(self, left: int) -> int:
        """How many of the steps that are left may go next."""
        self._left = left
        return min(left, self._history.steps_to_snapshot()) if self._history and self.are_cut else left

    def after(self, steps: int) -> Callable[[], None] | None:
        """Call when a part has been queued. Gives what to call once it has been reported."""
        if not (self._history and self.are_cut) or steps == self._left:
            return None
        if self._first is not None:
            self.are_cut, self._first = self._history.step != self._first, None  # or the step is not counted
            if not self.are_cut:
                return None
            self._history.expect(self._left - steps)
        return self._history.inside_run(self.is_reported)

    def rest(self) -> int:
        """Let Stop, Pause and the scrubber in. Gives the number of steps that a branch has taken back."""
        before = self._history.step if self._history else 0
        control.boundary()
        return max(before - self._history.step, 0) if self._history and self.are_cut else 0
