"""The experiments that are in use. The store has their weights and finished rounds; the rest is here.

Whatever changes a round holds its experiment's lock, so an update is either in the average or refused.
"""

import asyncio
import contextlib
import time
from dataclasses import dataclass
from weakref import WeakValueDictionary

from torchyard.accounts.people import OWNER
from torchyard.db import StoreError
from torchyard.federated import averaging
from torchyard.federated.permits import Permits
from torchyard.federated.problems import no_open_round, no_such_experiment
from torchyard.federated.roster import Member, Roster
from torchyard.federated.rounds import Round
from torchyard.federated.store import ExperimentStore, FinishedRound, Record
from torchyard.http.problems import Problem
from torchyard.runs.registry import Runs
from torchyard.wire.bundles import Bundle

MAX_ROUNDS = 1000
OPEN_ROUNDS = 32
OPEN_ROUNDS_A_PERSON = 2

_POLL_SECONDS = 0.25
_UNUSED_SECONDS = 3600
_ACTIVE_SECONDS = 900


@dataclass
class Weights:
    """One copy for all who are being sent it."""

    content: bytes


class Experiment:
    def __init__(self, record: Record, store: ExperimentStore) -> None:
        self.record = record
        self.roster = Roster(record.person)
        self.round: Round | None = None
        self.used = time.monotonic()
        self.lock = asyncio.Lock()
        self._store = store
        self._last_active = time.monotonic()
        self._shared: WeakValueDictionary[tuple[int, int], Weights] = WeakValueDictionary()

    @property
    def is_active(self) -> bool:
        """Whether it is worth a seat to wait for it. Tabs that a class has left open are not."""
        quiet = time.monotonic() - max(self._last_active, self.roster.last_joined)
        return self.round is not None or quiet < _ACTIVE_SECONDS

    async def weights(self) -> bytes:
        return self.round.weights if self.round else await self._store.weights(self.record.id)

    async def shared_weights(self) -> Weights:
        if self.round:
            return Weights(self.round.weights)
        async with self.lock:
            version = self.record.generation, self.record.finished
            return self._shared.get(version) or self._shared.setdefault(
                version, Weights(await self.weights())
            )

    def _check_update(self, member: Member, number: int) -> Round:
        current = self.round
        if member.sent == number:
            raise Problem(409, "repeated-update", f"{member.name} has already sent round {number}.")
        if current is not None and current.number == number:
            if member not in current.invited:
                detail = f"{member.name} joined after round {number} began, and takes part from the next."
                raise Problem(409, "not-in-round", detail)
            if current.ending is None and current.seconds_left:
                return current
        elif number > self.record.finished:
            raise no_open_round(number)
        raise Problem(409, "late-update", f"Round {number} ended before this update came.")

    async def take_update(
        self, person: str, key: str, number: int, weights: bytes, samples: int, losses: list[float]
    ) -> None:
        async with self.lock:
            member = self.roster.note_heartbeat(person, key)
            current = self._check_update(member, number)
            await asyncio.to_thread(current.average.add, weights, samples)
            current.updates[member] = samples, losses
            member.sent = number
        await self.settle()

    async def settle(self) -> None:
        """Finish the round if it is over. Should the store fail, a later call tries again."""
        async with self.lock:
            if self.round is not None:
                self.round.note_end()
                if self.round.ending is not None:
                    with contextlib.suppress(StoreError):
                        await self._finish(self.round)

    async def end_round(self, number: int) -> FinishedRound:
        """A round that has ended already is unchanged."""
        async with self.lock:
            if self.round is not None and self.round.number == number:
                await self._finish(self.round)
        for summary in await self._store.rounds(self.record.id, number - 1, 1):
            return summary
        raise no_open_round(number)

    async def restart(self, weights: bytes, patience: float) -> None:
        """Its id and link stay. Every member must join again, so no old update can pass for a new one."""
        async with self.lock:
            if self.round is not None and self.round.ending is not None:  # the store had refused it
                await self._finish(self.round)
            self.record = await self._store.restart(self.record, weights, patience)
            self.roster, self.round = Roster(self.record.person), None

    async def resume(self, model: Bundle, patience: float) -> None:
        async with self.lock:
            stored = await asyncio.to_thread(averaging.read_weights, await self.weights())
            if fault := averaging.difference(model, stored):
                detail = (
                    f"Your experiment {self.record.name!r} has another model: {fault}. "
                    "Give this one another name, or begin again with fresh=True."
                )
                raise Problem(409, "other-model", detail)
            self.record = await self._store.change(self.record, patience=patience, over=False)
            self._last_active = time.monotonic()

    async def conclude(self) -> None:
        async with self.lock:
            if self.round is not None:
                await self._finish(self.round)
            self.record = await self._store.change(self.record, over=True)

    async def _finish(self, current: Round) -> None:
        current.ending = current.ending or "manager"
        weights = await asyncio.to_thread(current.average.result) if current.updates else None
        self.record = await self._store.add_round(self.record, current.summary(current.ending), weights)
        self.round, self._last_active = None, time.monotonic()


