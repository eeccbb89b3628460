"""Frames: how messages cross a network, over a WebSocket and over HTTP alike.

Each direction is one stream of bytes in which every message follows its length, exactly as on an
engine's pipe, so the server relays it without looking inside. A frame carries a slice of that stream,
numbered by its offset, and acknowledges the other direction. Offsets make a repeated frame harmless,
and a sender stays within a window of the last acknowledgement, which bounds every buffer on the way.
"""

import struct

from torchyard.wire import MAX_MESSAGE_BYTES
from torchyard.wire.connection import ConnectionLost

HEADER = struct.Struct("<BQQ")
"""A frame's kind, the stream offset of its payload, and how much of the other stream has been consumed."""

EXCHANGE = struct.Struct("<32sI")
"""What precedes the frame in an HTTP request: the ticket, and how many milliseconds the answer may wait."""

LENGTH = struct.Struct("<I")

DATA = 0
LOST = 1
NOTICE = 2

MAX_PAYLOAD_BYTES = 2 * 2**20
MAX_FRAME_BYTES = HEADER.size + MAX_PAYLOAD_BYTES
WINDOW_BYTES = 8 * 2**20
MAX_WAIT_SECONDS = 20.0

SUBPROTOCOL = "torchyard"
TICKET_PREFIX = "ticket."
RESUME_SUBPROTOCOL = "resume"
"""Offered by a socket that takes the place of one that dropped."""
RESUME_SECONDS = 12 * 3600.0
"""How long a run waits for that socket, and how long a client tries."""


class FrameError(ConnectionLost):
    """The other end broke the rules of the transport."""


def with_length(message: bytes) -> bytes:
    """A message as it appears in a stream."""
    _check_size(len(message))
    return LENGTH.pack(len(message)) + message


def lost_frame(reason: str) -> bytes:
    """The last frame of a run that the server has ended."""
    return HEADER.pack(LOST, 0, 0) + reason.encode()


def notice_frame(text: str) -> bytes:
    """A sentence for the user, outside the stream. The run goes on."""
    return HEADER.pack(NOTICE, 0, 0) + text.encode()


def _check_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise FrameError(f"A message of {size} bytes is over the limit of {MAX_MESSAGE_BYTES}.")


class MessageReader:
    """Cuts a stream back into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def buffered(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes | memoryview) -> None:
        self._buffer += data

    def take(self) -> bytes | None:
        """The next message, or None until all of it has been fed."""
        if len(self._buffer) < LENGTH.size:
            return None
        (size,) = LENGTH.unpack_from(self._buffer)
        _check_size(size)
        end = LENGTH.size + size
        if len(self._buffer) < end:
            return None
        message = bytes(memoryview(self._buffer)[LENGTH.size : end])
        del self._buffer[:end]
        return message


class Channel:
    """One end's account of both streams.

    `backlog`, where a method takes it, counts bytes that arrived but are still waiting to be consumed.
    They are not acknowledged yet, which is how a slow engine holds its client back.
    """

    def __init__(self) -> None:
        self._outgoing = bytearray()  # everything from `_acknowledged` on, kept in case it must be resent
        self._acknowledged = 0
        self._sent = 0
        self._furthest_sent = 0
        self._received = 0
        self._reported = 0

    @property
    def buffered(self) -> int:
        """Bytes written here that the other end has not acknowledged."""
        return len(self._outgoing)

    @property
    def unsent(self) -> int:
        """Bytes written here that no frame has carried yet."""
        return self._acknowledged + len(self._outgoing) - self._sent

    @property
    def traffic(self) -> tuple[int, int]:
        """How many bytes have arrived, and how many were written here."""
        return self._received, self._acknowledged + len(self._outgoing)

    def write(self, data: bytes) -> None:
        self._outgoing += data

    def frame_due(self, backlog: int = 0) -> bool:
        """Whether there is data that the window admits, or so much to acknowledge that it cannot wait."""
        if self.unsent and self._sent - self._acknowledged < WINDOW_BYTES:
            return True
        return self._received - backlog - self._reported >= WINDOW_BYTES // 4

    def next_frame(self, backlog: int = 0) -> bytes:
        """A frame with as much unsent data as it may carry, which can be none."""
        start = self._sent - self._acknowledged
        end = min(len(self._outgoing), start + MAX_PAYLOAD_BYTES, WINDOW_BYTES)
        self._reported = self._received - backlog
        frame = HEADER.pack(DATA, self._sent, self._reported) + memoryview(self._outgoing)[start:end]
        self._sent += end - start
        self._furthest_sent = max(self._furthest_sent, self._sent)
        return frame

    def rewind(self) -> None:
        """Assume that everything unacknowledged was lost on the way, and send it again."""
        self._sent = self._acknowledged

    def accept(self, frame: bytes | memoryview) -> memoryview:
        """Take in a frame, and return the part of its payload that has not arrived before."""
        if not HEADER.size <= len(frame) <= MAX_FRAME_BYTES:
            raise FrameError(f"A frame has {HEADER.size} to {MAX_FRAME_BYTES} bytes, not {len(frame)}.")
        kind, offset, acknowledged = HEADER.unpack_from(frame)
        payload = memoryview(frame)[HEADER.size :]
        if kind == LOST:
            raise ConnectionLost(str(payload, "utf-8", "replace"))
        if kind != DATA:
            raise FrameError(f"A frame has the unknown kind {kind}.")
        if offset > self._received:
            raise FrameError(f"A frame starts at byte {offset}, but only {self._received} have arrived.")
        if offset + len(payload) > self._reported + WINDOW_BYTES:
            raise FrameError(f"A frame is more than {WINDOW_BYTES} bytes ahead of the last acknowledgement.")
        if acknowledged > self._furthest_sent:
            raise FrameError(f"A frame acknowledges {acknowledged} bytes of {self._furthest_sent} sent.")

        if acknowledged > self._acknowledged:
            del self._outgoing[: acknowledged - self._acknowledged]
            self._acknowledged = acknowledged
            self._sent = max(self._sent, acknowledged)
        fresh = payload[self._received - offset :]
        self._received += len(fresh)
        return fresh
