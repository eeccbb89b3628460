"""Counts a run's steps, takes snapshots between them, and moves the script's state to one and back.

The script's own objects are the *end*. To show an earlier step, the end is first kept as one more snapshot.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any

from torchyard_client import explaining
from torchyard_client.rewinding.loops import LoopWatcher
from torchyard_client.rewinding.restart import Place, Restarts, place_of, repeated_turn
from torchyard_client.rewinding.settings import Steering, change, set_setting
from torchyard_client.rewinding.snapshots import Snapshot, Snapshots
from torchyard_client.rewinding.state import State
from torchyard_client.rewinding.things import Things
from torchyard_client.stage.pending import pending
from torchyard_client.stage.screen import screen
from torchyard_client.transport import stepping
from torchyard_client.transport.control import UNSPLIT_STEPS, control
from torchyard_client.transport.session import session

_TELL_SECONDS = 0.5
"""Each time the page paints its scrubber, which takes a core from an engine on the same machine."""
_NO_MEMORY = "The run has no memory left for a snapshot of what was given to ui.history()."


def callbacks_wait() -> bool:
    return any(each.positions for each in session.submissions)


class Timeline:
    def __init__(self, things: Things, every: int | None, keep: int) -> None:
        self.things = things
        self.step = 0
        """That of the end."""
        self.shown: Snapshot | None = None
        self.cell = screen.controls.cell
        """The notebook's cell that took the last step."""
        self.has_frames = False
        """Whether a frame did."""
        self.restarts = Restarts()
        self.loops = LoopWatcher(self._turned, self.restarts)
        self.sequel: Place | None = None
        """Where the script would go on from the last branch, once it is over."""
        self.revision = 0
        self.is_open = True
        self._steering = Steering()
        self._snapshots = Snapshots(things, self._steering, every, keep)
        self._end: Snapshot | None = None
        self._first_name: str | None = None
        self._is_start_early = True
        self._put_off_at: int | None = None
        self._tell_by = 0.0
        self._told_step = 0
        start = self._snapshots.add(0)
        if start is None or not self._snapshots.drop_lost(start):
            raise MemoryError(_NO_MEMORY)

    @property
    def steps(self) -> list[int]:
        kept = [each.step for each in self._snapshots.all]
        return kept if kept[-1] == self.step else [*kept, self.step]

    def close(self) -> None:
        self.loops.stop()
        self.restarts.close()
        self.is_open, self.shown, self._end = False, None, None
        self.sequel = self.loops.top = None
        del self._snapshots.all[:]
        if stepping.follower is self:
            stepping.follower = None
        self.tell()

    # Counting.

    def stepped(self, optimizers: Iterable[Any], count: int) -> None:
        given = self.things.optimizers
        if not any(each is other for each in optimizers for other in given):
            return
        if self.shown is not None:  # training at the prompt or in a cell must not be lost
            self.branch(restore_generators=False)
        self._steering.watch(given, self.step)
        if any(each is given[0] for each in optimizers):
            self._advance(count)
        elif self._is_due() and self.loops.is_same_call() and not control.has_frames:
            self.loops.watch()  # as in `for optimizer in optimizers`, whose first turn was not the step's end

    def logged(self, name: str) -> None:
        if not control.has_frames and self.shown is None and not self.things.optimizers:
            self._first_name = self._first_name or name
            if name == self._first_name:
                self._advance(1)

    def count_turn(self) -> None:
        """For a loop that has no other sign of its steps."""
        self.step += 1
        self._turned(None)
        self.tell_soon()

    def _advance(self, count: int) -> None:
        self.step += count
        self.cell, self.has_frames = screen.controls.cell, control.has_frames
        if self.has_frames:
            return
        if not self.loops.is_same_call() or self._is_due() or control.seeking:
            self.loops.watch()
            if (start := self._snapshots.all[0]).place is None:
                start.place = place_of(self.loops.top, None)
        else:
            self.loops.stop()
        self.tell_soon()

    def _is_due(self) -> bool:
        """Also if this step has one, which what has followed it may have outdated."""
        return self.step >= self._snapshots.due or self.step == self._snapshots.all[-1].step > 0

    def _turned(self, frame: FrameType | None) -> None:
        if self._is_due() and (snapshot := self._snapshots.add(self.step)):
            snapshot.place = place_of(self.loops.top, frame)
            self._mark_after_callbacks(snapshot)
        if control.seeking:
            self.loops.stop()
            control.boundary()

    def between_frames(self, has_played: bool) -> None:
        if self.shown is not None:
            return
        if has_played and not self.things.optimizers:
            self._advance(1)
        # A script that waits for callbacks has counted and logged its steps only once they have run.
        is_settled = not callbacks_wait()
        if self.step == 0 and self._is_start_early and is_settled:
            self._is_start_early = False
            self._snapshots.add(0)
        elif self.step >= self._snapshots.due:
            if is_settled or self._put_off_at not in (None, self.step):
                self._put_off_at = None
                if snapshot := self._snapshots.add(self.step):
                    self._mark_after_callbacks(snapshot)
            else:
                self._put_off_at = self.step
        self.tell_soon()

    def _mark_after_callbacks(self, snapshot: Snapshot) -> None:
        if callbacks_wait():
            session.submissions.append(_AfterCallbacks(snapshot.mark_charts))

    def splits(self, steps: int) -> bool:
        return steps > max(self._snapshots.stride, UNSPLIT_STEPS if control.has_frames else 0)

    def expect(self, steps: int) -> None:
        self._snapshots.expect(self.step + steps)

    def steps_to_snapshot(self) -> int:
        return max(self._snapshots.due - self.step, 1)

    def inside_run(self, is_reported: bool) -> Callable[[], None] | None:
        self.loops.stop()
        snapshot = self._snapshots.add(self.step) if self.step >= self._snapshots.due else None
        if snapshot and not control.has_frames:
            snapshot.place = place_of(self.loops.top, None)
        return partial(self._snapshots.take_plain_state_again, snapshot) if snapshot and is_reported else None

    # Going back.

    def find(self, step: int) -> Snapshot | None:
        """The latest at or before that step, or None for the end."""
        if step >= self.step:
            return None
        return next(
            (each for each in reversed(self._snapshots.all) if each.step <= step), self._snapshots.all[0]
        )

    def show(self, step: int | None) -> None:
        """Put the script's state back to that step, or to the end."""
        if step is not None and step < self.step and self._end is None:
            self._leave_end()
        snapshot = None if step is None else self.find(step)
        if self._end is not None:
            self._snapshots.restore(snapshot or self._end)
        self.shown, self._end = snapshot, snapshot and self._end
        self._steering.note_shown(self.things.optimizers if snapshot else [])

    def _leave_end(self) -> None:
        self.loops.stop()
        session.settle()
        self._steering.watch(self.things.optimizers, self.step, is_step=False)
        end = self._snapshots.take(self.step, is_end=True)
        if not self._snapshots.drop_lost(end):
            raise MemoryError(_NO_MEMORY)
        pending.settle()
        self._end = end

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """What is done inside leaves the state and the generators as they are."""
        before = self.shown or self._snapshots.take(self.step, is_end=True)
        if before is not self.shown and not self._snapshots.drop_lost(before):
            raise MemoryError(_NO_MEMORY)
        try:
            with stepping.uncounted():
                yield
        finally:
            if self.is_open:
                self._snapshots.restore(before)

    def branch(
        self, settings: dict[str, Any] | None = None, name: str = "", *, restore_generators: bool = True
    ) -> None:
        """Go on from the step that is shown. What has been done to it at the prompt stays."""
        self.loops.stop()
        start = self.shown or self._snapshots.take(self.step)
        if restore_generators:
            self._snapshots.restore_generators(start)
        screen.read_choices()
        screen.settle()
        self.shown, self._end, self.step, self._put_off_at = None, None, start.step, None
        self._snapshots.cut(start.step)
        explaining.begin_again()
        self.sequel = start.place
        optimizers, schedulers = self.things.optimizers, self.things.schedulers
        changes = self._steering.apply(start.settings, start.step, optimizers, schedulers)
        for setting, value in (settings or {}).items():
            groups = [(each, at, group) for each in optimizers for at, group in enumerate(each.param_groups)]
            groups = [entry for entry in groups if setting in entry[2]]
            first = groups[0][2]
            changes.append(
                change(setting, first.get("initial_lr" if setting == "lr" else "", first[setting]), value)
            )
            for optimizer, at, _ in groups:
                set_setting(optimizer, at, setting, value, schedulers)
        if start.next_steps is not None:
            start.next_steps[0].next_steps = dict(start.next_steps[1])
        screen.points = dict(start.points)
        screen.display.send(
            {
                "type": "branch",
                "step": start.step,
                "cuts": start.cuts(),
                "changes": changes[:100],
                "name": name,
            }
        )
        self.tell()

    # Telling the page.

    def tell_soon(self) -> None:
        if self.step != self._told_step and time.monotonic() >= self._tell_by:
            self.tell()

    def tell(self, notice: str = "") -> None:
        self._tell_by, self._told_step = time.monotonic() + _TELL_SECONDS, self.step
        shown = self.shown and {"step": self.shown.step, "cuts": self.shown.cuts()}
        screen.display.send(
            {
                "type": "history",
                "steps": self.steps if self.is_open else [],
                "unit": "frame" if self.has_frames and not self.things.optimizers else "step",
                "shown": shown,
                "kept": list(self.things.named)[:100],
                "left": self._left_out(self.shown) if self.shown else [],
                "notice": notice,
                "revision": self.revision,
            }
        )

    def _left_out(self, shown: Snapshot) -> list[str]:
        given = State({})
        self.things.note_trained(given)
        self.things.note_rest(given)
        left = self.things.left_out(given, self.restarts.variables())
        if shown.step and (turn := repeated_turn(shown.place)):
            left.append(f"the place within {turn} (it begins again)")
        return [*left, *([] if self.has_frames else ["a running for loop's counter"])]


class _AfterCallbacks:
    """As a submission of the session's, its action runs after the callbacks that are waiting now."""

    positions = range(0)
    hears_errors = False

    def __init__(self, action: Callable[[], None]) -> None:
        self.deliver = action

    def is_done(self) -> bool:
        return True
