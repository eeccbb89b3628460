"""The real app and relay in front of engines that only echo, so that a test decides every byte."""

import asyncio
import contextlib
import os
import socket
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import httpx
import uvicorn
import uvloop

from support.server import wait_until
from torchyard.app import Application
from torchyard.assets.build import Build
from torchyard.pool.base import Capacity
from torchyard.pool.local import LocalEngine
from torchyard.pool.parent import Forked
from torchyard.settings import Settings


class Echo:
    """Sends back what it reads, and reads only while `reading` is set."""

    def __init__(self, stream, engine):
        self.reading = threading.Event()
        self.reading.set()
        self.written = self.echoed = 0
        self.server_end, self._write, engine.write = engine, engine.write, self._count
        self.stream = stream
        threading.Thread(target=self._echo, daemon=True).start()

    def _count(self, data):
        self.written += len(data)
        self._write(data)

    def drained(self):
        """How many bytes it has sent back, once that is all that the server has written."""
        wait_until(lambda: self.echoed == self.written)
        return self.echoed

    def _echo(self):
        with self.stream, contextlib.suppress(OSError):
            while (data := self.stream.recv(2**18)) and self.reading.wait(60):
                self.stream.sendall(data)
                self.echoed += len(data)


class EchoPool:
    backend = "echo"
    fallback = ""
    confinement_gaps = ()
    capacity = Capacity(cores=8, memory_bytes=2**40)
    latest = None

    async def acquire(self, limits=None):
        loop = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        forked = Forked(0)
        forked.end("The echo ended.")
        engine = LocalEngine(SimpleNamespace(kill=lambda _: None), forked)
        await loop.create_unix_connection(lambda: engine, sock=ours)
        self.latest = Echo(theirs, engine)
        return engine


@contextlib.contextmanager
def echo_server(index=None, embed=None, limits=None, **options):
    """`limits` are variables, less their prefix."""
    pool = EchoPool()
    build = Build("echo", "echo", index, {}, {}, {}, embed=embed)
    options.setdefault("data_dir", Path(os.environ["TORCHYARD_DATA_DIR"]))
    settings = Settings("token", "127.0.0.1", 0, "cpu", **options)
    with mock.patch.dict(
        os.environ, {f"TORCHYARD_{name}": str(value) for name, value in (limits or {}).items()}
    ):
        app = Application(settings, build, pool)
    server = uvicorn.Server(app.config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=lambda: uvloop.run(server.serve([listener])), daemon=True)
        thread.start()
        wait_until(lambda: server.started)
        with httpx.Client(base_url=url, headers={"Authorization": "Bearer token"}, trust_env=False) as http:
            yield SimpleNamespace(url=url, http=http, health={"build": "echo"}, pool=pool)
        server.should_exit = True
        thread.join(30)
        app.close()
