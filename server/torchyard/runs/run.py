"""One run: an engine, and the frames that pass between it and its client.

Both transports drive the same three methods: `accept` a frame, `wait` for one to be due, take `next_frame`.
Rates are settled once in many frames, by `pace`, so that a frame costs the limits two additions.
"""

import asyncio
import secrets
import time
from collections.abc import Callable

from torchyard.pool.base import Engine, EngineListener
from torchyard.pool.multiplexer import Multiplexer
from torchyard.runs.policy import Rates, RunLimits
from torchyard.wire import frames
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.replicas import CallWatch

_PACE_FRAMES = 64
_PACE_BYTES = 2**20


class Run:
    def __init__(
        self,
        engine: Engine,
        limits: RunLimits,
        rates: Rates,
        on_end: Callable[[str], None],
        on_call: Callable[[Engine, EngineListener], Multiplexer],
    ) -> None:
        self.ticket = secrets.token_hex(16)
        self.evict_socket: Callable[[], object] | None = None
        """While the run has a socket, makes it give way to a new one."""
        self.dropped_at: float | None = None
        """When its socket dropped, until the client is back."""
        self.last_heard = time.monotonic()
        self.ending: str | None = None
        """Why the engine is gone, once it is."""
        self.slowed = False
        """Whether it has ever met a limit on its rate."""
        self._engine = engine
        self._limits = limits
        self._rates = rates
        self._on_end = on_end
        self._on_call = on_call
        self._watch: CallWatch | None = CallWatch()  # until the engine calls for replicas
        self._channel = frames.Channel()
        self._due = asyncio.Event()
        self._paused = False
        self._owes_frame = False
        self._notice: str | None = None
        self._unpaced_frames = self._unpaced_bytes = 0
        self._slowed_until = 0.0
        engine.attach(self)

    @property
    def traffic(self) -> tuple[int, int]:
        """The bytes of messages from the client, and to it."""
        return self._channel.traffic

    @property
    def over(self) -> bool:
        """Whether nothing is left to send but the reason for the end."""
        return self.ending is not None and not self._channel.unsent

    @property
    def frame_due(self) -> bool:
        return self._owes_frame or self.over or self._channel.frame_due(self._engine.backlog)

    def admits(self, ticket: bytes) -> bool:
        return secrets.compare_digest(ticket, self.ticket.encode())

    def accept(self, frame: bytes | memoryview) -> bool:
        """Says whether the caller must await `pace` before it takes in another."""
        self.last_heard = time.monotonic()
        self._unpaced_frames += 1
        self._unpaced_bytes += len(frame)
        if not (self.over and not self._channel.buffered):
            try:
                data = self._channel.accept(frame)
            except ConnectionLost as error:
                self.end(f"The server refused a frame. {error}")
                return False
            if data:
                self._engine.write(data)
            if self._paused and self._channel.buffered < frames.WINDOW_BYTES:
                self._paused = False
                self._engine.resume_output()
            self._notify()
        return self._unpaced_frames >= _PACE_FRAMES or self._unpaced_bytes >= _PACE_BYTES

    async def pace(self, more_bytes: int = 0) -> None:
        """Wait until the client is within its rates. `more_bytes` are those that pass beside its frames."""
        limits, count = self._limits, self._unpaced_frames
        for_frames = self._rates.frames.spend(count)
        for_bytes = self._rates.bytes.spend(self._unpaced_bytes + more_bytes)
        self._unpaced_frames = self._unpaced_bytes = 0
        if (for_frames or for_bytes) and not self.slowed:
            self.slowed = True
            limit = (
                f"{limits.frames_a_second:g} frames a second ({limits.prefix}FRAMES_A_SECOND)"
                if for_frames > for_bytes
                else f"{limits.bytes_a_second / 2**20:g} MiB a second ({limits.prefix}MIB_A_SECOND)"
            )
            self.tell(f"This run is being slowed to the server's limit of {limit}.")
        self._slowed_until = time.monotonic() + max(for_frames, for_bytes)
        await asyncio.sleep(max(for_frames, for_bytes))

    @property
    def being_slowed(self) -> bool:
        return time.monotonic() < self._slowed_until

    def tell(self, notice: str) -> None:
        self._notice = notice
        self.nudge()

    def nudge(self) -> None:
        """Send a frame, even an empty one. It acknowledges, and shows that the connection is alive."""
        self._owes_frame = True
        self._due.set()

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
        if self._notice is not None:
            notice, self._notice = self._notice, None
            return frames.notice_frame(notice)
        self._owes_frame = False
        return self._channel.next_frame(self._engine.backlog)

    def end(self, reason: str) -> None:
        """Kill the engine and drop what it had said. The first reason is the one that the client hears."""
        self._engine.kill()
        self.on_lost(reason)
        self._channel = frames.Channel()
        self._notify()

    def on_output(self, data: bytes) -> None:
        after_call = None
        if self._watch is not None:
            data, after_call = self._watch.split(data)
        self._channel.write(data)
        self._unpaced_bytes += len(data)
        if not self._paused and self._channel.buffered >= frames.WINDOW_BYTES:
            self._paused = True
            self._engine.pause_output()
        self._notify()
        if after_call is not None:
            self._watch = None
            multiplexer = self._engine = self._on_call(self._engine, self)
            multiplexer.on_output(after_call)

    def on_drained(self) -> None:
        self._notify()

    def on_lost(self, reason: str) -> None:
        if self.ending is None:
            self.ending = reason
            self._on_end(reason)
        self._notify()

    def _notify(self) -> None:
        if self.frame_due:
            self._due.set()
