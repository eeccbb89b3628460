"""Divides one kind of memory among engines: a limit for each run, for each person, and for all together.

A run that is not in use offers its memory. On the host that counts as free, and its engine is ended once others have
really taken it. A GPU cannot be overdrawn even for a moment, so there it is ended when it is likely to be in the way.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from torchyard.engine.system.limits import SEAT_BYTES, EngineLimits, Offer, size

_TOLERANCE = 1.1
"""Engines that grow at the same moment can pass a shared limit by a little before any is refused."""


class Holding(NamedTuple):
    limits: EngineLimits
    used: int
    offer: Offer | None = None

    def is_offered_to(self, person: str) -> bool:
        return self.offer is not None and (self.offer.to_others or self.limits.person == person)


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
        firm = [it for it in holdings if self._device or it.offer is None]
        reserved: Counter[str] = Counter()  # free only for their own person
        for limits, used, offer in holdings:
            if not self._device and offer is not None and not offer.to_others:
                reserved[limits.person] += max(used, self._seat)
        by_person, kept = _by_person(firm), self._kept(firm) + reserved.total()
        for limits, used, offer in holdings:
            own, seat = (used, max(used, self._seat)) if self._device or offer is None else (0, 0)
            run, person, server = self._bounds(limits)
            yield min(
                run,
                person._replace(most=max(person.most - by_person[limits.person] + own, 0)),
                server._replace(most=max(server.most - kept + reserved[limits.person] + seat, self._seat)),
                key=lambda room: room.most,
            )

    def leaver(self, holdings: Sequence[Holding]) -> int | None:
        """The index of an engine whose offered memory others have taken."""
        by_person = _by_person(holdings)
        is_full = by_person.total() > self._total
        needy = {
            limits.person
            for limits, _, offer in holdings
            if offer is None and by_person[limits.person] > limits.person_memory_bytes
        }
        users = {it.limits.person for it in holdings if it.offer is None} if is_full else set()
        return self._longest_unused(
            holdings,
            lambda it: it.limits.person in needy or any(map(it.is_offered_to, users)),
        )

    def obstacle(self, holdings: Sequence[Holding], refused: Sequence[bool]) -> int | None:
        """The index of an offered engine that keeps another from what it asked for, or from holding as much."""
        for (limits, _, offer), room, was_refused in zip(
            holdings, self.rooms(holdings), refused, strict=True
        ):
            run, person, _ = self._bounds(limits)
            if offer is None and room.limit != run.limit:
                in_the_way = [
                    it
                    for it in holdings
                    if it.is_offered_to(limits.person)
                    and (room.limit != person.limit or it.limits.person == limits.person)
                    and it.used > (self._seat if was_refused else max(room.most, self._seat))
                ]
                if in_the_way:
                    return self._longest_unused(holdings, in_the_way.__contains__)
        return None

    def is_overdrawn(self, holdings: Sequence[Holding]) -> bool:
        """Whether some of these engines cannot have their seat's worth."""
        return self._kept(holdings) > self._total

    def offender(self, holdings: Sequence[Holding]) -> tuple[int, str] | None:
        """The index of the largest engine that is part of an excess, and the words for that limit."""
        by_person = _by_person(holdings)
        for index, (limits, used, _) in sorted(enumerate(holdings), key=lambda entry: -entry[1].used):
            sums = used, by_person[limits.person], by_person.total()
            for held, room in zip(sums, self._bounds(limits), strict=True):
                if held > room.most * _TOLERANCE + SEAT_BYTES / 4:
                    return index, room.limit
        return None

    def _longest_unused(self, holdings: Sequence[Holding], helps: Callable[[Holding], bool]) -> int | None:
        """Small ones go last, since it would take many of them."""
        ranks = [
            (it.used > self._seat, it.offer.unused_seconds, index)
            for index, it in enumerate(holdings)
            if it.offer is not None and helps(it)
        ]
        return max(ranks)[-1] if ranks else None

    def _kept(self, holdings: Sequence[Holding]) -> int:
        return sum(max(it.used, self._seat) for it in holdings)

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
    for limits, used, _ in holdings:
        totals[limits.person] += used
    return totals
