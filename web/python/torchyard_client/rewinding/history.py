"""What `ui.history` gives a script."""

import bisect
import operator
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

import torch

from torchyard_client.rewinding.things import Things
from torchyard_client.rewinding.timeline import Timeline
from torchyard_client.transport import stepping
from torchyard_client.transport.control import control
from torchyard_client.transport.session import session

MAX_KEPT = 1000
MAX_EVERY = 10**9
MAX_NAME_CHARS = 100


def save(timeline: Timeline, file: Any) -> None:
    """The state as it is now."""
    step = timeline.step if timeline.shown is None else timeline.shown.step
    saved = {"step": step, "rng_state": torch.get_rng_state()} | timeline.things.checkpoint()
    torch.save(saved, file)


def unused_path(step: int) -> str:
    path, number = f"checkpoint-{step}.pt", 1
    while os.path.exists(path):
        path = f"checkpoint-{step}-{(number := number + 1)}.pt"
    return path


class History:
    """Snapshots of training. `steps` lists them, `at` visits one, `branch` goes on from one and `save` writes one."""

    def __init__(self, given: Sequence[Any], every: int | None, keep: int, caller: FrameType) -> None:
        if session.recorder is not None:
            session.recorder.refuse("begins a history; call ui.history() before the step")
        given_every = [] if every is None else [("every", every, 1, MAX_EVERY)]
        for name, value, least, most in (*given_every, ("keep", keep, 2, MAX_KEPT)):
            if type(value) is not int or not least <= value <= most:
                raise ValueError(
                    f"ui.history() takes {name}= from {least} to {most:,}, but got {value!r:.50}"
                )
        things = Things(given, caller)
        earlier = stepping.follower
        if isinstance(earlier, Timeline):
            earlier.close()
        self._timeline = stepping.follower = Timeline(things, every, keep)
        self._timeline.revision = earlier.revision if isinstance(earlier, Timeline) else 0
        self._visits = 0
        if control.has_frames:  # so that the scrubber stays in its place through a restart
            self._timeline.tell()

    def __repr__(self) -> str:
        if not self._timeline.is_open:
            return "<history, closed>"
        return f"<history of {', '.join(self._timeline.things.named)} at step {self.step}, with {len(self.steps)} snapshots>"

    @property
    def step(self) -> int:
        """How many steps the model has taken, as it is now."""
        shown = self._timeline.shown
        return self._timeline.step if shown is None else shown.step

    @property
    def steps(self) -> list[int]:
        """The steps that can be gone back to, from 0 to the latest."""
        return self._open.steps

    def until(self, stop: int) -> Iterator[int]:
        """Like `range`, for a loop that takes one step a turn. It gives `step`, so a branch rewinds it."""
        while (step := self.step) < stop:
            yield step
            if self.step == step and not self._open.things.optimizers:
                self._timeline.count_turn()

    @contextmanager
    def at(self, step: int) -> Iterator[None]:
        """Inside `with`, everything is as it was at that step. Afterwards it is as before, whatever was done inside."""
        timeline, shown = self._open, self._timeline.shown
        self._show(step)
        self._visits += 1
        try:
            with timeline.undoing():
                yield
        finally:
            self._visits -= 1
            if timeline.is_open:
                timeline.show(shown.step if shown else None)

    def branch(self, step: int, *, name: str = "", **settings: Any) -> None:
        """Go back to that step for good. Keywords change the optimizer's settings, as in `lr=0.01`."""
        timeline = self._open
        self._refuse_in_visit("branch")
        if not isinstance(name, str) or len(name) > MAX_NAME_CHARS:
            raise ValueError(
                f"branch() takes a name of up to {MAX_NAME_CHARS} characters, but got {name!r:.50}"
            )
        known = {key for each in timeline.things.optimizers for key in each.param_groups[0]} - {"params"}
        for setting, value in settings.items():
            if setting not in known:
                listed = f"Its optimizer has {', '.join(sorted(known))}" if known else "It has no optimizer"
                raise TypeError(f"This history has no setting {setting!r} for branch() to change. {listed}.")
            if setting == "lr" and not (isinstance(value, int | float) and value >= 0):
                raise ValueError(f"Invalid learning rate: {value!r:.50}")
        self._show(step)
        timeline.branch(settings, name)

    def save(self, file: Any, step: int | None = None) -> None:
        """Write a step, or else the present one, as a checkpoint for `torch.load`: a dict by the variables' names."""
        if step is None:
            save(self._open, file)
        else:
            with self.at(step):
                save(self._timeline, file)

    def close(self) -> None:
        """Stop taking snapshots, and free them."""
        self._refuse_in_visit("close")
        if self._timeline.is_open:
            self._timeline.show(None)
            self._timeline.close()

    @property
    def _open(self) -> Timeline:
        if session.recorder is not None:
            session.recorder.refuse("uses a history; use it between steps")
        if not self._timeline.is_open:
            raise RuntimeError("This history is closed, by close() or by a later call of ui.history().")
        return self._timeline

    def _refuse_in_visit(self, method: str) -> None:
        if self._visits:
            raise RuntimeError(
                f"{method}() cannot be called inside `with history.at(...)`. Call it afterwards."
            )

    def _show(self, step: int) -> None:
        try:
            step = operator.index(step)
        except TypeError:
            raise TypeError(f"A step is a whole number, but this is {step!r:.50}") from None
        timeline, before = self._timeline, self._timeline.shown
        if step in timeline.steps:
            timeline.show(step)  # which may find that the engine has not kept it
        if step not in (steps := timeline.steps):
            timeline.show(before.step if before else None)
            at = bisect.bisect(steps, step)
            nearest = " and ".join(map(str, steps[max(at - 1, 0) : at + 1]))
            raise ValueError(
                f"There is no snapshot of step {step}. history.steps lists them; the nearest: {nearest}."
            )
