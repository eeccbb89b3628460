"""Divides one kind of memory among engines: a limit for each run, for each person, and for all together."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torchyard.engine.system.limits import SEAT_BYTES, EngineLimits, size

_TOLERANCE = 1.1
"""Engines that grow at the same moment can pass a shared limit by a little before any is refused."""


class Holding(NamedTuple):
    limits: EngineLimits
    used: int


class Room(NamedTuple):
    most: int
    """The bytes that the engine may hold."""
    limit: str
    """The words for the limit that decides this."""


class Budget:
    def __init__(self, total: int, *, device: bool, seat: int = SEAT_BYTES) -> None:
        """`seat` is what each engine can count on, whatever the others hold."""
        self._seat = seat
        self._total = total
        self._device = device

    def rooms(self, holdings: Sequence[Holding]) -> Iterator[Room]:
        by_person = _by_person(holdings)
        kept = self._kept(holdings)
        for limits, used in holdings:
            run, person, server = self._bounds(limits)
            yield min(
                run,
                person._replace(most=max(person.most - by_person[limits.person] + used, 0)),
                server._replace(most=max(server.most - kept + max(used, self._seat), self._seat)),
                key=lambda room: room.most,
            )

    def is_overdrawn(self, holdings: Sequence[Holding]) -> bool:
        """Whether some of these engines cannot have their seat's worth."""
        return self._kept(holdings) > self._total

    def offender(self, holdings: Sequence[Holding]) -> tuple[int, str] | None:
        """The index of the largest engine that is part of an excess, and the words for that limit."""
        by_person = _by_person(holdings)
        for index, (limits, used) in sorted(enumerate(holdings), key=lambda entry: -entry[1].used):
            sums = used, by_person[limits.person], by_person.total()
            for held, room in zip(sums, self._bounds(limits), strict=True):
                if held > room.most * _TOLERANCE + SEAT_BYTES / 4:
                    return index, room.limit
        return None

    def _kept(self, holdings: Sequence[Holding]) -> int:
        return sum(max(used, self._seat) for _, used in holdings)

    def _bounds(self, limits: EngineLimits) -> tuple[Room, Room, Room]:
        if self._device:
            run, person = limits.device_bytes, limits.person_device_bytes
            kind, names = "GPU memory", ("ENGINE_GPU_MIB", "PERSON_GPU_MIB")
        else:
            run, person = limits.memory_bytes, limits.person_memory_bytes
            kind, names = "memory", ("ENGINE_MEMORY_MIB", "PERSON_MEMORY_MIB")
        setting = "" if self._device else " (TORCHYARD_TOTAL_MEMORY_MIB)"
        return (
            Room(run, f"the limit of {size(run)} of {kind} for one run ({limits.prefix}{names[0]})"),
            Room(
                person,
                f"the limit of {size(person)} of {kind} for one person's runs ({limits.prefix}{names[1]})",
            ),
            Room(self._total, f"the limit of {size(self._total)} of {kind} for all runs together{setting}"),
        )


class GpuMemory(NamedTuple):
    total: int
    context: int
    """What each process holds besides its tensors."""
    seat: int

    def budget(self, working: int, waiting: int) -> Budget:
        """For the tensors of the `working` engines. Each of those that are `waiting` for a run has a seat kept."""
        taken = working * self.context + waiting * (self.context + self.seat)
        return Budget(max(self.total - taken, 0), device=True, seat=self.seat)


def _by_person(holdings: Sequence[Holding]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for limits, used in holdings:
        totals[limits.person] += used
    return totals
