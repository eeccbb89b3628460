"""Logged numbers. A tensor's value is fetched in the background, so logging one costs no round trip.

`listeners` is where anything that shows scalars live hears of them, in the order in which they were logged.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from torchyard.wire import messages
from torchyard_client.stage.pending import pending
from torchyard_client.transport.session import session


class Scalar(NamedTuple):
    run: str  # a SummaryWriter's folder, or nothing for `ui.log`
    tag: str
    step: int
    value: float
    walltime: float


listeners: list[Callable[[Scalar], None]] = []
settle = pending.settle


def announce(scalar: Scalar) -> None:
    for listener in listeners:
        listener(scalar)


def after_pending(action: Callable[[], None]) -> None:
    pending.add(None, action)


def when_known(value: Any, use: Callable[[float], None]) -> None:
    """Call `use` with a number's, an array's or a tensor's one value, as soon as order allows."""
    is_tensor = hasattr(value, "untyped_storage")
    count = value.numel() if is_tensor else getattr(value, "size", 1)
    if count != 1:
        raise AssertionError(f"Tensor should contain one element (0 dimensions). Was given size: {count}.")
    if not is_tensor:
        number = float(value.item() if hasattr(value, "item") else value)
        after_pending(lambda: use(number))
        return
    from torchyard_client.core import internals, reading  # which need the catalog; `ui` loads without it

    if session.recorder is not None:
        session.recorder.refuse_read()
    tensor: Any = value
    if tensor.dtype.name not in reading.FORMATS:
        tensor = tensor.detach().float()
    layout = struct.Struct(f"<{reading.FORMATS[tensor.dtype.name]}")
    if (data := reading.cached(tensor)) is not None:
        after_pending(lambda: use(float(layout.unpack(data)[0])))
        return
    # Unlike a `Fetch`, this does not keep the tensor, and with it its graph, alive.
    request = session.request((messages.READ, internals.id_of(tensor), 0, 0, 1), None)

    def arrive() -> None:
        if request.failure is None:
            use(float(layout.unpack(request.result[0])[0]))

    pending.add(request, arrive)
