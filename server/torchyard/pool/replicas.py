"""Starts groups of replicas for one run, and passes messages between them and the run's engine."""

import asyncio
import itertools
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torchyard.engine.system.limits import EngineLimits
from torchyard.pool.base import Engine, EngineUnavailable, Pool
from torchyard.wire import messages, replicas
from torchyard.wire.frames import WINDOW_BYTES, FrameError, MessageReader, with_length
from torchyard.wire.replicas import MAX_REPLICAS, PATIENCE_SECONDS, ReplicaError

logger = logging.getLogger(__name__)

_JOIN_SECONDS = 120
_NCCL_JOIN_SECONDS = 60


class _Member:
    """A replica's listener. It is paused while a message of its waits to be fetched."""

    def __init__(self, group: "_Group", rank: int, engine: Engine) -> None:
        self.engine = engine
        self._group, self._rank = group, rank
        self._reader = MessageReader()

    def on_output(self, data: bytes) -> None:
        self._reader.feed(data)
        try:
            while (message := self._reader.take()) is not None:
                self._group.heard.append((self._rank, message))
                self.engine.pause_output()
                self._group.changed.set()
        except FrameError as error:
            self.on_lost(str(error))

    def on_drained(self) -> None:
        self._group.changed.set()

    def on_lost(self, reason: str) -> None:
        self._group.end(f"Replica {self._rank} was lost. {reason}")


class _Group:
    def __init__(self, size: int) -> None:
        self.on_end: Callable[[], None] = lambda: None
        self.members: list[_Member] = []
        self.heard: deque[tuple[int, bytes]] = deque()
        self.changed = asyncio.Event()
        self._size = size
        self._ending: str | None = None

    async def form(self, pool: Pool, limits: EngineLimits, why_gloo: str | None) -> tuple[str, str | None]:
        """Gives the backend, and why it is not NCCL. Until all are confined, they hear only from us and each other."""
        for rank in range(self._size):
            engine = await pool.acquire(limits)
            if self._ending is not None:
                engine.kill()
                raise ReplicaError(self._ending)
            self.members.append(_Member(self, rank, engine))
            engine.attach(self.members[rank])
            await self.post(rank, messages.pack([rank, self._size, why_gloo]))
        joined: list[tuple[str, str | None]] = []
        while len(joined) < self._size:
            rank, message = await self.fetch(_JOIN_SECONDS if why_gloo else _NCCL_JOIN_SECONDS)
            match messages.unpack(message):
                case [replicas.SHARE, _, _]:
                    for other in set(range(self._size)) - {rank}:
                        await self.post(other, message)
                case [replicas.JOINED, backend, why, gaps]:
                    if gaps and not pool.confinement_gaps:
                        raise ReplicaError(f"Replica {rank} could not be confined. {' '.join(gaps)}")
                    joined.append((backend, why))
                case [replicas.FAILED, reason]:
                    raise ReplicaError(f"Replica {rank} could not join its group: {reason}")
        self.check()
        return joined[0]

    async def post(self, rank: int, message: bytes) -> None:
        engine = self.members[rank].engine
        await self._until(lambda: engine.backlog <= WINDOW_BYTES // 4, PATIENCE_SECONDS)
        engine.write(with_length(message))

    async def fetch(self, seconds: float | None) -> tuple[int, bytes]:
        await self._until(lambda: bool(self.heard), seconds)
        rank, message = self.heard.popleft()
        if all(other != rank for other, _ in self.heard):
            self.members[rank].engine.resume_output()
        return rank, message

    def end(self, reason: str) -> None:
        if self._ending is None:
            self._ending = reason
            for member in self.members:
                member.engine.kill()
            self.members.clear()
            self.heard.clear()
            self.changed.set()
            self.on_end()

    def check(self) -> None:
        if self._ending is not None:
            raise ReplicaError(self._ending)

    async def _until(self, condition: Callable[[], bool], seconds: float | None) -> None:
        try:
            async with asyncio.timeout(seconds):
                while self._ending is None and not condition():
                    self.changed.clear()
                    await self.changed.wait()
        except TimeoutError:
            self.end(f"A replica was lost: it did not answer for {seconds:g} seconds.")
        self.check()


class Replicas:
    """One run's groups. `claim(n)` takes n seats or raises `ReplicaError`; a negative n gives them back."""

    def __init__(self, pool: Pool, limits: EngineLimits, claim: Callable[[int], None]) -> None:
        self._pool, self._limits, self._claim = pool, limits, claim
        self._groups: dict[int, _Group] = {}
        self._numbers = itertools.count()

    @property
    def engines(self) -> list[Engine]:
        return [member.engine for group in self._groups.values() for member in group.members]

    async def answer(self, request: Any) -> tuple[str | None, Any]:
        try:
            return None, await self._serve(request)
        except (ReplicaError, EngineUnavailable, FrameError) as error:
            return str(error), None

    def release(self, number: int) -> None:
        if group := self._groups.pop(number, None):
            group.end("The replicas were given back.")

    def close(self) -> None:
        for number in list(self._groups):
            self.release(number)

    async def _serve(self, request: Any) -> Any:
        match request:
            case [replicas.ACQUIRE, int(size)] if 2 <= size <= MAX_REPLICAS:
                return await self._acquire(size)
            case [replicas.SEND, int(number), int(rank), bytes(message)] if number in self._groups:
                group = self._groups[number]
                group.check()
                if 0 <= rank < len(group.members):
                    return await group.post(rank, message)
            case [replicas.RECEIVE, int(number), bool(due)] if number in self._groups:
                return await self._groups[number].fetch(PATIENCE_SECONDS if due else None)
        raise ReplicaError("The server did not understand a request about replicas.")

    async def _acquire(self, size: int) -> tuple[int, str, str | None]:
        self._claim(size)
        number, capacity = next(self._numbers), self._pool.capacity
        threads = min(self._limits.threads, max(capacity.cores // max(size, capacity.devices), 1))
        limits = replace(self._limits, replica=True, threads=threads)
        why_gloo = None
        if capacity.gpus < size:
            why_gloo = replicas.SHARED_GPU if capacity.gpus else "the replicas do not compute with CUDA"
        try:
            while True:
                group = self._groups[number] = _Group(size)
                try:
                    backend, why_gloo = await group.form(self._pool, limits, why_gloo)
                except ReplicaError as error:
                    if why_gloo or number not in self._groups:
                        raise
                    # With new replicas, since NCCL can leave the others waiting for good, or crash.
                    why_gloo = f"NCCL's group did not form. {error}"
                    logger.warning("Replicas fall back to gloo: %s", why_gloo)
                    group.end(why_gloo)
                else:
                    group.on_end = lambda: self._claim(-size)
                    return number, backend, why_gloo
        except BaseException:
            self.release(number)
            self._claim(-size)
            raise
