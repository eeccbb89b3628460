"""One run: an engine, and the frames that pass between it and its client.

Both transports drive the same three methods: `accept` a frame, `wait` for one to be due, take `next_frame`.
"""

import asyncio
import secrets
import time

from torchyard.runs.pool import Engine
from torchyard.wire import frames
from torchyard.wire.connection import ConnectionLost


class Run:
    def __init__(self, engine: Engine) -> None:
        self.ticket = secrets.token_hex(16)
        self.has_socket = False
        self.last_heard = time.monotonic()
        self.ending: str | None = None
        """Why the engine is gone, once it is."""
        self._engine = engine
        self._channel = frames.Channel()
        self._due = asyncio.Event()
        self._paused = False
        engine.attach(self)

    @property
    def over(self) -> bool:
        """Whether nothing is left to send but the reason for the end."""
        return self.ending is not None and not self._channel.unsent

    @property
    def frame_due(self) -> bool:
        return self.over or self._channel.frame_due(self._engine.backlog)

    def admits(self, ticket: bytes) -> bool:
        return secrets.compare_digest(ticket, self.ticket.encode())

    def accept(self, frame: bytes | memoryview) -> None:
        self.last_heard = time.monotonic()
        if self.over and not self._channel.buffered:
            return
        try:
            data = self._channel.accept(frame)
        except ConnectionLost as error:
            self.end(f"The server refused a frame. {error}")
            return
        if data:
            self._engine.write(data)
        if self._paused and self._channel.buffered < frames.WINDOW_BYTES:
            self._paused = False
            self._engine.resume_output()
        self._notify()

    def rewind(self) -> None:
        """Send again whatever the client has not acknowledged."""
        self._channel.rewind()

    async def wait(self) -> None:
        """Return once a frame is due."""
        while not self.frame_due:
            self._due.clear()
            await self._due.wait()

    def next_frame(self) -> bytes:
        if self.ending is not None and self.over:
            return frames.lost_frame(self.ending)
        return self._channel.next_frame(self._engine.backlog)

    def end(self, reason: str) -> None:
        """Kill the engine and drop what it had said. The first reason is the one that the client hears."""
        self._engine.kill()
        self._channel = frames.Channel()
        self.on_lost(reason)

    def on_output(self, data: bytes) -> None:
        self._channel.write(data)
        if not self._paused and self._channel.buffered >= frames.WINDOW_BYTES:
            self._paused = True
            self._engine.pause_output()
        self._notify()

    def on_drained(self) -> None:
        self._notify()

    def on_lost(self, reason: str) -> None:
        self.ending = self.ending or reason
        self._notify()

    def _notify(self) -> None:
        if self.frame_due:
            self._due.set()
