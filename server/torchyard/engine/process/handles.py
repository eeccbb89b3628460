"""The run's tensors and other objects by id, and the poison that a failed call leaves behind."""

from collections.abc import Iterable, Sequence
from typing import Any

from torchyard.wire.messages import MAX_HANDLES, Failure, ProtocolError


class Poisoned(Exception):
    """A command needs the result of one that failed."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Handles:
    def __init__(self) -> None:
        self.live: dict[int, Any] = {}
        self._poisoned: dict[int, Failure] = {}

    def get(self, ids: Sequence[int]) -> list[Any]:
        try:
            return [*map(self.live.__getitem__, ids)]
        except KeyError as error:
            (missing,) = error.args
        if missing in self._poisoned:
            raise Poisoned(self._poisoned[missing])
        raise ProtocolError(f"There is no tensor {missing!r:.50} on this engine")

    def add(self, first: int, values: Iterable[Any]) -> None:
        live = self.live
        if len(live) >= MAX_HANDLES:
            raise MemoryError(f"A run may hold {MAX_HANDLES:,} tensors at once")
        for value in values:
            live[first] = value
            first += 1

    def free(self, ids: Iterable[int]) -> None:
        for handle in ids:
            if self.live.pop(handle, None) is None:
                self._poisoned.pop(handle, None)

    def poison(self, failure: Failure, ids: Iterable[int]) -> None:
        """From now on, a use of one of these raises the failure."""
        for handle in ids:
            self.live.pop(handle, None)
            self._poisoned[handle] = failure
