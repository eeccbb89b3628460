"""Jobs as they are stored. All that a job needs in order to go on is here before it is acknowledged.

A job's blobs are its `request` (JSON), the `tensors` that came with it, its latest `checkpoint` (both
safetensors) and at last its `result` (JSON).
"""

import json
import re
import secrets
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from sqlalchemy import Connection, Row, delete, insert, select, update

from torchyard.accounts.people import OWNER
from torchyard.accounts.quotas import add_item, check_disk
from torchyard.db import items, tables
from torchyard.db.database import Database, folders_of
from torchyard.jobs import leases
from torchyard.jobs.problems import KeyReused, TooManyJobs
from torchyard.jobs.settings import JobSettings
from torchyard.jobs.tables import jobs, losses
from torchyard.wire.jobs import LOSS_BYTES, Tier

T = TypeVar("T")

ID = re.compile("[0-9a-f]{32}")

State = Literal["queued", "running", "finished", "failed", "stopped"]
Blob = Literal["request", "tensors", "checkpoint", "result"]

_UNFINISHED = jobs.c.state.in_(("queued", "running"))
_SELECT = items.select_with_item(jobs).add_columns(tables.items.c.fingerprint)
_ALL_UNFINISHED = _SELECT.where(_UNFINISHED).order_by(tables.items.c.created)


class NotHeld(Exception):
    """The job has been stopped, deleted or taken over, so this server must leave it."""


class Idempotency(NamedTuple):
    key: str
    fingerprint: str


class Submission(NamedTuple):
    steps: int
    blobs: Mapping[str, bytes]
    origin: str
    """Equal for jobs that take the same steps from the same start. They get the same tier, and so the same bits."""
    tier: Tier | None
    """That of the job which it continues."""


@dataclass(frozen=True)
class Job:
    id: str
    person: str
    title: str
    state: State
    steps: int
    step: int
    loss_count: int
    last_loss: bytes | None
    checkpoint_step: int
    checkpoint_loss_count: int
    checkpoint_seconds: float
    engines_lost: int
    error: str | None
    tier: Tier | None
    origin: str | None
    created: float
    ended: float | None
    expires: float | None


class Reading(NamedTuple):
    """A job and some of its contents, all as of one moment."""

    job: Job
    losses: bytes
    blobs: dict[Blob, bytes]


def _job(row: Row[Any]) -> Job:
    return Job(**{name: getattr(row, name) for name in Job.__annotations__})


def _find(connection: Connection, job_id: str) -> Job | None:
    row = connection.execute(_SELECT.where(jobs.c.id == job_id, items.unexpired())).first()
    return None if row is None else _job(row)


def _repeated(connection: Connection, person: str, idempotency: Idempotency | None) -> Job | None:
    if idempotency is None:
        return None
    same = (tables.items.c.person == person, tables.items.c.idempotency_key == idempotency.key)
    row = connection.execute(_SELECT.where(*same, items.unexpired())).first()
    if row is not None and row.fingerprint != idempotency.fingerprint:
        raise KeyReused(f"This Idempotency-Key was used for another request, which made the job {row.id}.")
    return None if row is None else _job(row)


def _set(connection: Connection, job_id: str, **values: Any) -> None:
    connection.execute(update(jobs).where(jobs.c.id == job_id).values(**values))


def _losses(connection: Connection, job_id: str, after: int, count: int) -> bytes:
    wanted = (losses.c.item == job_id, losses.c.stop > after, losses.c.start < after + count)
    rows = connection.execute(select(losses.c.start, losses.c.data).where(*wanted).order_by(losses.c.start))
    data = b"".join(data[max(after - start, 0) * LOSS_BYTES :] for start, data in rows)
    return data[: count * LOSS_BYTES]


