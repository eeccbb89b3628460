"""What an engine may use, and what it has used. Plain data, so that it can travel to any pool."""

from dataclasses import dataclass

from torchyard.wire import MAX_MESSAGE_BYTES

UNLIMITED = 2**60

SEAT_BYTES = 256 * 2**20
"""The memory, on the host and by default on a GPU, that is kept free for each run however much the others ask for."""


@dataclass(frozen=True)
class EngineLimits:
    person: str = ""
    """Engines with the same person share one part of the compute, and the `person_` limits."""
    memory_bytes: int = UNLIMITED
    person_memory_bytes: int = UNLIMITED
    device_bytes: int = UNLIMITED
    person_device_bytes: int = UNLIMITED
    threads: int = UNLIMITED
    job: bool = False
    """Nobody sits and waits for it."""
    replica: bool = False
    """It is to join a group before it is confined, and serves no client."""
    operation_seconds: float = UNLIMITED
    message_bytes: int = MAX_MESSAGE_BYTES
    prefix: str = "TORCHYARD_"
    """How the variables that set these limits begin, for a message that names one."""


NO_LIMITS = EngineLimits()


@dataclass(frozen=True)
class Offer:
    """An engine whose run is not in use may be ended for another that needs its memory."""

    unused_seconds: float
    to_others: bool
    """If not, only for the same person's."""


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float = 0.0
    working_seconds: float = 0.0
    """Time with work in hand, including waits for a turn. It stands still while the engine is idle."""
    memory_bytes: int = 0
    """Beyond what all engines share."""
    device_bytes: int = 0
    threads: int = 0


def size(count: float) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**32 else f"{count / 2**20:,.0f} MiB"
