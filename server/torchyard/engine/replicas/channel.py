"""The coordinator's way to its replicas: a server's pool, or with no server a pool of its own."""

import asyncio
import functools
from collections import deque
from typing import Any, Protocol

from torchyard.engine.system.limits import NO_LIMITS
from torchyard.engine.system.pipe import Pipe
from torchyard.wire import messages, replicas
from torchyard.wire.replicas import ReplicaError


class Line(Protocol):
    def ask(self, *request: Any) -> Any:
        """Raises `ReplicaError`."""

    def dismiss(self, group: int) -> None: ...


def _result(reason: str | None, result: Any) -> Any:
    if reason is not None:
        raise ReplicaError(reason)
    return result


class ServerLine:
    """Also the run's `Connection` from now on, since it must keep what the client sends while it waits."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._kept: deque[bytes] = deque()
        self.send = pipe.send
        pipe.write(replicas.CALL)

    def receive(self, timeout: float | None = None) -> bytes | None:
        return self._kept.popleft() if self._kept else self._pipe.receive(timeout)

    def ask(self, *request: Any) -> Any:
        self._pipe.send(replicas.aside(*request))
        while not (message := self._pipe.receive() or b"").startswith(replicas.ASIDE):
            self._kept.append(message)
        return _result(*messages.unpack(message[1:]))

    def dismiss(self, group: int) -> None:
        self._pipe.send(replicas.aside(replicas.DISMISS, group))


class OwnLine:
    """For `torchyard run`. The pool's loop runs only during a request, and its processes end with this one."""

    def __init__(self, device: str) -> None:
        # An engine on a server has no use for these.
        from torchyard.engine.process.parent import EngineOptions
        from torchyard.pool.local import LocalPool
        from torchyard.pool.replicas import Replicas

        self._loop = asyncio.new_event_loop()
        pool = LocalPool(EngineOptions(device, confined=False))
        self._loop.run_until_complete(pool.start())
        self._groups = Replicas(pool, NO_LIMITS, lambda seats: None)
        self.dismiss = self._groups.dismiss

    def ask(self, *request: Any) -> Any:
        return _result(*self._loop.run_until_complete(self._groups.answer(request)))


own_line = functools.cache(OwnLine)
