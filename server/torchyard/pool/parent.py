"""The server's handle on `torchyard.engine.process.parent`."""

import asyncio
import contextlib
import itertools
import json
import logging
import os
import signal
import socket
import subprocess
from dataclasses import asdict

from torchyard.engine.process import parent
from torchyard.engine.process.parent import EngineOptions
from torchyard.engine.process.probe import Findings
from torchyard.engine.system.limits import EngineLimits, Offer, Usage
from torchyard.pool import reasons
from torchyard.pool.base import EngineUnavailable
from torchyard.pool.environment import engine_environment

logger = logging.getLogger(__name__)

_EXIT_SECONDS = 5.0


class _Log(asyncio.Protocol):
    """Engines write their errors to a pipe, so that none of them holds the server's terminal or log file."""

    def data_received(self, data: bytes) -> None:
        for line in data.decode(errors="replace").splitlines():
            logger.warning("engine: %s", "".join(char if char.isprintable() else " " for char in line))


class Forked:
    """What the parent has told of one engine."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.limits = EngineLimits()
        self.usage = Usage()
        self.heard = asyncio.Event()
        """Set once its limits are in force, or it has ended."""
        self.ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def end(self, reason: str) -> None:
        self.ending.set_result(reason)
        self.heard.set()


class ForkParent:
    """Starts the process at once. Create it on the main thread: on Linux it dies with its thread."""

    def __init__(self, options: EngineOptions, findings: Findings | None = None) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                parent.command(theirs.fileno(), options, findings),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=engine_environment(options.datasets),
                start_new_session=True,
            )
        self._numbers = itertools.count()
        self._engines: dict[int, Forked] = {}
        self._dying: set[asyncio.Future[str]] = set()
        self._findings = findings
        self._settled = asyncio.Event()
        self._failure: str | None = None
        self._listening = asyncio.create_task(self._listen())

    @property
    def alive(self) -> bool:
        return self._failure is None

    async def ready(self) -> Findings:
        await self._settled.wait()
        if self._failure is not None or self._findings is None:
            raise EngineUnavailable(self._failure)
        return self._findings

    async def fork(self, stream: socket.socket, gpu_bytes: int, replica: bool = False) -> Forked:
        """Start an engine on `stream`. `gpu_bytes` is what all engines may hold from now on, contexts included."""
        await self.ready()
        number, action = next(self._numbers), parent.FORK_REPLICA if replica else parent.FORK
        details = json.dumps({"gpu_bytes": gpu_bytes}).encode()
        try:
            command = parent.COMMAND.pack(action, number, len(details)) + details
            socket.send_fds(self._control, [command], [stream.fileno()])
        except OSError as error:
            raise EngineUnavailable(reasons.PARENT_DIED) from error
        self._engines[number] = Forked(number)
        return self._engines[number]

    async def assign(self, engine: Forked, limits: EngineLimits) -> None:
        engine.limits = limits
        self._command(parent.ASSIGN, engine, json.dumps(asdict(limits)).encode())
        await engine.heard.wait()

    def offer(self, engine: Forked, offer: Offer | None) -> None:
        self._command(parent.OFFER, engine, json.dumps(offer and asdict(offer)).encode())

    def kill(self, engine: Forked) -> None:
        self._command(parent.KILL, engine)
        self._dying.add(engine.ending)
        engine.ending.add_done_callback(self._dying.discard)

    async def wait_for_killed(self) -> None:
        """An engine holds its part of the GPU until its process is gone."""
        if self._dying:
            await asyncio.wait(self._dying, timeout=_EXIT_SECONDS)

    def _command(self, action: int, engine: Forked, details: bytes = b"") -> None:
        if engine.number in self._engines:
            with contextlib.suppress(OSError):
                self._control.send(parent.COMMAND.pack(action, engine.number, len(details)) + details)

    async def close(self) -> None:
        """Return once the parent and all its engines are gone."""
        if self.alive:
            self._failure = reasons.SHUTTING_DOWN
            with contextlib.suppress(OSError):
                self._control.shutdown(socket.SHUT_WR)
            # Left to itself it collects its engines, so that none lingers as a zombie.
            await asyncio.wait([self._listening], timeout=_EXIT_SECONDS if self._settled.is_set() else 0)
            if not self._listening.done():
                self._kill_group()
        await self._listening

    async def _listen(self) -> None:
        log, _ = await asyncio.get_running_loop().connect_read_pipe(_Log, self._process.stdout)
        reader, writer = await asyncio.open_unix_connection(sock=self._control.dup())
        try:
            with contextlib.suppress(ConnectionError):
                async for line in reader:
                    self._hear(line)
        finally:
            self._kill_group()
            status = self._process.wait()
            if self._failure is None and not self._settled.is_set():
                self._failure = f"PyTorch failed to load (exit status {status}). The server's log says why."
            self._failure = self._failure or reasons.PARENT_DIED
            self._settled.set()
            while self._engines:
                self._engines.popitem()[1].end(self._failure)
            for resource in (writer, log, self._control):
                resource.close()

    def _hear(self, line: bytes) -> None:
        match json.loads(line):
            case {"engine": number, "usage": usage}:
                self._engines[number].usage = Usage(**usage)
                self._engines[number].heard.set()
            case {"engine": number, "status": status} as end:
                engine = self._engines.pop(number)
                engine.end(reasons.describe_end(status, engine.limits, end.get("limit"), end.get("name", "")))
            case {"findings": findings}:
                self._findings = Findings(**findings)
            case {"error": message}:
                self._failure = message
        self._settled.set()

    def _kill_group(self) -> None:
        # The parent has not been waited for, so its id still names this group and no other.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
