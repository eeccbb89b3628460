"""The queue for seats. Runs and jobs wait in the same one, by the same rules."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from torchyard.accounts.people import Person
from torchyard.pool import reasons
from torchyard.runs.seats import Seat, Willingness

_RETRY_SECONDS = 2.0


class Seating:
    """Whoever holds the fewest seats goes first, and among equals whoever came first.

    A GPU can be full before its seats are, since runs and other programs may hold more than a seat's worth. Then
    there are only as many seats as are taken, and one more is tried after each success and every two seconds.
    """

    def __init__(self, count: Callable[[], int], evict: Callable[[Seat, str], object]) -> None:
        self.seats: dict[str, Seat] = {}
        """Those that wait too, in order of arrival."""
        self._count = count
        self._evict = evict
        self._arranging = False
        self._ceiling: int | None = None
        self._retry_at = 0.0

    @property
    def gpu_is_full(self) -> bool:
        """Whether it is the GPU's memory that people wait for, and not the number of seats."""
        return self._ceiling is not None and self._ceiling < self._count()

    def turn_back(self, seat: Seat) -> None:
        """Its engine found no room. It waits again, ahead of those who came later."""
        seat.seated_at, seat.claimed, seat.turned_back = None, False, True
        seat.asked_at = time.monotonic()
        self._ceiling, self._retry_at = self.taken(), seat.asked_at + _RETRY_SECONDS
        self.arrange()

    def confirm(self, seat: Seat) -> None:
        """Its engine has started."""
        seat.turned_back = False
        if self._ceiling is not None:
            self._retry_at = 0.0
            self.arrange()

    def waiting(self) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.seated_at is None]

    def seated(self) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.seated_at is not None]

    def taken(self, person: Person | None = None) -> int:
        """The seats of one person, or of all."""
        return sum(
            1 + seat.replicas for seat in self.seated() if person is None or seat.person.id == person.id
        )

    def is_at_limit(self, seat: Seat, wanted: int = 1) -> bool:
        """Whether its person may not have that many more seats."""
        return not seat.person.administers and self.taken(seat.person) + wanted > seat.limits.person_runs

    def arrange(self) -> None:
        """Seat those who can be, evicting for them where that is due, and number the rest."""
        if self._arranging:  # an eviction comes back here
            return
        trying = sum(seat.turned_back for seat in self.seated())  # they keep their numbers meanwhile
        if not self.waiting():
            self._ceiling = self._ceiling if trying else None
            return
        self._arranging = True
        try:
            now, place = time.monotonic(), trying
            if self._ceiling is not None and now >= self._retry_at and not trying:
                self._ceiling, self._retry_at = self.taken() + 1, now + _RETRY_SECONDS
            willing = self._willing(now)
            overdue = [seat for seat in self.seated() if seat.has_had_its_turn(now)]
            overdue.sort(key=lambda seat: seat.seated_at or now)
            for seat in list(self._in_order()):
                if self._make_room(seat, willing, overdue):
                    seat.seated_at = seat.active_at = now
                    seat.place = None
                    place += seat.turned_back
                    seat.changed.set()
                elif seat.place != (place := place + 1):
                    seat.place = place
                    seat.changed.set()
        finally:
            self._arranging = False

    def make_room_for_replicas(self, seat: Seat, count: int) -> None:
        """Evict for so many more seats, but only if that frees them all."""
        leavers = []
        willing = self._willing(time.monotonic())
        willing.pop(seat, None)
        lacking = self.taken() + count - self._count()
        own_lacking = (
            0 if seat.person.administers else self.taken(seat.person) + count - seat.limits.person_runs
        )
        while lacking > 0 or own_lacking > 0:
            if (found := _take_leaver(seat, willing, only_own=own_lacking > 0)) is None:
                return
            leavers.append(found)
            lacking -= 1 + found[0].replicas
            own_lacking -= 1 + found[0].replicas
        self._arranging = True  # or the queue would take the seats
        try:
            for leaver, reason in leavers:
                self._evict(leaver, reason)
        finally:
            self._arranging = False

    def _willing(self, now: float) -> dict[Seat, Willingness]:
        for seat in self.seated():
            seat.look(now)
        return {seat: willing for seat in self.seated() if (willing := seat.willingness(now))}

    def _in_order(self) -> Iterator[Seat]:
        claims = Counter(seat.person.id for seat in self.seated())
        ranked: list[tuple[int, int, Seat]] = []
        for seat in self.waiting():
            ranked.append((claims[seat.person.id], len(ranked), seat))
            claims[seat.person.id] += 1
        return (seat for *_, seat in sorted(ranked))

    def _make_room(self, seat: Seat, willing: dict[Seat, Willingness], overdue: list[Seat]) -> bool:
        at_limit = self.is_at_limit(seat)
        if not at_limit and self._has_free_seat():
            return True
        if found := _take_leaver(seat, willing, only_own=at_limit):
            leaver, reason = found
        else:
            others = (it for it in overdue if it.ending is None)
            if (
                late := next((it for it in others if not at_limit or it.person.id == seat.person.id), None)
            ) is None:
                return False
            leaver, reason = late, reasons.turn_over(late.limits.turn_seconds, late.limits.prefix)
            willing.pop(leaver, None)
        self._evict(leaver, reason)
        return self._has_free_seat()

    def _has_free_seat(self) -> bool:
        return self.taken() < self._count() and (self._ceiling is None or self.taken() < self._ceiling)


def _take_leaver(seat: Seat, willing: dict[Seat, Willingness], *, only_own: bool) -> tuple[Seat, str] | None:
    """Who gives way to `seat`, and why: a run that its person has abandoned, or else the longest unused."""
    ranks = {}
    for other, (since, to_others, _) in willing.items():
        is_own = other.person.id == seat.person.id
        # A run that was in use when this one was asked for has only hit a bad patch.
        is_replaced = is_own and seat.kind == "run" and since <= seat.created_at
        if is_replaced and other.is_away:
            ranks[other] = 0, since
        elif (to_others and (is_own or not only_own)) or (is_replaced and only_own):
            ranks[other] = 1, since
    if not ranks:
        return None
    leaver = min(ranks, key=ranks.__getitem__)
    return leaver, reasons.gave_seat(willing.pop(leaver).reason)
