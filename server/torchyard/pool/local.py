"""Engines as processes on this machine, with a few kept ready."""

import asyncio
import contextlib
import json
import socket
from collections import deque
from dataclasses import replace
from typing import Any, cast

from torchyard.engine.process.parent import EngineOptions
from torchyard.engine.process.probe import Findings
from torchyard.engine.system import host
from torchyard.engine.system.limits import NO_LIMITS, EngineLimits, Offer, Usage
from torchyard.pool import reasons
from torchyard.pool.base import SPARES, Capacity, EngineListener, EngineUnavailable, NoRoom, unavailable
from torchyard.pool.parent import Forked, ForkParent
from torchyard.wire.frames import WINDOW_BYTES, MessageReader

_START_SECONDS = 300.0
_EXIT_SECONDS = 2.0


class LocalEngine(asyncio.Protocol):
    """The server's end of one engine's socket. Output goes straight from the event loop to the listener."""

    _transport: asyncio.Transport

    def __init__(self, parent: ForkParent, forked: Forked) -> None:
        self._parent = parent
        self._forked = forked
        self._ending = forked.ending
        self._listener: EngineListener | None = None
        self._lost = False
        self._first_output = MessageReader()
        self.greeting: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()

    @property
    def alive(self) -> bool:
        return not (self._ending.done() or self._transport.is_closing())

    @property
    def backlog(self) -> int:
        return self._transport.get_write_buffer_size()

    @property
    def usage(self) -> Usage:
        return self._forked.usage

    async def assign(self, limits: EngineLimits) -> None:
        try:
            await self._parent.assign(self._forked, limits)
        except BaseException:
            self.kill()
            raise

    def attach(self, listener: EngineListener) -> None:
        self._listener = listener
        if self._lost:
            asyncio.get_running_loop().call_soon(self._report_loss, self._ending)
        self.resume_output()

    def write(self, data: bytes | memoryview) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def pause_output(self) -> None:
        if not self._transport.is_closing():
            self._transport.pause_reading()

    def resume_output(self) -> None:
        if not self._transport.is_closing():
            self._transport.resume_reading()

    def offer(self, offer: Offer | None) -> None:
        self._parent.offer(self._forked, offer)

    def kill(self) -> None:
        self._listener = None
        self._parent.kill(self._forked)
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(high=WINDOW_BYTES // 4, low=WINDOW_BYTES // 4)

    def data_received(self, data: bytes) -> None:
        if self._listener is not None:
            self._listener.on_output(data)
        elif not self.greeting.done():
            self._first_output.feed(data)
            if (message := self._first_output.take()) is not None:
                self.pause_output()
                self.greeting.set_result(json.loads(message))

    def resume_writing(self) -> None:
        if self._listener is not None:
            self._listener.on_drained()

    def eof_received(self) -> None:
        self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        # The socket closes just before the process ends, and only its exit status tells the reason.
        self._ending.add_done_callback(self._report_loss)
        asyncio.get_running_loop().call_later(_EXIT_SECONDS, self._parent.kill, self._forked)

    def _report_loss(self, ending: asyncio.Future[str]) -> None:
        self._lost = True
        if not self.greeting.done():
            self.greeting.set_result({"error": ending.result()})
        if self._listener is not None:
            self._listener.on_lost(ending.result())


class LocalPool:
    def __init__(self, options: EngineOptions, *, gpu_part: float = 1.0) -> None:
        """`gpu_part` is how much of the GPU's memory its engines may hold together."""
        self.backend = self.fallback = ""
        self.findings: Findings | None = None
        self.confinement_gaps: list[str] = []
        self.capacity = Capacity(host.cores(), options.total_memory_bytes)
        self._options = options
        self._gpu_part = gpu_part
        self._parent: ForkParent | None = None
        self._spares: deque[asyncio.Task[LocalEngine]] = deque()
        self._closed = False

    async def start(self) -> None:
        # Alone, since two that start together can each take the room that the other needs.
        self._spares.append(asyncio.create_task(self._launch(self._live_parent())))
        await self._spares[0]
        self._refill()

    async def acquire(self, limits: EngineLimits = NO_LIMITS) -> LocalEngine:
        # Every spare may have died while it waited, and the first new one may meet a parent that is dying.
        failure = reasons.PARENT_DIED
        for _ in range(SPARES + 2):
            parent = self._live_parent()
            try:
                engine = await self._take(parent, limits.replica)
            except NoRoom:
                raise
            except EngineUnavailable as error:
                failure = str(error)
                continue
            await engine.assign(limits)
            if engine.alive:
                self._refill()
                return engine
            engine.kill()
        raise EngineUnavailable(failure)

    async def close(self) -> None:
        self._closed = True
        if self._parent is not None:
            await self._parent.close()
        for spare in await asyncio.gather(*self._spares, return_exceptions=True):
            if isinstance(spare, LocalEngine):
                spare.kill()
        self._spares.clear()

    def _live_parent(self) -> ForkParent:
        if self._closed:
            raise EngineUnavailable(reasons.SHUTTING_DOWN)
        if self._parent is None or not self._parent.alive:
            self._parent = ForkParent(self._options, self.findings)
        return self._parent

    def _refill(self) -> None:
        parent = self._live_parent()
        while len(self._spares) < SPARES:
            self._spares.append(asyncio.create_task(self._launch(parent)))

    async def _take(self, parent: ForkParent, replica: bool) -> LocalEngine:
        while self._spares and not replica:  # a spare is confined already, and so could join no group
            with contextlib.suppress(NoRoom):
                return await self._spares.popleft()
        return await self._launch(parent, replica)

    async def _launch(self, parent: ForkParent, replica: bool = False) -> LocalEngine:
        try:
            async with asyncio.timeout(_START_SECONDS):
                findings = await parent.ready()
                if self.findings is None:
                    self._learn(findings)
                if findings.gpus:
                    await parent.wait_for_killed()
                engine = await _connect(parent, self.capacity.gpu_bytes, replica)
                try:
                    greeting = await engine.greeting
                    if "error" in greeting:
                        raise unavailable(greeting["error"])
                except BaseException:
                    engine.kill()
                    raise
        except TimeoutError:
            raise EngineUnavailable(f"No engine started within {_START_SECONDS:g} seconds.") from None
        if replica:
            return engine
        self.backend, self.confinement_gaps = greeting["backend"], greeting["gaps"]
        self.capacity = replace(self.capacity, threads=greeting["threads"])
        # A program that held part of the GPU at the start may have left since.
        self._offer(greeting["gpu_free"])
        return engine

    def _learn(self, findings: Findings) -> None:
        self.findings, self.fallback = findings, findings.fallback
        self.capacity = replace(
            self.capacity,
            gpus=findings.gpus,
            gpu_seat_bytes=self._options.gpu_seat_bytes,
            context_bytes=findings.context_bytes,
            context_host_bytes=findings.context_host_bytes,
        )
        self._offer(findings.free_bytes)

    def _offer(self, free: int) -> None:
        part = int(self.findings.total_bytes * self._gpu_part) if self.findings else 0
        self.capacity = replace(self.capacity, gpu_bytes=max(self.capacity.gpu_bytes, min(free, part)))


async def _connect(parent: ForkParent, gpu_bytes: int, replica: bool) -> LocalEngine:
    ours, theirs = socket.socketpair()
    try:
        with theirs:
            forked = await parent.fork(theirs, gpu_bytes, replica)
    except BaseException:
        ours.close()
        raise
    engine = LocalEngine(parent, forked)
    await asyncio.get_running_loop().create_unix_connection(lambda: engine, sock=ours)
    return engine
