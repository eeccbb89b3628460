"""A `Connection` to a run on a server, over a WebSocket or over HTTP.

These hold the protocol. The host (a browser's worker, or CPython) supplies only a way to move bytes.
"""

import json
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from torchyard.wire import frames
from torchyard.wire.connection import ConnectionLost
from torchyard_client.transport.retries import Backoff, SleepWatch, print_outage

SERVER_GONE = "The connection to the server was lost. Check that Torchyard is still running, then run again."

_HOLD_SECONDS = 0.02


class Reopened(Exception):
    """A new connection has replaced one that dropped. Frames in either direction may have been lost."""


class Socket(Protocol):
    """A WebSocket that carries binary messages, and opens itself again when it drops."""

    def send(self, frame: bytes) -> None:
        """Send without waiting. From a drop until `receive` reports it, this does nothing."""

    def receive(self, timeout: float | None) -> bytes | None:
        """The next message, or None after `timeout` seconds.

        Raises `Reopened` once for each new connection, and `OSError` when it is empty and closed for good.
        """


Post = Callable[[bytes], tuple[int, bytes]]
"""Posts a body to the run's exchange route, and gives the status and body. Raises `OSError` on failure."""


def subprotocols(ticket: str) -> list[str]:
    """What to offer when opening a run's WebSocket. It is the only header that a browser lets us set."""
    return [frames.SUBPROTOCOL, frames.TICKET_PREFIX + ticket]


def problem_detail(status: int, body: bytes) -> str:
    """The sentence in a server's refusal."""
    try:
        return str(json.loads(body)["detail"])
    except (ValueError, KeyError, TypeError):
        return f"The server answered with HTTP status {status}."


class _RemoteConnection(ABC):
    def __init__(self) -> None:
        self._channel = frames.Channel()
        self._inbox = frames.MessageReader()
        self._lost: str | None = None

    def receive(self, timeout: float | None = None) -> bytes | None:
        deadline = None if timeout is None else time.monotonic() + timeout
        while (message := self._inbox.take()) is None:
            remaining = None if deadline is None else max(0.0, deadline - time.monotonic())
            if not self._advance(remaining) and remaining == 0:
                return None
        return message

    def _advance(self, timeout: float | None) -> bool:
        """Wait for one frame from the server, and say whether it brought data."""
        self._check()
        try:
            frame = self._fetch(timeout)
            if frame and frame[0] == frames.NOTICE:
                print(f"torchyard: {frame[frames.HEADER.size :].decode(errors='replace')}", file=sys.stderr)
                return True  # what was due may be right behind it
            data = b"" if frame is None else self._channel.accept(frame)
        except (ConnectionLost, OSError) as error:
            self._lost = str(error) if isinstance(error, ConnectionLost) else SERVER_GONE
            raise ConnectionLost(self._lost) from None
        self._inbox.feed(data)
        return len(data) > 0

    def _check(self) -> None:
        if self._lost is not None:
            raise ConnectionLost(self._lost)

    @abstractmethod
    def _fetch(self, timeout: float | None) -> bytes | None:
        """Send what is due, and return the server's next frame if one comes in time."""


class SocketConnection(_RemoteConnection):
    """Sends each message at once, and waits only when it is a whole window ahead of the engine."""

    def __init__(self, socket: Socket) -> None:
        super().__init__()
        self._socket = socket

    def send(self, message: bytes) -> None:
        self._check()
        self._channel.write(frames.with_length(message))
        while self._flush():
            self._advance(None)

    def _flush(self) -> bool:
        """Send every frame that is due, and say whether the window held data back."""
        while self._channel.frame_due():
            self._socket.send(self._channel.next_frame())
        return self._channel.unsent > 0

    def _advance(self, timeout: float | None) -> bool:
        brought_data = super()._advance(timeout)
        self._flush()
        return brought_data

    def _fetch(self, timeout: float | None) -> bytes | None:
        try:
            return self._socket.receive(timeout)
        except Reopened:
            self._channel.rewind()
            self._socket.send(self._channel.next_frame())  # even an empty one, for its acknowledgement
            return None


class HttpConnection(_RemoteConnection):
    """Holds the latest message back until the next `receive`, so that a read costs a single request."""

    def __init__(self, post: Post, ticket: str, on_outage: Callable[[bool], None] = print_outage) -> None:
        super().__init__()
        self._post, self._on_outage = post, on_outage
        self._sleeps = SleepWatch()
        self._ticket = ticket.encode()
        self._held_since = 0.0
        self._unanswered = False

    def send(self, message: bytes) -> None:
        self._check()
        if self._channel.unsent and time.monotonic() - self._held_since > _HOLD_SECONDS:
            self._advance(0)
        if not self._channel.unsent:
            self._held_since = time.monotonic()
        self._channel.write(frames.with_length(message))
        while self._channel.unsent > frames.MAX_PAYLOAD_BYTES:
            self._advance(0 if self._channel.frame_due() else None)

    def _fetch(self, timeout: float | None) -> bytes:
        if self._unanswered:  # an interrupt cut the last exchange short, perhaps before it left
            self._channel.rewind()
        self._unanswered = True
        frame = self._channel.next_frame()
        wait = frames.MAX_WAIT_SECONDS if timeout is None else min(timeout, frames.MAX_WAIT_SECONDS)
        if self._channel.frame_due():
            wait = 0  # the engine cannot answer a message whose end is still here
        self._sleeps.look()
        backoff = Backoff(self._sleeps, self._on_outage)
        while True:
            try:
                answer = self._exchange(frame, wait)
            except OSError as error:
                if not backoff.wait(error):
                    raise
                wait = 0  # the answer that was lost may have been the one worth waiting for
            else:
                backoff.succeeded()
                return answer

    def _exchange(self, frame: bytes, wait: float) -> bytes:
        status, body = self._post(frames.EXCHANGE.pack(self._ticket, round(wait * 1000)) + frame)
        if status in (502, 503, 504):
            raise ConnectionError(f"A proxy answered with HTTP status {status}.")
        if status != 200:
            raise ConnectionLost(problem_detail(status, body))
        self._unanswered = False
        return body
