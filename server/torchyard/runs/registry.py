"""The runs and jobs that a server has admitted, or that wait for a seat."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from torchyard.accounts.people import OWNER, Person
from torchyard.db import StoreError
from torchyard.http.problems import Problem
from torchyard.pool import reasons
from torchyard.pool.base import Engine, EngineUnavailable, NoRoom, Pool
from torchyard.runs.files import RunFiles
from torchyard.runs.policy import Policy, Rates
from torchyard.runs.problems import RunExists, RunStopped, ServerFull, TooManyRuns
from torchyard.runs.run import Run
from torchyard.runs.seating import Seating
from torchyard.runs.seats import Entry, Kind, Origin, Seat
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.replicas import ReplicaError

logger = logging.getLogger(__name__)

ASK_SECONDS = 10.0
"""How long a request waits for news of its place, and how long that place is then kept for the next."""

_ENDED_RUNS_KEPT = 64
_REASONS_KEPT = 4096
_MAINTAIN_SECONDS = 0.5
_HEARTBEAT_SECONDS = 5.0
_FAREWELL_SECONDS = 0.05


@dataclass(frozen=True)
class Queued:
    place: int
    detail: str


class UnfinishedJob(NamedTuple):
    id: str
    person: str
    queued: bool
    cancel: Callable[[], Awaitable[None]]


class Runs:
    """A run that has ended gives up its seat at once, but stays for a while to tell its client why."""

    def __init__(self, pool: Pool, policy: Policy | None = None) -> None:
        self.policy = policy or Policy()
        self.on_end: list[Callable[[Entry, str], None]] = []
        """Each hears of every run and job that leaves, with its last use and the reason."""
        self.job_sources: list[Callable[[], Awaitable[list[UnfinishedJob]]]] = []
        """Each lists jobs that are stored, and so need not have asked for a seat yet."""
        self.checks: list[Callable[[str, Origin], Awaitable[None]]] = []
        """Each is given the person and the origin of a run that is asked for, and may raise a `Problem`."""
        self.script_folders: list[str] = []
        """The folders under a run's address that the sandbox's policy lets its script reach."""
        self.files = RunFiles()
        self.pool = pool
        self._seating = Seating(lambda: self.seats, lambda seat, reason: self.stop(seat.id, reason))
        self._runs: dict[str, Run] = {}
        self._ended: deque[str] = deque()
        self._unexplained: deque[str] = deque()
        self._rates: dict[Person, Rates] = {}
        self._draining = False

    @property
    def seats(self) -> int:
        return self.policy.seats(self.pool.capacity)[0]

    def get(self, run_id: str) -> Run | None:
        return self._runs.get(run_id)

    def listing(self) -> list[Entry]:
        """Every run and job that has a seat or waits for one, in order of arrival."""
        now = time.monotonic()
        for seat in self._seating.seated():
            seat.look(now)
        return [seat.entry(now) for seat in self._seating.seats.values()]

    async def unfinished_jobs(self) -> list[UnfinishedJob]:
        return [job for source in self.job_sources for job in await source()]

    def person_of(self, run_id: str) -> str | None:
        return seat.person.id if (seat := self._seating.seats.get(run_id)) else None

    def origin_of(self, run_id: str) -> Origin | None:
        return seat.origin if (seat := self._seating.seats.get(run_id)) else None

    async def start(
        self, run_id: str, person: str = OWNER, *, queue: bool = False, origin: Origin | None = None
    ) -> Run | Queued:
        """With `queue`, a run that must wait is told its place. It keeps that by asking again at once."""
        seat = self._seating.seats.get(run_id)
        if seat is None and run_id not in self._runs:
            seat = self._admit(run_id, Person(person), queue)
            seat.origin = origin
        elif seat and queue and seat.person.id == person and seat.kind == "run" and not seat.claimed:
            await self._long_poll(seat)
        else:
            raise _exists(run_id)
        while seat.ending is None and seat.place is None:
            with contextlib.suppress(NoRoom):
                return await self._begin(seat)
            if seat.place is not None and not queue:
                self._leave(seat, reasons.NO_ROOM)
                raise ServerFull(f"{reasons.NO_ROOM} Try again shortly.")
        if seat.ending is not None or seat.place is None:
            raise RunStopped(str(seat.ending))
        seat.changed.clear()
        return Queued(seat.place, f"You are number {seat.place} in the queue. {self._why_waiting(seat)}")

    @contextlib.asynccontextmanager
    async def seat_for_job(self, job_id: str, person: str) -> AsyncIterator[Seat]:
        """Waits its turn as a run does. If the seat is stopped, its engine is lost, as is the next."""
        seat = self._join(job_id, "job", Person(person))
        try:
            await seat.await_turn()
            yield seat
        finally:
            self._leave(seat, "The job has ended.")

    async def engine_for_job(self, seat: Seat) -> Engine:
        """Where the GPU has no room, the job goes back to the queue until it has."""
        while True:
            await seat.await_turn()
            with contextlib.suppress(NoRoom):
                return await self._acquire(seat)

    def rest(self, run_id: str) -> None:
        """Its script has ended. Until it is used again, it gives way to any that waits."""
        if (seat := self._seating.seats.get(run_id)) and seat.run:
            seat.look(time.monotonic())
            seat.resting = True
            self._seating.arrange()

    def note_work(self, run_id: str) -> None:
        """Its script is not idle, though its engine is."""
        if seat := self._seating.seats.get(run_id):
            seat.active_at, seat.resting = time.monotonic(), False

    def stop(self, run_id: str, reason: str = reasons.STOPPED) -> bool:
        """End a run or job, or take it from the queue, and tell it `reason`. False if there is none."""
        seat = self._seating.seats.get(run_id)
        if run := self._runs.get(run_id):
            run.end(reason)
        elif seat is not None:
            self._leave(seat, reasons.as_final(reason) if seat.kind == "job" else reason)
        return seat is not None

    async def maintain(self) -> None:
        """Until cancelled, end what has expired, move the queue, and keep sockets known to be alive."""
        heartbeat_due = 0.0
        while True:
            await asyncio.sleep(_MAINTAIN_SECONDS)
            now = time.monotonic()
            for seat in list(self._seating.seats.values()):
                seat.look(now)
                seat.offer_memory(now)
                if reason := seat.expiry(now):
                    self.stop(seat.id, reason)
                elif seat.kind == "run" and not (seat.claimed or seat.askers):
                    if now - seat.asked_at > ASK_SECONDS:
                        self.stop(seat.id, "The run left the queue.")
                elif now >= heartbeat_due and seat.run and seat.run.evict_socket:
                    seat.run.nudge()
            if now >= heartbeat_due:
                heartbeat_due = now + _HEARTBEAT_SECONDS
                present = {seat.person for seat in self._seating.seats.values()}
                self._rates = {who: it for who, it in self._rates.items() if who in present or not it.rested}
            self._seating.arrange()

    async def drain(self, hurry: Callable[[], bool] = lambda: False) -> None:
        """Admit no more runs, give those at work a little time to finish, and tell the rest why they end."""
        seconds = 0.0 if self._draining else self.policy.drain_seconds
        self._draining, deadline = True, time.monotonic() + seconds
        for seat in self._seating.seats.values():
            if seat.run is not None and seconds:
                seat.run.tell(f"The server is shutting down. This run has {seconds:g} seconds to finish.")
        while seats := [seat for seat in self._seating.seats.values() if seat.kind == "run"]:
            now = time.monotonic()
            for seat in reversed(seats):  # the queue first, so that nobody is seated for nothing
                seat.look(now)
                if seat.run is None or seat.is_idle(now) or now >= deadline or hurry():
                    self.stop(seat.id, reasons.SHUTTING_DOWN)
            await asyncio.sleep(_FAREWELL_SECONDS)

    def _admit(self, run_id: str, person: Person, queue: bool) -> Seat:
        if self._draining:
            raise EngineUnavailable(reasons.SHUTTING_DOWN)
        limits, starts = self.policy.of(person), self._rates_of(person).starts
        if starts.level < 1:
            raise TooManyRuns(
                f"You are at the limit of {limits.starts_a_minute:g} new runs a minute "
                f"({limits.prefix}STARTS_A_MINUTE). Try again shortly."
            )
        seat = self._join(run_id, "run", person)
        if seat.place is not None and (refusal := self._refusal(seat, queue)):
            del self._seating.seats[run_id]
            self._seating.arrange()
            raise refusal
        starts.spend(1)
        return seat

    def _refusal(self, seat: Seat, queue: bool) -> Exception | None:
        waiting = self._seating.waiting()
        own = sum(other.person.id == seat.person.id for other in waiting)
        if not queue:
            kind = TooManyRuns if self._seating.is_at_limit(seat) else ServerFull
            return kind(f"{self._why_waiting(seat)} Stop one, or try again shortly.")
        if not seat.person.administers and own > seat.limits.person_runs:
            return TooManyRuns(
                f"You are at the limit of {seat.limits.person_runs} waiting runs "
                f"({seat.limits.prefix}PERSON_RUNS). Stop one first."
            )
        if len(waiting) > self.policy.queue_length:
            return ServerFull(
                f"Every seat is taken, and the queue is at its limit of {self.policy.queue_length} "
                "(TORCHYARD_QUEUE_LENGTH). Try again shortly."
            )
        return None

    def _why_waiting(self, seat: Seat) -> str:
        if self._seating.is_at_limit(seat):
            return (
                f"You are at the limit of {seat.limits.person_runs} runs at a time for one person "
                f"({seat.limits.prefix}PERSON_RUNS)."
            )
        if self._seating.gpu_is_full:
            return reasons.NO_ROOM
        return f"The server is at its limit of {self.seats} runs at a time (TORCHYARD_MAX_RUNS)."

    def _rates_of(self, person: Person) -> Rates:
        """The owner has no limits as a person, so each of their runs gets rates of its own."""
        rates = Rates(self.policy.of(person))
        return rates if person.administers else self._rates.setdefault(person, rates)

    def _join(self, seat_id: str, kind: Kind, person: Person) -> Seat:
        seat = self._seating.seats[seat_id] = Seat(seat_id, kind, person, self.pool, self.policy)
        self._seating.arrange()
        return seat

    async def _long_poll(self, seat: Seat) -> None:
        seat.askers += 1
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(ASK_SECONDS):
                    await seat.changed.wait()
        finally:
            seat.askers -= 1
            seat.asked_at = time.monotonic()

    async def _acquire(self, seat: Seat) -> Engine:
        try:
            engine = await seat.acquire()
        except NoRoom:
            if seat.ending is None:
                self._seating.turn_back(seat)
            raise
        self._seating.confirm(seat)
        return engine

    async def _begin(self, seat: Seat) -> Run:
        if seat.claimed:
            raise _exists(seat.id)
        seat.claimed = True
        try:
            engine = await self._acquire(seat)
        except NoRoom:
            raise
        except ConnectionLost as error:
            raise RunStopped(str(error)) from None
        except BaseException:
            self._leave(seat, "The run got no engine.")
            raise
        self._forget_ended()
        seat.active_at = time.monotonic()
        rates = self._rates_of(seat.person)
        self.files.begin(seat.id)
        claim, read_file = partial(self._claim_for_replicas, seat), partial(self._read_for_engine, seat.id)
        on_call = partial(seat.open_multiplexer, claim, read_file)
        run = Run(engine, seat.limits, rates, partial(self._leave, seat), on_call)
        seat.run = self._runs[seat.id] = run
        return run

    async def _read_for_engine(self, run_id: str, store: str, sha256: str, start: int, count: int) -> bytes:
        self.note_work(run_id)
        try:
            return await self.files.read(run_id, store, sha256, start, count)
        except (Problem, StoreError) as error:
            raise OSError(str(error)) from None

    def _forget_ended(self) -> None:
        """One that its client did not stop stays much longer: a laptop may wake many runs later, and ask why."""
        while len(self._ended) > _ENDED_RUNS_KEPT:
            run = self._runs[run_id := self._ended.popleft()]
            if run.ending == reasons.STOPPED:
                del self._runs[run_id]
            else:
                run.end(reasons.STOPPED)  # drops its output, and keeps its reason
                self._unexplained.append(run_id)
        while len(self._unexplained) > _REASONS_KEPT:
            del self._runs[self._unexplained.popleft()]

    def _claim_for_replicas(self, seat: Seat, count: int) -> None:
        """Replicas never queue: a run that waited for them would hold its own seat meanwhile."""
        if count > 0:
            self._seating.make_room_for_replicas(seat, count)
            refusal = f"There is no room for {count} replicas. Each takes a seat, as the run itself does, and"
            advice = "Ask for fewer, dispose of another step's, or stop a run."
            if self._seating.is_at_limit(seat, count):
                if seat.limits.person_runs < 3:  # the run and two replicas
                    advice = "Ask this server's owner for an invitation, or start a server of your own."
                raise ReplicaError(
                    f"{refusal} you hold {self._seating.taken(seat.person)} of the {seat.limits.person_runs} "
                    f"that one person may ({seat.limits.prefix}PERSON_RUNS). {advice}"
                )
            if (taken := self._seating.taken()) + count > self.seats:
                raise ReplicaError(
                    f"{refusal} {taken} of the server's {self.seats} are taken (TORCHYARD_MAX_RUNS). {advice}"
                )
            starts = self._rates_of(seat.person).starts
            if starts.level < 1:
                raise ReplicaError(
                    f"Each replica counts as a new run, and you are at the limit of {seat.limits.starts_a_minute:g} "
                    f"a minute ({seat.limits.prefix}STARTS_A_MINUTE). Try again shortly."
                )
            starts.spend(count)
        seat.replicas += count
        if count < 0:  # later, since its run may be in the middle of leaving
            asyncio.get_running_loop().call_soon(self._seating.arrange)

    def _leave(self, seat: Seat, reason: str) -> None:
        if seat.ending is not None:
            return
        now = time.monotonic()
        seat.look(now)
        entry = seat.entry(now)
        if self._seating.seats.get(seat.id) is seat:
            del self._seating.seats[seat.id]
        seat.close(reason)
        if seat.run is not None:
            self._ended.append(seat.id)
        self._seating.arrange()
        logger.info("The %s %s has left: %s", seat.kind, seat.id, reason)
        self.files.end(seat.id)
        for listener in self.on_end:
            listener(entry, reason)


def _exists(run_id: str) -> RunExists:
    return RunExists(f"A run with the id {run_id} already exists. Choose a new id for each run.")
