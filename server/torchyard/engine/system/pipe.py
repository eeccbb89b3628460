"""A `Connection` over a local stream socket: each message follows its length."""

import select
import socket

from torchyard.wire import MAX_MESSAGE_BYTES
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.frames import MessageReader, with_length

_READ_BYTES = 256 * 1024
_READ_AHEAD_BYTES = 2 * MAX_MESSAGE_BYTES
"""More than a client may have unanswered, so only one that never reads is made to wait."""


class Pipe:
    def __init__(self, stream: socket.socket, lost: str = "The engine stopped unexpectedly.") -> None:
        stream.setblocking(False)
        self._stream = stream
        self._lost = lost
        self._reader = MessageReader()
        self._buffer = memoryview(bytearray(_READ_BYTES))

    def send(self, message: bytes) -> None:
        self.write(with_length(message))

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._stream.send(rest) :]
            except BlockingIOError:
                # Keep reading while the socket is full, or two large messages that cross would deadlock.
                readable = [self._stream] if self._reader.buffered < _READ_AHEAD_BYTES else []
                if select.select(readable, [self._stream], [])[0]:
                    self._read()
            except OSError as error:
                raise ConnectionLost(self._lost) from error

    def receive(self, timeout: float | None = None) -> bytes | None:
        while (message := self._reader.take()) is None:
            if not select.select([self._stream], [], [], timeout)[0]:
                return None
            self._read()
        return message

    def _read(self) -> None:
        try:
            size = self._stream.recv_into(self._buffer)
        except BlockingIOError:
            return
        except OSError as error:
            raise ConnectionLost(self._lost) from error
        if not size:
            raise ConnectionLost(self._lost)
        self._reader.feed(self._buffer[:size])
