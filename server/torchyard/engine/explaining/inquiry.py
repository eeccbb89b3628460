"""Follows a value that is not finite back to where it began, beyond the calls of its own step if need be."""

import time
from collections.abc import Callable, Iterable, MutableMapping
from functools import cached_property
from typing import Any

import torch

from torchyard.engine.explaining import search
from torchyard.engine.explaining.replay import MAX_SECONDS, Case, Replay, unnoticed
from torchyard.engine.explaining.search import Origin
from torchyard.engine.explaining.trail import Earlier, Entry, History, Trail
from torchyard.engine.explaining.values import is_finite, is_weight, largest, range_of
from torchyard.engine.ops.allowlist import words
from torchyard.engine.ops.context import Context
from torchyard.wire.findings import Finding, Place

_MAX_DEPTH = 4
_GRADIENTS = words("backward_and_grads backward_as_predicted grads")
_REDUCTIONS = words("mean sum")

Suspects = MutableMapping[torch.Tensor, Finding]
"""For a weight, what would be to blame if it were not finite."""


class Inquiry:
    def __init__(self, context: Context, trail: Trail, suspects: Suspects, position: int) -> None:
        self._context, self._trail, self._suspects, self._position = context, trail, suspects, position
        self._deadline = time.monotonic() + MAX_SECONDS
        self.is_loss = False
        """Whether the calls that were followed look like a loss's."""
        self.is_gradient = False
        """Whether they led back to a gradient, as its norm does."""
        self.update: Place | None = None
        """The update in the prepared step that is being explained."""
        self.handles: dict[int, int] = {}
        """Those that its inputs had, by the `id` of each. The script may have dropped them since."""

    @cached_property
    def _history(self) -> History:
        return History(self._trail, self._context.find)

    def cases(self, handle: int, earlier: Earlier) -> Iterable[Case]:
        return self._history.cases(handle, self._position, earlier)

    def of_gradient(self, cases: Iterable[Case]) -> Finding | None:
        found = self._search(search.in_backward, cases)
        return found and found[0].finding

    def of_loss(self, cases: Iterable[Case], depth: int = 0) -> Origin | None:
        if (found := self._search(search.in_forward, cases)) is None:
            return None
        origin, case = found
        stems = {call.operation.stem for call in case.calls}
        self.is_loss |= any("loss" in stem or "entropy" in stem or stem == "kl_div" for stem in stems) or (
            not stems.isdisjoint(_REDUCTIONS) and any(map(is_weight, case.given.values()))
        )
        if origin.given is None:
            return origin
        value = case.given[origin.given]
        finding = origin.finding._replace(made=range_of(value))
        return Origin(self._of_tensor(case.originals.get(origin.given, value), finding, depth + 1))

    def of_read(self, handle: int) -> Finding | None:
        if origin := self.of_loss(self.cases(handle, {})):
            return origin.finding
        return self._of_result(handle, 0)

    def _search(
        self, find: Callable[[Replay], Origin | None], cases: Iterable[Case]
    ) -> tuple[Origin, Case] | None:
        for case in cases:
            with unnoticed(case, self._context):
                try:
                    origin = find(Replay(case, self._context, self._deadline))
                except Exception:  # a stand-in did not fit, or time or memory ran out
                    continue
                if origin is not None:
                    size = largest(filter(is_weight, case.given.values()))
                    finding = origin.finding._replace(largest_weight=size, is_exact=case.is_exact)
                    return origin._replace(finding=finding), case
        return None

    def _of_tensor(self, tensor: torch.Tensor, finding: Finding, depth: int) -> Finding:
        """`finding` names the call that was given the tensor."""
        if tensor in self._suspects:
            return self._suspects[tensor]
        finding = finding._replace(dtype=str(tensor.dtype).removeprefix("torch."))
        if is_weight(tensor) and self.update is not None:
            return finding._replace(kind="update", place=self.update)
        handle = self.handles.get(id(tensor)) or self._history.handle_of(tensor)
        maker = None if handle is None else self._history.maker(handle)
        writer = None if handle is None else self._history.writer(handle, self._position)
        self.is_gradient |= maker is not None and maker.place.operation in _GRADIENTS
        if is_weight(tensor):
            if writer is not None and writer.place.operation != "Tensor.requires_grad_":
                return finding._replace(kind="update", place=self._update_in(writer))
            return next(reversed(list(self._suspects.values())), None) or finding._replace(
                kind="weights", source=maker and maker.place
            )
        if handle is not None and depth < _MAX_DEPTH and not is_finite(tensor):
            origin = self.of_loss(self.cases(handle, {}), depth)
            deeper = origin.finding if origin else self._of_result(handle, depth)
            if deeper is not None and deeper.is_exact:
                is_data = deeper.kind == "data"
                return finding._replace(source=deeper.source, made=deeper.made) if is_data else deeper
        source = writer or maker
        return finding._replace(source=source and source.place)

    def _of_result(self, handle: int, depth: int) -> Finding | None:
        """Of a prepared step."""
        maker = self._history.maker(handle)
        if maker is None or (steps := self._steps_of(maker)) is None:
            return None
        origin = self.of_loss(steps.cases_of_output(maker, handle - maker.first), depth)
        return origin and origin.finding

    def _update_in(self, writer: Entry) -> Place:
        steps = self._steps_of(writer)
        return (steps and steps.update_at(writer)) or writer.place

    def _steps_of(self, entry: Entry) -> Any:
        """The watch of the program that a call ran."""
        is_run = entry.place.operation == "run_program"
        return getattr(self._context.find(entry.ids[0]), "watch", None) if is_run else None
