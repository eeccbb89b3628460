"""The two ways in which a worker moves frames, in the shapes that `torchyard_client.transport.connections` asks for."""

import time
from typing import Any

from torchyard.wire import frames
from torchyard_client.browser.waiting import Waiter
from torchyard_client.transport.connections import Reopened

# web/src/worker/network.ts gives the same numbers in place of a size.
_NOTHING_YET = -1
_REOPENED = -3
_REFUSED = -4

_HEADER_ROOM = 1024

frame_buffer = bytearray(frames.MAX_PAYLOAD_BYTES + _HEADER_ROOM)
"""Each frame passes through here, in either direction."""
_view = memoryview(frame_buffer)


class WorkerSocket:
    def __init__(self, network: Any, waiter: Waiter) -> None:
        self._send = network.send
        self._take = network.take
        self._waiter = waiter

    def send(self, frame: bytes) -> None:
        _view[: len(frame)] = frame
        self._send(len(frame))

    def receive(self, timeout: float | None) -> bytes | None:
        if timeout == 0:
            self._waiter.breathe()
        deadline = None if timeout is None else time.monotonic() + timeout
        while (size := self._take()) == _NOTHING_YET:
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                return None
            self._waiter.wait(left)
        if size < 0:
            raise Reopened if size == _REOPENED else ConnectionError("The socket is closed.")
        return bytes(_view[:size])


def post(network: Any, body: bytes) -> tuple[int, bytes]:
    _view[: len(body)] = body
    size = network.post(len(body))
    if size < 0:
        raise (ConnectionRefusedError if size == _REFUSED else OSError)("The request failed.")
    return network.status, bytes(_view[:size])
