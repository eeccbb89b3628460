"""What the server needs from a source of engines, wherever they run."""

import os
from dataclasses import dataclass
from typing import Any, Protocol

from torchyard.engine.process.parent import EngineOptions
from torchyard.engine.system.builds import CompilerOptions
from torchyard.engine.system.limits import NO_LIMITS, SEAT_BYTES, UNLIMITED, EngineLimits, Offer, Usage
from torchyard.pool import reasons
from torchyard.settings import cache_dir, parse_count, parse_mebibytes, parse_switch, read_variable

SPARES = 2
"""How many engines are kept ready on each device."""


@dataclass(frozen=True)
class Capacity:
    """What a pool's engines may use together. The number of seats follows from it."""

    cores: int
    memory_bytes: int
    gpu_bytes: int = 0
    devices: int = 1
    """How many GPUs, or machines without one, that is spread over."""
    gpus: int = 0
    """How many GPUs a group of replicas can spread over."""
    gpu_seat_bytes: int = SEAT_BYTES
    """What is kept on a GPU for each engine's tensors."""
    context_bytes: int = 0
    """What CUDA takes there besides, for each engine."""
    context_host_bytes: int = 0
    threads: int = UNLIMITED
    """As many as native PyTorch would use, on the smallest machine."""


class EngineUnavailable(Exception):
    """No engine could be started. The message tells a user why."""


class NoRoom(EngineUnavailable):
    """The GPU works but is full, so it is worth waiting."""


def unavailable(reason: str) -> EngineUnavailable:
    """The error for an engine that ended before it was ready."""
    return (NoRoom if reason == reasons.NO_ROOM else EngineUnavailable)(reason)


class EngineListener(Protocol):
    def on_output(self, data: bytes) -> None:
        """The next bytes of the engine's stream of messages."""

    def on_drained(self) -> None:
        """The engine's backlog has fallen back to a quarter of the transport's window, or less."""

    def on_lost(self, reason: str) -> None:
        """The engine has ended. This comes after its last output, and never after `kill`."""


class Engine(Protocol):
    """One process that serves one run. No method waits."""

    @property
    def backlog(self) -> int:
        """Bytes that were written and that the engine has yet to take."""

    @property
    def usage(self) -> Usage:
        """As last heard, which is at most a second ago."""

    def attach(self, listener: EngineListener) -> None: ...

    def write(self, data: bytes | memoryview) -> None: ...

    def pause_output(self) -> None: ...

    def resume_output(self) -> None: ...

    def offer(self, offer: Offer | None) -> None:
        """Let the pool end this engine when another needs its memory, or with None take that back."""

    def kill(self) -> None:
        """End the engine now, whatever it is doing. Harmless if it has already ended."""


class Pool(Protocol):
    backend: str
    """Once started: what computes, such as "PyTorch 2.13.0 on CPU"."""

    confinement_gaps: list[str]
    """Once started: what engines are not kept from here, a sentence each."""

    @property
    def fallback(self) -> str:
        """Once started: why engines compute on the CPU although there is a GPU, or else empty."""

    @property
    def capacity(self) -> Capacity:
        """Once started. It may change, as when a cluster loses a node."""

    async def start(self) -> None:
        """Wait until the first engine is ready. Raises `EngineUnavailable`."""

    async def acquire(self, limits: EngineLimits = NO_LIMITS) -> Engine:
        """An engine that has served nobody, for the caller to kill. Raises `EngineUnavailable`, or `NoRoom`.

        The pool holds it to the limits, and shares compute among the people that they name.
        """

    async def close(self) -> None:
        """End every engine, handed out or not."""


def engine_options(
    device: str, datasets: str | None = None, compiler: CompilerOptions | None = None
) -> EngineOptions:
    """With the rest read from the environment."""
    return EngineOptions(
        device,
        confined=read_variable("TORCHYARD_CONFINE", parse_switch) is not False,
        memory_bytes=read_variable("TORCHYARD_TOTAL_MEMORY_MIB", parse_mebibytes),
        datasets=datasets,
        gpu_seat_bytes=read_variable("TORCHYARD_GPU_SEAT_MIB", parse_mebibytes) or SEAT_BYTES,
        compiler=compiler,
    )


def compiler_options() -> CompilerOptions | None:
    if read_variable("TORCHYARD_COMPILE", parse_switch) is False:
        return None
    given: dict[str, Any] = {
        "cache_bytes": read_variable("TORCHYARD_COMPILE_CACHE_MIB", parse_mebibytes),
        "seconds": read_variable("TORCHYARD_COMPILE_SECONDS", parse_count),
        "memory_bytes": read_variable("TORCHYARD_COMPILE_MEMORY_MIB", parse_mebibytes),
        "command": os.environ.get("CXX"),
    }
    return CompilerOptions(str(cache_dir() / "compiled"), **{name: it for name, it in given.items() if it})
