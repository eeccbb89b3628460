"""Seats, and the queue for them. Runs and jobs wait in the same queue, by the same rules."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from torchyard.accounts.people import Person
from torchyard.engine.system.limits import Usage
from torchyard.pool import reasons
from torchyard.pool.base import Engine, EngineListener, Pool
from torchyard.pool.multiplexer import Multiplexer
from torchyard.pool.replicas import Replicas
from torchyard.runs.policy import Policy
from torchyard.runs.run import Run
from torchyard.wire.connection import ConnectionLost

Kind = Literal["run", "job"]
State = Literal["queued", "starting", "running", "idle", "resting", "disconnected"]

_IDLE_AFTER_SECONDS = 2.0
_DROPPED_YIELD_SECONDS = 10.0
_RETRY_SECONDS = 2.0


@dataclass(frozen=True)
class Entry:
    """A run or job as the owner sees it."""

    id: str
    kind: Kind
    person: str
    state: State
    place: int | None
    age_seconds: float
    usage: Usage
    bytes_in: int
    bytes_out: int
    slowed: bool


@dataclass(frozen=True)
class Origin:
    """What a run was started with."""

    token_hash: str
    project: str
    """The id of the project that it runs, as its client gave it. It may be empty."""


class Seat:
    """One run's or job's claim, from joining the queue until it leaves."""

    def __init__(self, id: str, kind: Kind, person: Person, pool: Pool, policy: Policy) -> None:
        self.id, self.kind, self.person = id, kind, person
        self.limits = policy.of(person)
        self.place: int | None = None
        """From 1, while it waits."""
        self.changed = asyncio.Event()
        """Set when its place changes, and when it is seated or leaves."""
        self.created_at = self.active_at = self.asked_at = time.monotonic()
        self.seated_at: float | None = None
        self.askers = 0
        """The requests that wait for this seat."""
        self.claimed = False
        """Whether a request has come for the seat since it was given."""
        self.turned_back = False
        """It had a seat but found no room on the GPU, and has had no engine since."""
        self.origin: Origin | None = None
        self.run: Run | None = None
        self.ending: str | None = None
        self.on_killed: Callable[[str], None] = lambda reason: None
        """Tells a job why the seat has ended its engine, since a killed engine says nothing."""
        self.resting = False
        self.replicas = 0
        """How many more seats its replicas take."""
        self.usage = Usage()
        self.traffic = (0, 0)
        self._pool, self._policy = pool, policy
        self._engine: Engine | None = None

    async def await_turn(self) -> None:
        while self.place is not None:
            self.changed.clear()
            await self.changed.wait()

    async def acquire(self) -> Engine:
        """An engine under this person's limits, which ends with the seat at the latest."""
        if self.ending is not None:
            raise ConnectionLost(self.ending)
        self._engine = None
        limits = self._policy.engine_limits(self.person, self._pool.capacity, job=self.kind == "job")
        engine = await self._pool.acquire(limits)
        if self.ending is not None:
            engine.kill()
            raise ConnectionLost(self.ending)
        self._engine = engine
        return engine

    def open_multiplexer(
        self, claim: Callable[[int], None], engine: Engine, run: EngineListener
    ) -> Multiplexer:
        """Its engine has called for replicas, which get this person's limits too."""
        limits = self._policy.engine_limits(self.person, self._pool.capacity, job=False)
        multiplexer = self._engine = Multiplexer(engine, run, Replicas(self._pool, limits, claim))
        engine.attach(multiplexer)
        return multiplexer

    def look(self, now: float) -> None:
        """Note what has happened since the last look."""
        usage = self._engine.usage if self._engine else self.usage
        traffic = self.run.traffic if self.run else self.traffic
        if traffic != self.traffic:
            self.resting = False
        slowed = self.run is not None and self.run.being_slowed
        if traffic != self.traffic or usage.working_seconds != self.usage.working_seconds or slowed:
            self.active_at = now
        self.usage, self.traffic = usage, traffic

    def close(self, reason: str) -> None:
        self.ending, self.place = reason, None
        self.changed.set()
        if self.kind == "job" and self._engine is not None:  # a run kills its own
            self._engine.kill()
            self.on_killed(reason)

    def is_idle(self, now: float) -> bool:
        return self.run is not None and (self.resting or now - self.active_at > _IDLE_AFTER_SECONDS)

    def expiry(self, now: float) -> str | None:
        """Why its run must end, even with nobody waiting."""
        if self.run is None:
            return None
        if self.run.dropped_at is not None and now - self.run.dropped_at > self._policy.resume_seconds:
            return reasons.abandoned(self._policy.resume_seconds)
        # Without a socket, only its requests show that a client is still there.
        since = self.active_at if self.run.evict_socket else min(self.active_at, self.run.last_heard)
        if now - since > self.limits.idle_seconds:
            return reasons.expired(self.limits.idle_seconds, self.limits.prefix)
        return None

    def readiness_to_yield(self, now: float) -> tuple[int, float, str] | None:
        """If its run should give way to one that waits: a rank, of which the least goes first, and why."""
        if self.run is None or self.seated_at is None:
            return None
        idle = now - self.active_at
        if self.resting:
            return 0, -idle, reasons.gave_way(idle)
        if self.run.dropped_at is not None and now - self.run.dropped_at > _DROPPED_YIELD_SECONDS:
            return 1, -idle, reasons.abandoned(_DROPPED_YIELD_SECONDS)
        if idle > self._policy.yield_seconds:
            return 2, -idle, reasons.gave_way(idle)
        if now - self.seated_at > self.limits.turn_seconds:
            return 3, self.seated_at, reasons.turn_over(self.limits.turn_seconds, self.limits.prefix)
        return None

    def entry(self, now: float) -> Entry:
        state: State = "running"
        if self._engine is None:
            state = "queued" if self.seated_at is None else "starting"
        elif self.run is not None and self.run.dropped_at is not None:
            state = "disconnected"
        elif self.is_idle(now):
            state = "resting" if self.resting else "idle"
        age = now - self.created_at
        slowed = self.run is not None and self.run.slowed
        return Entry(
            self.id, self.kind, self.person.id, state, self.place, age, self.usage, *self.traffic, slowed
        )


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
            for seat in self.seated():
                seat.look(now)
            willing = {seat: rank for seat in self.seated() if (rank := seat.readiness_to_yield(now))}
            for seat in list(self._in_order()):
                if self._make_room(seat, willing):
                    seat.seated_at = seat.active_at = now
                    seat.place = None
                    place += seat.turned_back
                    seat.changed.set()
                elif seat.place != (place := place + 1):
                    seat.place = place
                    seat.changed.set()
        finally:
            self._arranging = False

    def _in_order(self) -> Iterator[Seat]:
        claims = Counter(seat.person.id for seat in self.seated())
        ranked: list[tuple[int, int, Seat]] = []
        for seat in self.waiting():
            ranked.append((claims[seat.person.id], len(ranked), seat))
            claims[seat.person.id] += 1
        return (seat for *_, seat in sorted(ranked))

    def _make_room(self, seat: Seat, willing: dict[Seat, tuple[int, float, str]]) -> bool:
        at_limit = self.is_at_limit(seat)
        if not at_limit and self._has_free_seat():
            return True
        candidates = [other for other in willing if not at_limit or other.person.id == seat.person.id]
        if not candidates:
            return False
        leaver = min(candidates, key=willing.__getitem__)
        self._evict(leaver, willing.pop(leaver)[2])
        return self._has_free_seat()

    def _has_free_seat(self) -> bool:
        return self.taken() < self._count() and (self._ceiling is None or self.taken() < self._ceiling)
