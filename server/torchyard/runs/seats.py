"""A run's or a job's seat, and when it must give that up."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from torchyard.accounts.people import Person
from torchyard.engine.system.limits import Offer, Usage
from torchyard.pool import reasons
from torchyard.pool.base import Engine, EngineListener, Pool
from torchyard.pool.multiplexer import Multiplexer, ReadFile
from torchyard.pool.replicas import Replicas
from torchyard.runs.policy import Policy
from torchyard.runs.run import Run
from torchyard.wire.connection import ConnectionLost

Kind = Literal["run", "job"]
State = Literal["queued", "starting", "running", "idle", "resting", "disconnected"]

_IDLE_AFTER_SECONDS = 2.0
_DROPPED_YIELD_SECONDS = 10.0
_OWN_YIELD_SECONDS = 10.0


class Willingness(NamedTuple):
    """A run would give its seat, or its memory, to one that needs it."""

    since: float
    """When it was last used."""
    to_others: bool
    """Its grace is over. Until then it gives way only to its own person."""
    reason: str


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
        self._offered: tuple[float, bool] | None = None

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
        self, claim: Callable[[int], None], read_file: ReadFile, engine: Engine, run: EngineListener
    ) -> Multiplexer:
        """Its engine has called for stored files or for replicas, which get this person's limits too."""
        limits = self._policy.engine_limits(self.person, self._pool.capacity, job=False)
        multiplexer = self._engine = Multiplexer(engine, run, Replicas(self._pool, limits, claim), read_file)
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
        if now - self._used_at(self.run) > self.limits.idle_seconds:
            return reasons.expired(self.limits.idle_seconds, self.limits.prefix)
        return None

    @property
    def is_away(self) -> bool:
        return self.run is not None and self.run.dropped_at is not None

    def willingness(self, now: float) -> Willingness | None:
        if self.run is None:
            return None
        since = self._used_at(self.run)
        is_due = self.resting or now - since > self._policy.yield_seconds
        if self.run.dropped_at is not None:
            away = now - self.run.dropped_at
            return Willingness(since, is_due or away > _DROPPED_YIELD_SECONDS, reasons.AWAY)
        if self.resting:
            return Willingness(since, True, reasons.SCRIPT_OVER)
        if is_due or now - self.active_at > _OWN_YIELD_SECONDS:
            return Willingness(since, is_due, reasons.idle(now - since))
        return None

    def has_had_its_turn(self, now: float) -> bool:
        if self.run is None or self.seated_at is None:
            return False
        return now - self.seated_at > self.limits.turn_seconds

    def offer_memory(self, now: float) -> None:
        """Only the pool sees in time that memory is needed, so it is told beforehand whose it may take."""
        willing = self.willingness(now)
        offered = willing and (willing.since, willing.to_others)
        if self._engine is not None and offered != self._offered:
            self._offered = offered
            self._engine.offer(willing and Offer(now - willing.since, willing.to_others))

    def _used_at(self, run: Run) -> float:
        if run.evict_socket:
            return self.active_at
        # Without a socket, only its requests show that a client is still there.
        return min(self.active_at, run.last_heard if run.dropped_at is None else run.dropped_at)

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