class Experiments:
    def __init__(self, store: ExperimentStore, runs: Runs) -> None:
        self.store = store
        self.permits = Permits(runs)
        self._runs = runs
        self._in_use: dict[str, Experiment] = {}
        self._opening = asyncio.Lock()
        runs.on_end.append(lambda entry, reason: self._note_run_ended(entry.id))

    async def find(self, experiment_id: str) -> Experiment:
        if experiment_id not in self._in_use:
            async with self._opening:
                record = await self.store.get(experiment_id)
                if record is None:
                    raise no_such_experiment()
                self._in_use.setdefault(experiment_id, Experiment(record, self.store))
        experiment = self._in_use[experiment_id]
        if experiment.record.has_expired:
            raise no_such_experiment()
        experiment.used = time.monotonic()
        return experiment

    async def open(self, person: str, name: str, weights: bytes, patience: float, fresh: bool) -> Experiment:
        """The person's experiment of that name. It starts from `weights` if it is new, or if `fresh`."""
        model = await asyncio.to_thread(averaging.check_model, weights)
        async with self._opening:
            record = await self.store.named(person, name)
            if record is None:
                made = await self.store.add(person, name, weights, patience)
                experiment = self._in_use[made.id] = Experiment(made, self.store)
                return experiment
        experiment = await self.find(record.id)
        await (experiment.restart(weights, patience) if fresh else experiment.resume(model, patience))
        return experiment

    async def remove(self, experiment: Experiment) -> None:
        async with experiment.lock, self._opening:
            await self.store.remove(experiment.record)
            self._in_use.pop(experiment.record.id, None)

    async def start_round(self, experiment: Experiment, epochs: int, seconds: float, reopen: bool) -> Round:
        async with experiment.lock:
            if experiment.round is not None:
                raise Problem(409, "round-open", f"Round {experiment.round.number} has not ended.")
            if experiment.record.over and not reopen:
                detail = (
                    "The experiment has been ended, and its members told. Another round takes it up again."
                )
                raise Problem(409, "ended", detail)
            if experiment.record.finished >= MAX_ROUNDS:
                raise Problem(409, "too-many-rounds", f"An experiment may have {MAX_ROUNDS} rounds.")
            record = experiment.record = await self.store.prepare_round(experiment.record)
            weights = await experiment.weights()
            average = await asyncio.to_thread(averaging.Average, weights)
            if not experiment.roster.present:
                raise Problem(409, "no-members", "A round needs a member, and none is present.")
            self._check_room(record.person)
            deadline, invited = time.monotonic() + seconds, experiment.roster.present
            experiment.round = Round(record.finished + 1, epochs, deadline, invited, weights, average)
            return experiment.round

    async def maintain(self) -> None:
        """Until cancelled: expire members, and end rounds."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            self._expire_members()
            for key, experiment in list(self._in_use.items()):
                await experiment.settle()
                is_busy = experiment.round or experiment.roster.present
                is_unused = not is_busy and time.monotonic() - experiment.used > _UNUSED_SECONDS
                if is_unused or experiment.record.has_expired:
                    self._in_use.pop(key, None)

    def _expire_members(self) -> None:
        """A browser's Python cannot send a heartbeat while it trains, so its run's connection does instead."""
        present = [(each, member) for each in self._in_use.values() for member in each.roster.present]
        if not present:
            return
        now = time.monotonic()
        working = {entry.id for entry in self._runs.listing() if entry.state in ("running", "idle")}
        for experiment, member in present:
            if member.run in working and (run := self._runs.get(member.run)):
                member.heard = now if run.evict_socket else max(member.heard, run.last_heard)
            if now - member.heard > experiment.record.patience:
                member.state = "expired"

    def _note_run_ended(self, run: str) -> None:
        for experiment in self._in_use.values():
            for member in experiment.roster.present:
                if member.run == run:
                    member.state = "left"

    def _check_room(self, person: str) -> None:
        managers = [each.record.person for each in self._in_use.values() if each.round is not None]
        if len(managers) >= OPEN_ROUNDS or (
            person != OWNER and managers.count(person) >= OPEN_ROUNDS_A_PERSON
        ):
            detail = (
                f"{OPEN_ROUNDS} rounds may be open on a server, and {OPEN_ROUNDS_A_PERSON} for one person."
            )
            raise Problem(429, "too-many-rounds", detail)
