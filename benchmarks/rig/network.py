"""The benchmark's own loopback servers: a delaying proxy, a WebSocket echo, and the peers' pages."""

import asyncio
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from typing import Any

import uvloop
from websockets.asyncio.server import ServerConnection, serve

from benchmarks.rig.processes import ROOT

HOST = "127.0.0.1"

_FOLDERS = {
    "pages": ROOT / "benchmarks/pages",
    "tensorflow": ROOT / "benchmarks/node_modules/@tensorflow",
    "pyodide": ROOT / "web/node_modules/pyodide",
}


class Proxy:
    """Relays TCP, half of `round_trip_seconds` late each way, and counts what the server sends and is sent.

    It changes no byte, so the server sees the proxy's address in Host and in Origin alike.
    """

    def __init__(self, server_port: int, round_trip_seconds: float = 0) -> None:
        self.bytes_fetched = self.bytes_sent = 0
        self._server_port, self._delay = server_port, round_trip_seconds / 2
        self._counting = threading.Lock()
        self._listener = socket.create_server((HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        _in_background(self._accept)

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                browser, _ = self._listener.accept()
                server = socket.create_connection((HOST, self._server_port))
                for source, sink in ((browser, server), (server, browser)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    underway: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
                    _in_background(self._take, source, underway, source is server)
                    _in_background(self._deliver, underway, sink)

    def _take(
        self, source: socket.socket, underway: SimpleQueue[tuple[float, bytes]], is_fetched: bool
    ) -> None:
        with suppress(OSError):
            while data := source.recv(2**20):
                underway.put((time.monotonic() + self._delay, data))
                with self._counting:
                    self.bytes_fetched += len(data) * is_fetched
                    self.bytes_sent += len(data) * (not is_fetched)
        underway.put((0, b""))

    @staticmethod
    def _deliver(underway: SimpleQueue[tuple[float, bytes]], sink: socket.socket) -> None:
        with suppress(OSError):
            while True:
                due, data = underway.get()
                if not data:
                    return sink.shutdown(socket.SHUT_WR)
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)


@contextmanager
def echo_server() -> Iterator[str]:
    """Gives its address. It has the server's own event loop and WebSocket library, and nothing else."""

    async def echo(connection: ServerConnection) -> None:
        async for message in connection:
            await connection.send(message)

    async def run() -> None:
        async with serve(echo, sock=listener, compression=None):
            await asyncio.to_thread(done.wait)

    listener, done = socket.create_server((HOST, 0)), threading.Event()
    _in_background(uvloop.run, run())
    try:
        yield f"ws://{HOST}:{listener.getsockname()[1]}"
    finally:
        done.set()


class _Files(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        folder, _, rest = path.lstrip("/").partition("/")
        self.directory = str(_FOLDERS.get(folder, _FOLDERS["pages"]))
        return super().translate_path(f"/{rest}")

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "max-age=31536000, immutable")
        # Isolation lets TensorFlow.js use threads.
        self.send_header("Cross-Origin-Opener-Policy", "same-origin")
        self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def page_server() -> Iterator[str]:
    """Gives the address of benchmarks/pages."""
    with ThreadingHTTPServer((HOST, 0), _Files) as server:
        _in_background(server.serve_forever)
        try:
            yield f"http://{HOST}:{server.server_port}/pages"
        finally:
            server.shutdown()


def _in_background(function: Any, *arguments: Any) -> None:
    threading.Thread(target=partial(function, *arguments), daemon=True).start()
