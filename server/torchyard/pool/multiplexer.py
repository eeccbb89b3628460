"""Carries requests for replicas and stored files in a run's stream, in place of its engine.

`torchyard.wire.replicas` has the rules.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from torchyard.engine.system.limits import Offer, Usage
from torchyard.pool.base import Engine, EngineListener
from torchyard.pool.replicas import Replicas
from torchyard.wire import MAX_MESSAGE_BYTES, messages, replicas, stored
from torchyard.wire.frames import FrameError, MessageReader, with_length
from torchyard.wire.messages import ProtocolError

ReadFile = Callable[[str, str, int, int], Awaitable[bytes]]
"""Takes a store, a SHA-256, a start and a count. Raises `OSError`."""


class Multiplexer:
    """Passes whole messages on, so that the server's own can go between them."""

    def __init__(
        self, engine: Engine, listener: EngineListener, groups: Replicas, read_file: ReadFile
    ) -> None:
        self._read_file = read_file
        self._written = 0
        self._own: deque[range] = deque()
        """Where the server's answers lie in what was written, until the engine has taken them."""
        self._engine, self._listener, self._groups = engine, listener, groups
        self._from_client, self._from_engine = MessageReader(), MessageReader()
        self._answering: asyncio.Task[None] | None = None
        self.pause_output = engine.pause_output
        self.resume_output = engine.resume_output
        self.on_drained = listener.on_drained

    @property
    def backlog(self) -> int:
        """Of the client's bytes alone, since it is what the client is not acknowledged."""
        taken = self._forget_taken()
        return self._written - taken - sum(answer.stop - max(answer.start, taken) for answer in self._own)

    @property
    def usage(self) -> Usage:
        """With that of its present replicas, so that a run is not idle while they work."""
        own = self._engine.usage
        usages = [own, *(engine.usage for engine in self._groups.engines)]
        fields = ("cpu_seconds", "working_seconds", "memory_bytes", "device_bytes")
        return replace(own, **{name: sum(getattr(usage, name) for usage in usages) for name in fields})

    def attach(self, listener: EngineListener) -> None:
        self._listener = listener

    def write(self, data: bytes | memoryview) -> None:
        self._from_client.feed(data)
        try:
            while (message := self._from_client.take()) is not None:
                self._write(with_length(message))
        except FrameError as error:
            self.on_lost(str(error))

    def offer(self, offer: Offer | None) -> None:
        for engine in (self._engine, *self._groups.engines):
            engine.offer(offer)

    def kill(self) -> None:
        self._engine.kill()
        if self._answering is not None:
            self._answering.cancel()
        self._groups.close()

    def on_output(self, data: bytes) -> None:
        self._from_engine.feed(data)
        try:
            while (message := self._from_engine.take()) is not None:
                if message.startswith(replicas.CONTROL):
                    self._take(messages.unpack(message[1:]))
                else:
                    self._listener.on_output(with_length(message))
        except (FrameError, ProtocolError) as error:
            self.on_lost(f"The engine broke the rules of its stream. {error}")

    def on_lost(self, reason: str) -> None:
        self.kill()
        self._listener.on_lost(reason)

    def _take(self, request: Any) -> None:
        match request:
            case [replicas.RELEASE, int(number)]:
                self._groups.release(number)
            case _ if self._answering is None and self._engine.backlog <= 2 * MAX_MESSAGE_BYTES:
                self._answering = asyncio.create_task(self._answer(request))
            case _:
                raise ProtocolError("It asked again without waiting for an answer.")

    async def _answer(self, request: Any) -> None:
        match request:
            case [replicas.READ, *what]:
                answer = await self._read(what)
            case _:
                answer = await self._groups.answer(request)
        self._answering = None
        try:
            data = with_length(replicas.control_message(*answer))
        except FrameError as error:
            self.on_lost(str(error))
            return
        self._forget_taken()
        self._own.append(range(self._written, self._written + len(data)))
        self._write(data)

    async def _read(self, what: list[Any]) -> tuple[str | None, Any]:
        match what:
            case [str(store), str(name), int(start), int(count)] if (
                0 <= start < 2**60 and 0 <= count <= stored.PIECE_BYTES
            ):
                try:
                    return None, await self._read_file(store, name, start, count)
                except OSError as error:
                    return error.strerror or str(error), None
        return "That is no piece of a stored file.", None

    def _write(self, data: bytes) -> None:
        self._written += len(data)
        self._engine.write(data)

    def _forget_taken(self) -> int:
        """Gives the number of bytes that the engine has taken."""
        taken = self._written - self._engine.backlog
        while self._own and self._own[0].stop <= taken:
            self._own.popleft()
        return taken
