"""Logged numbers. A tensor's value is fetched in the background, so logging one costs no round trip.

`listeners` is where anything that shows scalars live hears of them, in the order in which they were logged.
"""

import atexit
import contextlib
import struct
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from torchyard.wire import messages
from torchyard.wire.connection import ConnectionLost
from torchyard_client.core import reading
from torchyard_client.core.handle import Handle
from torchyard_client.session import Request, session

MAX_PENDING = 10_000
"""Logging waits for the engine when this many values are outstanding."""


class Scalar(NamedTuple):
    run: str
    tag: str
    step: int
    value: float
    walltime: float


listeners: list[Callable[[Scalar], None]] = []


def announce(scalar: Scalar) -> None:
    for listener in listeners:
        listener(scalar)


class _Pending:
    """Actions that wait their turn. As a submission of the session's, they also run between frames."""

    positions = range(0)  # a call that failed is reported to the script, not to us

    def __init__(self) -> None:
        self._actions: deque[tuple[Request | None, Callable[[], None]]] = deque()

    def add(self, request: Request | None, action: Callable[[], None]) -> None:
        self._actions.append((request, action))
        if len(self._actions) >= MAX_PENDING:
            self.settle()
        self.deliver()

    def is_done(self) -> bool:
        return not self._actions or (request := self._actions[0][0]) is None or request.done

    def deliver(self) -> None:
        while self._actions and self.is_done():
            self._actions.popleft()[1]()
        if self._actions and self not in session.submissions:
            session.submissions.append(self)

    def settle(self) -> None:
        try:
            for request, _ in reversed(self._actions):
                if request is not None:
                    session.wait_for(request)
        finally:
            self.deliver()


_pending = _Pending()
settle = _pending.settle


@atexit.register
def _settle_at_exit() -> None:
    """A script that fails leaves its queue undrained, but what it logged is kept."""
    with contextlib.suppress(ConnectionLost):
        settle()


def after_pending(action: Callable[[], None]) -> None:
    _pending.add(None, action)


def when_known(value: Any, use: Callable[[float], None]) -> None:
    """Call `use` with a number's, an array's or a tensor's one value, as soon as order allows."""
    count = value.numel() if isinstance(value, Handle) else getattr(value, "size", 1)  # type: ignore[attr-defined]
    if count != 1:
        raise AssertionError(f"Tensor should contain one element (0 dimensions). Was given size: {count}.")
    if not isinstance(value, Handle):
        number = float(value.item() if hasattr(value, "item") else value)
        after_pending(lambda: use(number))
        return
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
    request = session.request((messages.READ, tensor._id, 0, 0, 1), None)

    def arrive() -> None:
        if request.failure is None:
            use(float(layout.unpack(request.result[0])[0]))

    _pending.add(request, arrive)
    if len(session.lines) >= session.batch:
        session.flush()
