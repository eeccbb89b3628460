"""How a run's engine reaches its replicas and stored files: through the server, on the stream that it already has.

The engine first writes `CALL` where a message's length would stand. From then on, in both directions, a
message that begins with `CONTROL` is between the engine and the server, and the client never sees it. The
engine asks one thing at a time. The answer is `[None, result]`, or `[reason, None]` if it cannot be done.
"""

from collections.abc import Callable
from typing import Any, Protocol

from torchyard.wire import messages
from torchyard.wire.frames import LENGTH

MAX_REPLICAS = 16
EXCHANGES = ("plain", "half", "partial", "top_k", "threshold")
PATIENCE_SECONDS = 300
"""How long anything waits for a replica that is alive, but does not answer."""

SHARED_GPU = "the replicas share a GPU"

_CALL_LENGTH = 2**32 - 1
CALL = LENGTH.pack(_CALL_LENGTH)
CONTROL = b"\xc1"
"""No value in msgpack begins with this byte."""

ACQUIRE = 0  # [ACQUIRE, count] gives [group, the name of its backend, why that is not NCCL]
SEND = 1  # [SEND, group, rank, message]
RECEIVE = 2  # [RECEIVE, group, whether it is due] gives [rank, message], from whichever replica has one
RELEASE = 3  # [RELEASE, group] has no answer
READ = (
    4  # [READ, store, SHA-256, start, count] gives bytes of a stored file (see stored.py), fewer at its end
)

# A replica is first told [its rank, the group's size, why not to try NCCL or None]. While it joins, it tells the server:
SHARE = 0  # [SHARE, key, value], which the server passes on to the others
JOINED = 1  # [JOINED, the name of the backend, why that is not NCCL, what could not be confined]
FAILED = 2  # [FAILED, reason]


class ReplicaError(RuntimeError):
    """The message tells a user why there are no replicas, or no longer all of them."""


class Channel(Protocol):
    """What an engine's requests go through."""

    def ask(self, *request: Any) -> Any:
        """Raises `ReplicaError`."""

    def release(self, group: int) -> None: ...


OpenChannel = Callable[[str], Channel]
"""Given the name of a device. For an engine that has no server to ask."""


def result_of(reason: str | None, result: Any) -> Any:
    if reason is not None:
        raise ReplicaError(reason)
    return result


def control_message(*fields: Any) -> bytes:
    return CONTROL + messages.pack(fields)


class CallWatch:
    """Finds `CALL` in a stream of messages by hopping from length to length."""

    def __init__(self) -> None:
        self._skip = 0
        self._held = b""  # the start of a length

    def split(self, data: bytes) -> tuple[bytes, bytes | None]:
        """What comes before the call, and what comes after it if it is here."""
        if self._held:
            data, self._held = self._held + data, b""
        at, size = self._skip, len(data)
        while at + LENGTH.size <= size:
            (length,) = LENGTH.unpack_from(data, at)
            if length == _CALL_LENGTH:
                return data[:at], data[at + LENGTH.size :]
            at += LENGTH.size + length
        if at < size:
            self._skip, self._held = 0, data[at:]
            return data[:at], None
        self._skip = at - size
        return data, None
