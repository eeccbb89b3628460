"""Where training tells `ui.history` of its steps. Without a history, a step pays one comparison."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol


class Follower(Protocol):
    @property
    def step(self) -> int: ...

    def stepped(self, optimizers: Iterable[Any], count: int) -> None:
        """These have each been given `count` steps."""

    def logged(self, name: str) -> None:
        """`ui.log` has been called."""

    def between_frames(self, has_played: bool) -> None: ...

    def splits(self, steps: int) -> bool:
        """Whether a run of so many prepared steps needs snapshots inside it."""

    def expect(self, steps: int) -> None:
        """So many are about to follow."""

    def steps_to_snapshot(self) -> int: ...

    def inside_run(self, is_reported: bool) -> Callable[[], None] | None:
        """Between two prepared steps. What it gives is to be called once those so far have been reported."""


follower: Follower | None = None
set_aside: Follower | None = None
"""The follower, while steps are not counted."""


@contextmanager
def uncounted() -> Iterator[None]:
    """For steps that will be undone."""
    global follower, set_aside
    before, outer = follower, set_aside
    follower, set_aside = None, before or outer
    try:
        yield
    finally:
        follower, set_aside = follower or before, outer
