"""Carries requests for replicas in a run's stream, in place of its engine. `torchyard.wire.replicas` has the rules."""

import asyncio
from dataclasses import replace
from typing import Any

from torchyard.engine.system.limits import Offer, Usage
from torchyard.pool.base import Engine, EngineListener
from torchyard.pool.replicas import Replicas
from torchyard.wire import MAX_MESSAGE_BYTES, messages, replicas
from torchyard.wire.frames import FrameError, MessageReader, with_length
from torchyard.wire.messages import ProtocolError


class Multiplexer:
    """Passes whole messages on, so that the server's own can go between them."""

    def __init__(self, engine: Engine, listener: EngineListener, groups: Replicas) -> None:
        self._engine, self._listener, self._groups = engine, listener, groups
        self._from_client, self._from_engine = MessageReader(), MessageReader()
        self._answering: asyncio.Task[None] | None = None
        self.pause_output = engine.pause_output
        self.resume_output = engine.resume_output
        self.on_drained = listener.on_drained

    @property
    def backlog(self) -> int:
        return self._engine.backlog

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
                self._engine.write(with_length(message))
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
            case _ if self._answering is None and self.backlog <= 2 * MAX_MESSAGE_BYTES:
                self._answering = asyncio.create_task(self._answer(request))
            case _:
                raise ProtocolError("It asked again without waiting for an answer.")

    async def _answer(self, request: Any) -> None:
        answer = await self._groups.answer(request)
        self._answering = None
        try:
            self._engine.write(with_length(replicas.control_message(*answer)))
        except FrameError as error:
            self.on_lost(str(error))
