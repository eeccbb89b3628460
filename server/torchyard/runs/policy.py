"""The limits on runs and on people, and the number of seats. docs/host/limits.md explains each."""

import math
from dataclasses import dataclass

from torchyard.accounts.people import Person
from torchyard.accounts.rates import Bucket
from torchyard.engine.system.limits import SEAT_BYTES, UNLIMITED, EngineLimits, size
from torchyard.pool.base import SPARES, Capacity
from torchyard.settings import MIB
from torchyard.wire import MAX_MESSAGE_BYTES, frames

_SEATS_A_CORE = 16
_BURST_SECONDS = 2.0


@dataclass(frozen=True)
class RunLimits:
    """On one run and on its person, though the owner has none as a person. None follows from the machine."""

    prefix: str = "TORCHYARD_"
    memory_bytes: int | None = None
    person_memory_bytes: int | None = None
    gpu_bytes: int | None = None
    person_gpu_bytes: int | None = None
    person_part: float = 1 / 4
    """The part of all memory that a person gets by default."""
    threads: int = UNLIMITED
    operation_seconds: float = 12 * 3600
    idle_seconds: float = 12 * 3600
    turn_seconds: float = math.inf
    message_bytes: int = MAX_MESSAGE_BYTES
    frames_a_second: float = 20_000
    bytes_a_second: float = 2000 * MIB
    person_runs: int = 4
    starts_a_minute: float = 60


_ORDINARY = RunLimits()
_PUBLIC = RunLimits(
    prefix="TORCHYARD_PUBLIC_",
    memory_bytes=1024 * MIB,
    gpu_bytes=1024 * MIB,
    person_part=1 / 8,
    threads=1,
    operation_seconds=10,
    turn_seconds=600,
    message_bytes=16 * MIB,
    frames_a_second=1000,
    bytes_a_second=20 * MIB,
    person_runs=2,
    starts_a_minute=20,
)


class Rates:
    """What one person has lately sent and started."""

    def __init__(self, limits: RunLimits) -> None:
        self.frames = Bucket(limits.frames_a_second, limits.frames_a_second * _BURST_SECONDS)
        self.bytes = Bucket(limits.bytes_a_second, limits.bytes_a_second * _BURST_SECONDS)
        self.starts = Bucket(limits.starts_a_minute / 60, max(limits.starts_a_minute, 1))

    @property
    def rested(self) -> bool:
        return self.frames.full and self.bytes.full and self.starts.full


@dataclass(frozen=True)
class Policy:
    ordinary: RunLimits = _ORDINARY
    public: RunLimits = _PUBLIC
    max_runs: int = 0
    """Zero for as many as the device has room for."""
    queue_length: int = 200
    yield_seconds: float = 60
    resume_seconds: float = frames.RESUME_SECONDS
    drain_seconds: float = 5

    def of(self, person: Person) -> RunLimits:
        return self.public if person.role == "visitor" else self.ordinary

    def seats(self, capacity: Capacity) -> tuple[int, str]:
        """How many runs and jobs there may be at a time, and what decides that."""
        if self.max_runs:
            return self.max_runs, "TORCHYARD_MAX_RUNS"
        seat = SEAT_BYTES + capacity.context_host_bytes
        bounds = [
            (capacity.cores * _SEATS_A_CORE, f"{_SEATS_A_CORE} for each core"),
            (capacity.memory_bytes // seat, f"{seat // MIB} MiB of memory each"),
        ]
        if capacity.gpu_bytes:
            context, tensors = capacity.context_bytes, capacity.gpu_seat_bytes
            fit = capacity.gpu_bytes // (context + tensors) - SPARES * capacity.devices
            each = f"{context // MIB} MiB for CUDA and {tensors // MIB} MiB for tensors"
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

    def engine_limits(self, person: Person, capacity: Capacity, *, job: bool) -> EngineLimits:
        limits = self.of(person)

        def personal(chosen: int | None, total: int, run: int | None) -> int:
            default = max(int(total / capacity.devices * limits.person_part), run or SEAT_BYTES)
            return UNLIMITED if person.administers else chosen or default

        return EngineLimits(
            person=person.id,
            memory_bytes=limits.memory_bytes or UNLIMITED,
            person_memory_bytes=personal(
                limits.person_memory_bytes, capacity.memory_bytes, limits.memory_bytes
            ),
            device_bytes=limits.gpu_bytes or UNLIMITED,
            person_device_bytes=personal(limits.person_gpu_bytes, capacity.gpu_bytes, limits.gpu_bytes),
            threads=limits.threads,
            job=job,
            operation_seconds=limits.operation_seconds,
            message_bytes=limits.message_bytes,
            prefix=limits.prefix,
        )
