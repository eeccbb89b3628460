"""The limits on runs and on people, and the number of seats. docs/host/limits.md explains each."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from torchyard.engine.process.parent import EngineOptions
from torchyard.engine.system.limits import SEAT_BYTES, UNLIMITED, Allowance, size
from torchyard.pool.base import SPARES, Capacity
from torchyard.settings import SettingsError, _number, _switch
from torchyard.wire import MAX_MESSAGE_BYTES, frames
from torchyard.wire.messages import CHUNK_BYTES

Profile = Literal["owner", "ordinary", "public"]

_MIB = 2**20
_SEATS_A_CORE = 16


class Person(NamedTuple):
    id: str
    """Any text that tells people apart."""
    profile: Profile = "ordinary"
    """The owner's runs have the ordinary limits, but the owner has none as a person."""


OWNER = "owner"


@dataclass(frozen=True)
class RunLimits:
    """One profile's. A limit on memory that is None follows from the machine."""

    prefix: str
    memory_bytes: int | None
    person_memory_bytes: int | None
    gpu_bytes: int | None
    person_gpu_bytes: int | None
    person_part: float
    """The part of all memory that a person gets by default."""
    threads: int
    operation_seconds: float
    idle_seconds: float
    turn_seconds: float
    message_bytes: int
    frames_a_second: float
    bytes_a_second: float
    person_runs: int
    starts_a_minute: float


def _bytes(variable: str) -> int | None:
    return min(math.ceil(_number(variable, 0) * _MIB), UNLIMITED) or None


def _count(variable: str, default: int) -> int:
    return min(math.ceil(_number(variable, default)), UNLIMITED)


def _read_profile(*, public: bool) -> RunLimits:
    prefix = "TORCHYARD_PUBLIC_" if public else "TORCHYARD_"
    message_bytes = _bytes(f"{prefix}MESSAGE_MIB") or (16 * _MIB if public else MAX_MESSAGE_BYTES)
    if not CHUNK_BYTES + _MIB <= message_bytes <= MAX_MESSAGE_BYTES:
        least, most = CHUNK_BYTES // _MIB + 1, MAX_MESSAGE_BYTES // _MIB
        raise SettingsError(f"{prefix}MESSAGE_MIB must be from {least} to {most}.")
    return RunLimits(
        prefix=prefix,
        memory_bytes=_bytes(f"{prefix}ENGINE_MEMORY_MIB") or (1024 * _MIB if public else None),
        person_memory_bytes=_bytes(f"{prefix}PERSON_MEMORY_MIB"),
        gpu_bytes=_bytes(f"{prefix}ENGINE_GPU_MIB") or (1024 * _MIB if public else None),
        person_gpu_bytes=_bytes(f"{prefix}PERSON_GPU_MIB"),
        person_part=1 / 8 if public else 1 / 4,
        threads=_count(f"{prefix}THREADS", 1 if public else UNLIMITED),
        operation_seconds=_number(f"{prefix}OPERATION_SECONDS", 10 if public else 300),
        idle_seconds=_number(f"{prefix}IDLE_SECONDS", 300 if public else 1800),
        turn_seconds=_number(f"{prefix}TURN_SECONDS", 600 if public else math.inf),
        message_bytes=message_bytes,
        frames_a_second=_number(f"{prefix}FRAMES_A_SECOND", 1000 if public else 20_000),
        bytes_a_second=_number(f"{prefix}MIB_A_SECOND", 20 if public else 2000) * _MIB,
        person_runs=_count(f"{prefix}PERSON_RUNS", 2 if public else 4),
        starts_a_minute=_number(f"{prefix}STARTS_A_MINUTE", 20 if public else 60),
    )


def engine_options(device: str, datasets: str | None = None) -> EngineOptions:
    """With the rest read from the environment."""
    return EngineOptions(
        device,
        confined=_switch("TORCHYARD_CONFINE", True),
        memory_bytes=_bytes("TORCHYARD_TOTAL_MEMORY_MIB"),
        datasets=datasets,
        gpu_seat_bytes=_bytes("TORCHYARD_GPU_SEAT_MIB") or SEAT_BYTES,
    )


@dataclass(frozen=True)
class Policy:
    """Read from the environment, unless given."""

    ordinary: RunLimits = field(default_factory=lambda: _read_profile(public=False))
    public: RunLimits = field(default_factory=lambda: _read_profile(public=True))
    max_runs: int = field(default_factory=lambda: _count("TORCHYARD_MAX_RUNS", 0))
    """Zero for as many as the device has room for."""
    queue_length: int = field(default_factory=lambda: _count("TORCHYARD_QUEUE_LENGTH", 200))
    yield_seconds: float = field(default_factory=lambda: _number("TORCHYARD_YIELD_SECONDS", 60))
    resume_seconds: float = field(
        default_factory=lambda: _number("TORCHYARD_RESUME_SECONDS", frames.RESUME_SECONDS)
    )
    drain_seconds: float = field(default_factory=lambda: _number("TORCHYARD_DRAIN_SECONDS", 5))

    def of(self, person: Person) -> RunLimits:
        return self.public if person.profile == "public" else self.ordinary

    def seats(self, capacity: Capacity) -> tuple[int, str]:
        """How many runs and jobs there may be at a time, and what decides that."""
        if self.max_runs:
            return self.max_runs, "TORCHYARD_MAX_RUNS"
        seat = SEAT_BYTES + capacity.context_host_bytes
        bounds = [
            (capacity.cores * _SEATS_A_CORE, f"{_SEATS_A_CORE} for each core"),
            (capacity.memory_bytes // seat, f"{seat // _MIB} MiB of memory each"),
        ]
        if capacity.gpu_bytes:
            context, tensors = capacity.context_bytes, capacity.gpu_seat_bytes
            fit = capacity.gpu_bytes // (context + tensors) - SPARES * capacity.devices
            each = f"{context // _MIB} MiB for CUDA and {tensors // _MIB} MiB for tensors"
            bounds.append((fit, f"each has {each} on the GPU"))
        count, reason = min(bounds)
        return max(count, 1), reason

    def describe_seats(self, capacity: Capacity) -> str:
        count, reason = self.seats(capacity)
        gpu = f", with {size(capacity.gpu_bytes)} on the GPU" if capacity.gpu_bytes else ""
        return (
            f"{count} seat{'s' * (count != 1)} ({reason}), sharing {capacity.cores} "
            f"core{'s' * (capacity.cores != 1)} and {size(capacity.memory_bytes)} of memory{gpu}. "
            "Further runs queue."
        )

    def allowance(self, person: Person, capacity: Capacity, *, steady: bool) -> Allowance:
        limits = self.of(person)

        def personal(chosen: int | None, total: int, run: int | None) -> int:
            default = max(int(total / capacity.devices * limits.person_part), run or SEAT_BYTES)
            return UNLIMITED if person.profile == "owner" else chosen or default

        return Allowance(
            person=person.id,
            memory_bytes=limits.memory_bytes or UNLIMITED,
            person_memory_bytes=personal(
                limits.person_memory_bytes, capacity.memory_bytes, limits.memory_bytes
            ),
            device_bytes=limits.gpu_bytes or UNLIMITED,
            person_device_bytes=personal(limits.person_gpu_bytes, capacity.gpu_bytes, limits.gpu_bytes),
            threads=limits.threads,
            steady=steady,
            operation_seconds=limits.operation_seconds,
            message_bytes=limits.message_bytes,
            prefix=limits.prefix,
        )
