"""How CPython moves a link's bytes. The browser has its own ways, and never imports this."""

import contextlib
import http.client
from urllib.parse import urlsplit

from websockets import Subprotocol
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync import client

from torchyard.wire import frames
from torchyard.wire.connection import Connection
from torchyard_client.link import HttpLink, SocketLink, subprotocols

_SLACK_SECONDS = 40.0


def connect(run_url: str, ticket: str) -> Connection:
    """Join the run at `.../api/v1/runs/ID`, over HTTP if something on the way refuses WebSockets."""
    try:
        return SocketLink(WebSocket(run_url, ticket))
    except (OSError, WebSocketException):
        return HttpLink(Poster(run_url), ticket)


class WebSocket:
    def __init__(self, run_url: str, ticket: str) -> None:
        self._resources = contextlib.ExitStack()
        opening = client.connect(
            f"ws{run_url.removeprefix('http')}/socket",
            subprotocols=list(map(Subprotocol, subprotocols(ticket))),
            compression=None,
            proxy=None,
            max_size=frames.MAX_FRAME_BYTES,
            max_queue=None,  # the window bounds it, and a full queue would keep pings from being answered
            ping_timeout=_SLACK_SECONDS,
        )
        self._socket = self._resources.enter_context(opening)

    def send(self, frame: bytes) -> None:
        with contextlib.suppress(ConnectionClosed):
            self._socket.send(frame)

    def receive(self, timeout: float | None) -> bytes | None:
        try:
            return self._socket.recv(timeout, decode=False)
        except TimeoutError:
            return None
        except ConnectionClosed as closed:
            raise ConnectionError(str(closed)) from closed

    def close(self) -> None:
        self._resources.close()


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