class JobStore:
    def __init__(self, database: Database, limits: JobSettings) -> None:
        self._database = database
        self.limits = limits
        self._worker = leases.new_worker_name()

    def apply_term(self) -> None:
        ended = tables.items.c.id.in_(select(jobs.c.id).where(~_UNFINISHED))
        seconds = self.limits.job_kept_seconds
        self._database.write_now(lambda connection: items.apply_term(connection, "job", seconds, ended))

    async def read(
        self, job_id: str, *blobs: Blob, losses_after: int = 0, loss_count: int = 0
    ) -> Reading | None:
        def read(connection: Connection) -> Reading | None:
            if (job := _find(connection, job_id)) is None:
                return None
            found = _losses(connection, job_id, losses_after, loss_count) if loss_count else b""
            return Reading(job, found, {name: items.get_blob(connection, job_id, name) for name in blobs})

        return await self._database.read(read) if ID.fullmatch(job_id) else None

    async def newest(self, person: str, count: int, before: str | None = None) -> list[Job]:
        query = items.newest_first(_SELECT, person, before).limit(count)
        return list(map(_job, await self._database.rows(query)))

    async def unfinished(self) -> list[Job]:
        """Everyone's, oldest first."""
        return list(map(_job, await self._database.rows(_ALL_UNFINISHED)))

    async def repeated(self, person: str, idempotency: Idempotency) -> Job | None:
        """The job that this request has already made. Raises `KeyReused`."""
        return await self._database.read(lambda connection: _repeated(connection, person, idempotency))

    async def add(
        self, person: str, title: str, submission: Submission, idempotency: Idempotency | None
    ) -> tuple[Job, bool]:
        """Store a queued job, held by this server. Also says whether it is new, and not a repeat."""

        def write(connection: Connection) -> tuple[Job, bool]:
            if job := _repeated(connection, person, idempotency):
                return job, False
            # Not by person in SQL, which could go through all that the person has stored.
            own = [row for row in connection.execute(_ALL_UNFINISHED) if row.person == person]
            if person != OWNER and len(own) >= self.limits.person_jobs:
                raise TooManyJobs(
                    f"You are at the limit of {self.limits.person_jobs} unfinished jobs for one person "
                    "(TORCHYARD_PERSON_JOBS). Wait for one, or cancel it."
                )
            job_id = secrets.token_hex(16)
            fields = {"id": job_id, "kind": "job", "person": person}
            if idempotency is not None:
                fields |= {"idempotency_key": idempotency.key, "fingerprint": idempotency.fingerprint}
                expired = tables.items.c.idempotency_key == idempotency.key, tables.items.c.person == person
                connection.execute(delete(tables.items).where(*expired))
            add_item(connection, self.limits, submission.blobs, **fields)
            counts = ("step", "loss_count", "checkpoint_step", "checkpoint_loss_count", "engines_lost")
            row = {"id": job_id, "title": title, "state": "queued", "checkpoint_seconds": 0}
            row |= {"steps": submission.steps, "origin": submission.origin, "tier": submission.tier}
            connection.execute(insert(jobs), {**row, **dict.fromkeys(counts, 0), **self._lease()})
            return _job(connection.execute(_SELECT.where(jobs.c.id == job_id)).one()), True

        return await self._database.write(write)

    async def stop(self, job_id: str) -> None:
        """End a job, whichever server holds it. One that has ended is unchanged."""

        def write(connection: Connection) -> None:
            if connection.scalar(select(jobs.c.id).where(jobs.c.id == job_id, _UNFINISHED)):
                self._end(connection, job_id, "stopped")

        await self._database.write(write)

    async def remove(self, job_id: str) -> None:
        await self._database.write(lambda connection: items.remove(connection, job_id))

    async def hold(self, renewed: Collection[str], room: int) -> tuple[set[str], list[str]]:
        """Renew leases, and take over up to `room` abandoned jobs. Gives those lost, and those taken."""

        def write(connection: Connection) -> tuple[set[str], list[str]]:
            rows = connection.execute(_ALL_UNFINISHED).all()
            kept = {row.id for row in rows if row.worker == self._worker and row.id in renewed}
            others = (row for row in rows if row.id not in renewed)
            taken = [row.id for row in others if leases.is_abandoned(row.worker, row.held_until)][:room]
            for job_id in kept:
                _set(connection, job_id, **self._lease())
            for job_id in taken:
                _set(connection, job_id, state="queued", **self._lease())
            return set(renewed) - kept, taken

        return await self._database.write(write)

    async def release(self) -> None:
        """Leave this server's jobs for the next one."""
        change = update(jobs).where(jobs.c.worker == self._worker, _UNFINISHED)
        await self._database.execute(change.values(state="queued", worker=None))

    async def begin(self, job_id: str, engines_lost: int) -> None:
        """Put a job back to its checkpoint, for an engine to go on from."""

        def write(connection: Connection, job: Job) -> None:
            count = job.checkpoint_loss_count
            connection.execute(delete(losses).where(losses.c.item == job_id, losses.c.start >= count))
            items.grow(connection, job_id, (count - job.loss_count) * LOSS_BYTES)
            last = _losses(connection, job_id, count - 1, 1) if count else None
            values = {"step": job.checkpoint_step, "loss_count": count, "last_loss": last}
            alike = select(jobs.c.tier).where(jobs.c.origin == job.origin, jobs.c.tier.is_not(None))
            tier = job.tier or connection.scalar(alike.limit(1))
            _set(connection, job_id, state="running", engines_lost=engines_lost, tier=tier, **values)

        await self._while_held(job_id, write)

    async def add_progress(self, job_id: str, step: int, new_losses: bytes, tier: Tier | None = None) -> None:
        def write(connection: Connection, job: Job) -> None:
            if step <= job.step:
                return  # a retry of a write that had succeeded unheard
            stop = job.loss_count + len(new_losses) // LOSS_BYTES
            if new_losses:
                row = {"item": job_id, "start": job.loss_count, "stop": stop, "data": new_losses}
                connection.execute(insert(losses), row)
                items.grow(connection, job_id, len(new_losses))
            last = new_losses[-LOSS_BYTES:] or job.last_loss
            _set(connection, job_id, step=step, loss_count=stop, last_loss=last, tier=tier or job.tier)

        await self._while_held(job_id, write)

    async def add_checkpoint(self, job_id: str, checkpoint: bytes, seconds: float) -> None:
        """A checkpoint belongs to the step of the latest progress."""

        def write(connection: Connection, job: Job) -> None:
            self._put_checkpoint(connection, job_id, checkpoint)
            position = {"checkpoint_step": job.step, "checkpoint_loss_count": job.loss_count}
            _set(connection, job_id, checkpoint_seconds=seconds, **position)

        await self._while_held(job_id, write)

    async def finish(self, job_id: str, checkpoint: bytes, result: bytes) -> None:
        def write(connection: Connection, job: Job) -> None:
            self._put_checkpoint(connection, job_id, checkpoint)
            items.put_blob(connection, job_id, "result", result)
            self._end(connection, job_id, "finished", checkpoint_step=job.step)

        await self._while_held(job_id, write)

    async def fail(self, job_id: str, error: dict[str, Any]) -> None:
        text = json.dumps(error)
        await self._while_held(
            job_id, lambda connection, _: self._end(connection, job_id, "failed", error=text)
        )

    def _put_checkpoint(self, connection: Connection, job_id: str, checkpoint: bytes) -> None:
        """An accepted job may pass a quota, but waits rather than take the last of the disk."""
        if (growth := len(checkpoint) - items.blob_size(connection, job_id, "checkpoint")) > 0:
            for folder in folders_of(connection):
                check_disk(folder, self.limits, growth)
        items.put_blob(connection, job_id, "checkpoint", checkpoint)

    def _lease(self) -> dict[str, Any]:
        return {"worker": self._worker, "held_until": leases.new_term()}

    async def _while_held(self, job_id: str, work: Callable[[Connection, Job], T]) -> T:
        def write(connection: Connection) -> T:
            held = _SELECT.where(jobs.c.id == job_id, jobs.c.worker == self._worker, _UNFINISHED)
            if (row := connection.execute(held).first()) is None:
                raise NotHeld
            return work(connection, _job(row))

        return await self._database.write(write)

    def _end(self, connection: Connection, job_id: str, state: State, **values: Any) -> None:
        _set(connection, job_id, state=state, ended=time.time(), worker=None, held_until=None, **values)
        items.set_expiry(connection, job_id, items.expiry_after(self.limits.job_kept_seconds))
        if self.limits.jobs_kept is not None:
            person = connection.scalar(select(tables.items.c.person).where(tables.items.c.id == job_id))
            ended = select(jobs.c.id).join_from(jobs, tables.items).order_by(jobs.c.ended.desc())
            ended = ended.where(jobs.c.ended.is_not(None), tables.items.c.person == person)
            oldest = ended.offset(self.limits.jobs_kept).correlate(None)
            connection.execute(delete(tables.items).where(tables.items.c.id.in_(oldest)))
