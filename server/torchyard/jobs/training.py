"""One engine's work on a job, as the server hears it."""

import asyncio
from collections import deque
from typing import Any

from torchyard.pool.base import Engine
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.frames import MessageReader, with_length
from torchyard.wire.jobs import decode_job_reply, pieces
from torchyard.wire.messages import CHUNK_BYTES


class Training:
    """The engine is held back while its replies wait, so a slow store costs time and not memory."""

    def __init__(self, engine: Engine, max_bundle_bytes: int) -> None:
        self._engine = engine
        self._max_bundle_bytes = max_bundle_bytes
        self._reader = MessageReader()
        self._replies: deque[bytes] = deque()
        self._changed = asyncio.Event()
        self._ending: str | None = None
        engine.attach(self)

    async def start(self, message: bytes, bundle: bytes = b"") -> None:
        self._engine.write(with_length(message))
        for piece in pieces(bundle):
            while self._engine.backlog > CHUNK_BYTES:
                await self._change()
            self._engine.write(with_length(piece))

    async def next(self) -> dict[str, Any]:
        """What `decode_job_reply` gives, with the pieces before it joined as `bundle`. Raises `ConnectionLost`."""
        parts, size = [], 0
        while "piece" in (reply := await asyncio.to_thread(decode_job_reply, await self._receive())):
            parts.append(reply["piece"])
            size += len(reply["piece"])
            if size > self._max_bundle_bytes:
                raise ConnectionLost("The engine sent a checkpoint that is over the limit.")
        return {**reply, "bundle": await asyncio.to_thread(b"".join, parts) if parts else b""}

    async def _receive(self) -> bytes:
        while not self._replies:
            self._engine.resume_output()
            await self._change()
        return self._replies.popleft()

    async def _change(self) -> None:
        if self._ending is not None:
            raise ConnectionLost(self._ending)
        self._changed.clear()
        await self._changed.wait()

    def on_output(self, data: bytes) -> None:
        self._reader.feed(data)
        while (message := self._reader.take()) is not None:
            self._replies.append(message)
            self._engine.pause_output()
            self._changed.set()

    def on_drained(self) -> None:
        self._changed.set()

    def on_lost(self, reason: str) -> None:
        self._ending = reason
        self._changed.set()
