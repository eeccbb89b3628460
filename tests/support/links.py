"""Joins a server's runs as a client does, from a test process whose `torch` is the real one."""

import contextlib
import secrets
import sys

import httpx

from support.server import ROOT
from torchyard.wire.jobs import decode_job_reply, encode_job

sys.path.append(str(ROOT / "web/python"))  # last, and briefly, so that our `torch` shadows nothing
try:
    from torchyard_client.terminal.network import Poster, WebSocket
    from torchyard_client.transport.connections import SERVER_GONE, HttpConnection, SocketConnection
finally:
    sys.path.pop()

__all__ = [
    "SERVER_GONE",
    "TRANSPORTS",
    "HttpConnection",
    "Poster",
    "Run",
    "SocketConnection",
    "WebSocket",
    "finish_job",
    "start_job",
]

TRANSPORTS = ("socket", "http")


class Run:
    """A new run on `server`, stopped when its `with` block ends."""

    def __init__(self, server):
        self._server = server
        self.id = secrets.token_hex(16)
        self.path = f"/api/v1/runs/{self.id}"
        self.url = server.url + self.path
        response = server.http.post("/api/v1/runs", json={"id": self.id, "build": server.health["build"]})
        assert response.status_code == 201, response.text
        self.ticket = response.json()["ticket"]
        self.carrier = None

    def join(self, transport):
        if transport == "socket":
            self.carrier = WebSocket(self.url, self.ticket)
            return SocketConnection(self.carrier)
        self.carrier = Poster(self.url)
        return HttpConnection(self.carrier, self.ticket)

    def stop(self):
        assert self._server.http.delete(self.path).status_code == 204

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.carrier is not None:
            self.carrier.close()
        with contextlib.suppress(httpx.TransportError):
            self.stop()


def start_job(link, body):
    link.send(encode_job(body))
    link.receive(0)  # an HTTP link holds its latest message until now


def finish_job(link, body):
    """Send a job down a link, and give the engine's last reply."""
    link.send(encode_job(body))
    while "step" in (reply := decode_job_reply(link.receive())):
        pass
    return reply
