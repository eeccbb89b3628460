"""How CPython moves a connection's bytes. The browser has its own ways, and never imports this."""

import contextlib
import http.client
import os
import threading
from typing import Any
from urllib.parse import urlsplit

from websockets import Subprotocol
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync import client

from torchyard.wire import frames
from torchyard.wire.connection import Connection
from torchyard_client.transport.connections import (
    HttpConnection,
    Reopened,
    SocketConnection,
    subprotocols,
)
from torchyard_client.transport.retries import Backoff, SleepWatch, print_outage

_SLACK_SECONDS = 20.0
_WATCH_SECONDS = 1.0
_NORMAL_CLOSURE = 1000


class _QuietConnection(client.ClientConnection):
    def ping(self, data: Any = None, **options: Any) -> threading.Event:
        """The library would draw from `random`, and so disturb a script's seeded numbers and `prepare`."""
        return super().ping(data or os.urandom(4), **options)


def connect(run_url: str, ticket: str) -> Connection:
    """Join the run at `.../api/v1/runs/ID`, over HTTP if something on the way refuses WebSockets."""
    try:
        return SocketConnection(WebSocket(run_url, ticket))
    except (OSError, WebSocketException):
        return HttpConnection(Poster(run_url), ticket)


class WebSocket:
    """A thread replaces a connection that drops, so that the run also survives while its script sleeps."""

    def __init__(self, run_url: str, ticket: str) -> None:
        self._url = f"ws{run_url.removeprefix('http')}/socket"
        self._offered = subprotocols(ticket)
        self._socket = self._newest = self._open(self._offered)
        self._finished = False
        self._sleeps = SleepWatch()
        self._news = threading.Condition()
        threading.Thread(target=self._keep_open, name="torchyard-socket", daemon=True).start()

    def send(self, frame: bytes) -> None:
        with contextlib.suppress(ConnectionClosed):
            self._socket.send(frame)

    def receive(self, timeout: float | None) -> bytes | None:
        try:
            return self._socket.recv(timeout, decode=False)
        except TimeoutError:
            return None
        except ConnectionClosed as closed:
            with self._news:
                self._news.notify_all()
                if not self._news.wait_for(
                    lambda: self._newest is not self._socket or self._finished, timeout
                ):
                    return None
            if self._newest is self._socket:
                raise ConnectionError(str(closed)) from closed
            self._socket = self._newest
            raise Reopened from None

    def close(self) -> None:
        self._finish()
        self._newest.close()

    def _open(self, offered: list[str]) -> client.ClientConnection:
        opening = client.connect(
            self._url,
            subprotocols=list(map(Subprotocol, offered)),
            create_connection=_QuietConnection,
            compression=None,
            proxy=None,
            max_size=frames.MAX_FRAME_BYTES,
            max_queue=None,  # the window bounds it, and a full queue would keep pings from being answered
            ping_interval=_SLACK_SECONDS / 2,
            ping_timeout=2 * _SLACK_SECONDS,
            close_timeout=_WATCH_SECONDS,
        )
        return opening.__enter__()

    def _keep_open(self) -> None:
        while not self._finished:
            self._sleeps.look()
            with self._news:
                if self._newest.close_code is None:
                    self._news.wait(_WATCH_SECONDS)
                    continue
            if self._newest.close_code == _NORMAL_CLOSURE or not self._reopen():
                self._finish()

    def _reopen(self) -> bool:
        we_closed_it = (
            self._newest.protocol.close_sent is not None and self._newest.protocol.close_rcvd is None
        )
        backoff = Backoff(self._sleeps, print_outage, was_silent=we_closed_it)
        while not self._finished:
            try:
                socket = self._open([*self._offered, frames.RESUME_SUBPROTOCOL])
            except (OSError, WebSocketException) as error:
                if not backoff.wait(error):
                    break
            else:
                backoff.succeeded()
                with self._news:
                    self._newest = socket
                    self._news.notify_all()
                if self._finished:
                    socket.close()
                return True
        return False

    def _finish(self) -> None:
        with self._news:
            self._finished = True
            self._news.notify_all()


class Poster:
    """Posts exchanges over one connection, which it reopens after a failure."""

    def __init__(self, run_url: str) -> None:
        parts = urlsplit(run_url)
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self._connection = kind(parts.netloc, timeout=frames.MAX_WAIT_SECONDS + _SLACK_SECONDS)
        self._path = f"{parts.path}/exchange"

    def __call__(self, body: bytes) -> tuple[int, bytes]:
        try:
            self._connection.request("POST", self._path, body)
            response = self._connection.getresponse()
            return response.status, response.read()
        except BaseException as error:
            self.close()  # after Ctrl-C too, or the next request would read this one's answer
            if isinstance(error, http.client.HTTPException):
                raise ConnectionError(str(error)) from error
            raise

    def close(self) -> None:
        self._connection.close()
