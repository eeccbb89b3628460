"""What the server and an actor tell each other. An engine's own bytes travel inside, unopened."""

import asyncio
from collections import deque
from dataclasses import dataclass
from importlib.metadata import version
from typing import NamedTuple

from torchyard.engine.process.parent import EngineOptions
from torchyard.engine.system.limits import EngineLimits, Offer, Usage
from torchyard.pool.base import Capacity
from torchyard.sources import PACKAGE, fingerprint, read_tree
from torchyard.wire.frames import WINDOW_BYTES

OUTPUT_WINDOW_BYTES = WINDOW_BYTES // 2
"""An engine is paused while this much of its output has not been taken."""
RECEIPT_BYTES = OUTPUT_WINDOW_BYTES // 8
"""Taking this much is worth a message of its own."""

_BATCH_BYTES = 4 * 2**20


def build() -> str:
    """What the server and a node must agree on. PyTorch's CPU and CUDA builds of one version agree."""
    folders = ("engine", "pool", "wire")
    sources = fingerprint(*(read_tree(PACKAGE / folder) for folder in folders))
    return f"Torchyard {sources} with PyTorch {version('torch').partition('+')[0]}"


@dataclass(frozen=True)
class Assignment:
    options: EngineOptions
    datasets_mark: str | None
    """What the server's folder of data sets is marked with."""
    gpu_part: float
    """Of one GPU's memory."""
    actors_on_node: int
    """They have equal parts of the node's memory."""
    address: str
    """Where replicas on other nodes reach this one."""


@dataclass(frozen=True)
class Greeting:
    backend: str
    confinement_gaps: list[str]
    capacity: Capacity
    has_datasets: bool
    fallback: str = ""


class Data(NamedTuple):
    engine: int
    data: bytes


class Taken(NamedTuple):
    engine: int
    total: int
    """Of all the bytes that were sent this way for this engine."""


class Acquire(NamedTuple):
    engine: int
    limits: EngineLimits


class Offered(NamedTuple):
    engine: int
    offer: Offer | None


class Kill(NamedTuple):
    engine: int


class UsageReport(NamedTuple):
    """The first of these says that the engine is ready."""

    engine: int
    usage: Usage


class Lost(NamedTuple):
    engine: int
    reason: str


class Logged(NamedTuple):
    line: str


Message = Data | Taken | Acquire | Offered | Kill | UsageReport | Lost | Logged


class Outbox:
    """A call through Ray is dear, so each carries all that has gathered since the last, up to a size."""

    def __init__(self) -> None:
        self._messages: deque[Message] = deque()
        self._filled = asyncio.Event()

    def put(self, message: Message) -> None:
        self._messages.append(message)
        self._filled.set()

    async def wait(self) -> None:
        await self._filled.wait()

    def take(self) -> list[Message]:
        batch: list[Message] = []
        size = 0
        while self._messages and size < _BATCH_BYTES:
            batch.append(message := self._messages.popleft())
            size += len(message.data) if isinstance(message, Data) else 0
        if not self._messages:
            self._filled.clear()
        return batch
