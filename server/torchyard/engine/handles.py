"""The run's tensors and other objects by id, and the poison that a failed call leaves behind."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch

from torchyard.engine.describe import is_alias, is_dense, storage_key
from torchyard.wire.messages import MAX_HANDLES, Failure, ProtocolError


class Poisoned(Exception):
    """A command needs the result of one that failed."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class _Poison(NamedTuple):
    failure: Failure
    tensor: torch.Tensor | None  # None if it was never made


class Handles:
    def __init__(self) -> None:
        self.live: dict[int, Any] = {}
        self._poisoned: dict[int, _Poison] = {}

    def get(self, ids: Sequence[int]) -> list[Any]:
        live = self.live
        try:
            return [live[handle] for handle in ids]
        except KeyError as error:
            (missing,) = error.args
        if missing in self._poisoned:
            raise Poisoned(self._poisoned[missing].failure)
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

    def poison(self, failure: Failure, unmade: Iterable[int], written: Iterable[int]) -> None:
        """Mark a failed call's outputs, and all that shares memory with what it should have written."""
        for handle in unmade:
            self._poisoned[handle] = _Poison(failure, None)
        spoiled = {_storage(self.live[handle]) for handle in written if handle in self.live}
        if spoiled:
            for handle in [handle for handle, value in self.live.items() if _storage(value) in spoiled]:
                self._poisoned[handle] = _Poison(failure, self.live.pop(handle))

    def cure(self, ids: Sequence[int]) -> None:
        """Lift the poison from the first of `ids`, if a call is about to replace its whole storage."""
        tensor = self._poisoned[ids[0]].tensor if ids[0] in self._poisoned else None
        if tensor is None or not is_dense(tensor) or any(handle not in self.live for handle in ids[1:]):
            return
        if tensor.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes():
            for handle, (_, other) in list(self._poisoned.items()):
                if isinstance(other, torch.Tensor) and is_alias(other, tensor):
                    self.live[handle] = self._poisoned.pop(handle).tensor


def _storage(value: Any) -> int:
    return storage_key(value) if isinstance(value, torch.Tensor) else id(value)
