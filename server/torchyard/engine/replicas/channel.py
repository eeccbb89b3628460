"""An engine's channel to its replicas and stored files, through the server that started it."""

from collections import deque
from typing import Any

from torchyard.engine.system.pipe import Pipe
from torchyard.wire import messages, replicas


class ServerChannel:
    """Also the run's `Connection` from now on, since it must keep what the client sends while it waits."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._pending: deque[bytes] = deque()
        self.send = pipe.send
        pipe.write(replicas.CALL)

    def receive(self, timeout: float | None = None) -> bytes | None:
        return self._pending.popleft() if self._pending else self._pipe.receive(timeout)

    def ask(self, *request: Any) -> Any:
        self._pipe.send(replicas.control_message(*request))
        while not (message := self._pipe.receive() or b"").startswith(replicas.CONTROL):
            self._pending.append(message)
        return replicas.result_of(*messages.unpack(message[1:]))

    def release(self, group: int) -> None:
        self._pipe.send(replicas.control_message(replicas.RELEASE, group))
