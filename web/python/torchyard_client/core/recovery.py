"""After a queued call has failed, takes back what the client had predicted of the calls that were skipped.

The engine left weights and gradients as they were. But the script ran on, and its leaves and optimizers may hold
tensors that were never made.
"""

import weakref
from typing import Any

from torchyard_client.core import gradients
from torchyard_client.core.dispatch import query
from torchyard_client.core.handle import Handle, leaves
from torchyard_client.core.keys import Loose
from torchyard_client.transport.session import session

optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
"""Those that have taken a step."""


def _ids_in(state: Any) -> set[int]:
    values = state.values() if isinstance(state, dict) else ()
    return {value._id for value in values if isinstance(value, Handle)}


def _forget_unmade() -> None:
    owners = list(leaves.values())
    states = [(optimizer.state, key) for optimizer in optimizers for key in optimizer.state]
    held = {owner._gradient._id for owner in owners if owner._gradient is not None}
    unmade = set(query("unmade", Loose([*held.union(*(_ids_in(state[key]) for state, key in states))])))
    for owner in owners:
        if owner._gradient is not None and owner._gradient._id in unmade:
            owner._gradient = None
            gradients.mark_stale([owner])
    for state, key in states:
        if _ids_in(state[key]) & unmade:
            del state[key]


session.after_failure.append(_forget_unmade)
