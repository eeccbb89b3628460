"""Actions that wait their turn behind reads which the script does not wait for.

An action must not use the session: a display's alarm runs those that are due between any two lines of Python.
"""

import atexit
import contextlib
import struct
from collections import deque
from collections.abc import Callable
from typing import Any

from torchyard.wire import messages
from torchyard.wire.connection import ConnectionLost
from torchyard_client.transport.session import Request, session

MAX_PENDING = 10_000
"""Adding waits for the engine when this many actions are outstanding."""


class Pending:
    """As a submission of the session's, it also runs its actions between frames."""

    positions = range(0)
    hears_errors = False

    def __init__(self) -> None:
        self.actions: deque[tuple[Request | None, Callable[[], None]]] = deque()
        self.on_waiting: Callable[[], None] = lambda: None
        self._delivering = False

    def add(self, request: Request | None, action: Callable[[], None]) -> None:
        self.actions.append((request, action))
        if len(self.actions) >= MAX_PENDING:
            self.settle()
        self.deliver()
        if self.actions:
            self.on_waiting()
        if len(session.lines) >= session.batch:
            session.flush()

    def is_done(self) -> bool:
        return self._awaited() is None

    def deliver(self) -> None:
        self.run_due()
        if self.actions and self not in session.submissions:
            session.submissions.append(self)

    def run_due(self) -> None:
        if self._delivering:
            return
        self._delivering = True
        try:
            while self.actions and self.is_done():
                self.actions.popleft()[1]()
        finally:
            self._delivering = False

    def poll(self) -> None:
        """Send the reads, and take the replies that have come, without waiting for any."""
        if self.actions:
            session.flush()
            while not self.is_done() and session.wait(0):
                self.run_due()
            self.run_due()

    def settle(self) -> None:
        try:
            for request, _ in reversed(list(self.actions)):
                if request is not None:
                    session.wait_for(request)
        finally:
            self.deliver()

    def _awaited(self) -> Request | None:
        try:
            request = self.actions[0][0]
        except IndexError:
            return None
        return None if request is None or request.done else request


pending = Pending()


@atexit.register
def _settle_at_exit() -> None:
    """A script that fails leaves its queue undrained, but what it logged is kept."""
    with contextlib.suppress(ConnectionLost):
        pending.settle()


def when_known(value: Any, use: Callable[[float], None]) -> None:
    """Call `use` with a number's, an array's or a tensor's one value, as soon as order allows. It costs no round trip."""
    is_tensor = hasattr(value, "untyped_storage")
    count = value.numel() if is_tensor else getattr(value, "size", 1)
    if count != 1:
        raise AssertionError(f"Tensor should contain one element (0 dimensions). Was given size: {count}.")
    if not is_tensor:
        number = float(value.item() if hasattr(value, "item") else value)
        pending.add(None, lambda: use(number))
        return
    from torchyard_client.core import internals, reading  # which need the catalog; `ui` loads without it

    if session.recorder is not None:
        session.recorder.refuse_read()
    tensor: Any = value
    if tensor.dtype.name not in reading.FORMATS:
        tensor = tensor.detach().float()
    layout = struct.Struct(f"<{reading.FORMATS[tensor.dtype.name]}")
    if (data := reading.cached(tensor)) is not None:
        pending.add(None, lambda: use(float(layout.unpack(data)[0])))
        return
    # Unlike a `Fetch`, this does not keep the tensor, and with it its graph, alive.
    request = session.request((messages.READ, internals.id_of(tensor), 0, 0, 1), None)

    def arrive() -> None:
        if request.failure is None:
            use(float(layout.unpack(request.result[0])[0]))

    pending.add(request, arrive)
