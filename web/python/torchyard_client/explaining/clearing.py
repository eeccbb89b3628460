"""Notices gradients that are never cleared.

A gradient counts as cleared if anything at all has touched it between an update, or a backward pass, and the next
backward pass. So every way to clear it counts, and accumulation is left alone.
"""

from collections.abc import Sequence
from typing import Any

from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import gradient_of, id_of, is_hooked, storage_of
from torchyard_client.explaining.parameters import state_of
from torchyard_client.interpreter.origins import Line
from torchyard_client.transport.notices import notices, place

CARRIES = 4
"""So many updates in a row, each on top of the last one's gradients, are told of at once."""
FEWEST_CARRIES = 2
"""At the script's end."""


def _gradient_state(tensor: Handle) -> Any:
    gradient = gradient_of(tensor)
    if gradient is None or is_hooked(tensor) or storage_of(gradient).mirror is not None:
        return None
    return id_of(gradient), state_of(gradient)


class Gradients:
    """What has become of each leaf's gradient since each update of the leaf."""

    def __init__(self) -> None:
        self._states: dict[int, Any] = {}
        self._counts: dict[int, tuple[int, int]] = {}
        """Of each leaf's passes, and of those that began with a gradient that had been touched."""
        self._seen: dict[tuple[object, int], tuple[int, int]] = {}
        """Those counts at the last update, by what made it and by the leaf. Two optimizers may share one."""

    def before_backward(self, owners: Sequence[Handle]) -> None:
        for owner in owners:
            number, state = id_of(owner), _gradient_state(owner)
            passes, clears = self._counts.get(number, (0, 0))
            self._counts[number] = passes + 1, clears + (state is None or state != self._states.get(number))

    def note(self, tensors: Sequence[Handle]) -> None:
        self._states.update((id_of(each), _gradient_state(each)) for each in tensors)

    def were_kept(self, updated: Sequence[Handle], updater: object) -> bool:
        """Whether this update's gradients still hold those of the updater's last."""
        kept = []
        for number in self._counts.keys() & map(id_of, updated):
            now, before = self._counts[number], self._seen.get((updater, number), (0, 0))
            self._seen[updater, number] = now
            kept += [now[1] == before[1]] if now != before else []
        return bool(kept) and all(kept) and any(gradient_of(each) is not None for each in updated)


def tell(line: Line | None, by_hand: bool) -> None:
    advice = (
        "Set each .grad to None after the update."
        if by_hand
        else "Call optimizer.zero_grad() before backward()."
    )
    notices.once(
        "uncleared",
        f"The gradients are never cleared, so {'backward()' if by_hand else 'the step'} at {place(line)} "
        f"{'adds to' if by_hand else 'uses'} the sum of all the earlier ones. {advice}",
        line,
    )
