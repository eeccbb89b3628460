"""`zero_grad` as one call, which a prepared step can record whatever the gradients are at the time."""

import functools
from collections.abc import Callable
from typing import Any

from torchyard_client.core.gradients import clear_grads
from torchyard_client.transport.session import session


def patch_zero_grad(owner: Any, parameters_of: Callable[[Any], list[Any]]) -> None:
    original = owner.zero_grad

    @functools.wraps(original)
    def zero_grad(self: Any, set_to_none: bool = True) -> None:
        if set_to_none:
            clear_grads(parameters_of(self))
            return
        if session.recorder is not None:
            session.recorder.zero_grads(parameters_of(self))
        with session.unrecorded():
            original(self, set_to_none=False)

    owner.zero_grad = zero_grad
