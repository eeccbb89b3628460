"""Jobs: programs that train with no client attached.

The store has the truth about every job. This server only works on those that it holds, so it can be killed
at any moment: it, or another, later goes on from each job's last checkpoint.
"""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from torchyard.accounts.rates import RateLimit
from torchyard.db import StoreError
from torchyard.jobs import leases
from torchyard.jobs.settings import JobSettings
from torchyard.jobs.store import Idempotency, Job, JobStore, NotHeld, Reading, Submission
from torchyard.jobs.submissions import engine_input
from torchyard.jobs.training import Training
from torchyard.pool import reasons
from torchyard.pool.base import EngineUnavailable
from torchyard.runs.problems import ServerFull
from torchyard.runs.registry import Runs, UnfinishedJob
from torchyard.runs.seats import Seat
from torchyard.wire import bundles
from torchyard.wire.connection import ConnectionLost

logger = logging.getLogger(__name__)

T = TypeVar("T")

_RENEW_SECONDS = leases.TERM_SECONDS / 6
_RETRY_SECONDS = 1.0


def _error(kind: str, message: str) -> dict[str, Any]:
    return {"type": kind, "message": message, "field": None}


class Jobs:
    def __init__(self, store: JobStore, runs: Runs, limits: JobSettings) -> None:
        self.store = store
        self.rate = RateLimit(limits.jobs_a_minute, "jobs", "TORCHYARD_JOBS_A_MINUTE")
        self.closing = False
        self.stalled: dict[str, str] = {}
        """The jobs that wait for the store, with the reason."""
        self._runs, self.limits = runs, limits
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._admitting = 0
        self._turns = asyncio.Semaphore(limits.running_jobs)
        self._watchers: dict[asyncio.Event, str] = {}

    async def submit(
        self, person: str, title: str, submission: Submission, idempotency: Idempotency | None
    ) -> tuple[Job, bool]:
        """Store and queue a job. Also says whether it is new, and not a repeat."""
        if len(self._tasks) + self._admitting >= self.limits.unfinished_jobs:
            raise ServerFull(
                f"The server is at its limit of {self.limits.unfinished_jobs} unfinished jobs. "
                "Cancel one, or try again shortly."
            )
        self._admitting += 1
        try:
            job, new = await self.store.add(person, title, submission, idempotency)
        finally:
            self._admitting -= 1
        if new:
            self._start(job.id)
        return job, new

    async def cancel(self, job_id: str, *, forget: bool = False) -> None:
        await (self.store.remove(job_id) if forget else self.store.stop(job_id))
        await self._leave([job_id])
        self._announce(job_id)

    async def unfinished(self) -> list[UnfinishedJob]:
        return [
            UnfinishedJob(job.id, job.person, job.state == "queued", partial(self.cancel, job.id))
            for job in await self.store.unfinished()
        ]

    @contextlib.contextmanager
    def watching(self, job_id: str) -> Iterator[asyncio.Event]:
        """An event that is set when this server changes the job. Another server's changes must be looked for."""
        changed = asyncio.Event()
        self._watchers[changed] = job_id
        try:
            yield changed
        finally:
            del self._watchers[changed]

    async def maintain(self) -> None:
        """Until cancelled, keep hold of this server's jobs, and take up those that a server has left."""
        while True:
            room = max(self.limits.unfinished_jobs - len(self._tasks) - self._admitting, 0)
            with contextlib.suppress(StoreError):  # a job that it holds up says so itself
                lost, taken = await self.store.hold(set(self._tasks), room)
                for job_id in taken:
                    self._start(job_id)
                await self._leave(list(lost))
            await asyncio.sleep(_RENEW_SECONDS)

    async def close(self) -> None:
        """Stop working, and leave the unfinished jobs for the next server."""
        self.closing = True
        for changed in self._watchers:
            changed.set()
        await self._leave(list(self._tasks))
        with contextlib.suppress(StoreError):  # the leases run out by themselves
            await self.store.release()

    def _start(self, job_id: str) -> None:
        if not self.closing and job_id not in self._tasks:
            task = self._tasks[job_id] = asyncio.create_task(self._run(job_id))
            task.add_done_callback(lambda _: self._tasks.pop(job_id))

    async def _leave(self, job_ids: list[str]) -> None:
        tasks = [self._tasks[job_id] for job_id in job_ids if job_id in self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _announce(self, job_id: str) -> None:
        for changed, watched in self._watchers.items():
            if watched == job_id:
                changed.set()

    async def _run(self, job_id: str) -> None:
        with contextlib.suppress(NotHeld):
            try:
                async with self._turns:  # before any other wait, so that jobs start in their order
                    job = (await self._read(job_id)).job
                    async with self._runs.seat_for_job(job_id, job.person) as seat:
                        error = await self._train_to_the_end(seat, job.engines_lost)
            except NotHeld:
                raise
            except TimeoutError:
                error = _error(
                    "TimeoutError",
                    f"The job passed this server's limit of {self.limits.job_seconds:g} seconds "
                    "(TORCHYARD_JOB_SECONDS). Its losses are kept, and so is its last checkpoint if it "
                    "reached one, from which another job can go on.",
                )
            except Exception:
                logger.exception("A job failed inside the server")
                error = _error("ServerError", "The job failed inside the server. Its log says why.")
            if error is not None:
                await self._retry(job_id, partial(self.store.fail, job_id, error))

    async def _train_to_the_end(self, seat: Seat, lost: int) -> dict[str, Any] | None:
        """Gives the error, if the job fails."""
        while True:
            try:
                return await self._train(seat, lost)
            except (EngineUnavailable, ConnectionLost) as error:
                lost += 1
                if reasons.is_final(str(error)):
                    return _error("EngineLost", str(error))
                if lost >= self.limits.job_engines:
                    return _error("EngineLost", f"{error} The job has lost {lost} engines, and is given up.")

    async def _train(self, seat: Seat, engines_lost: int) -> dict[str, Any] | None:
        job_id, engine = seat.id, await self._runs.engine_for_job(seat)
        try:
            training = Training(engine, self.limits.job_bytes + bundles.MAX_HEADER_BYTES)
            seat.on_killed = training.on_lost
            await self._retry(job_id, partial(self.store.begin, job_id, engines_lost))
            reading = await self._read(job_id, "request", "tensors", "checkpoint")
            seconds = reading.job.checkpoint_seconds
            async with asyncio.timeout(self.limits.job_seconds - seconds):
                await training.start(*await asyncio.to_thread(engine_input, reading, self.limits))
            del reading
            return await self._follow(job_id, training, seconds)
        finally:
            engine.kill()

    async def _follow(self, job_id: str, training: Training, seconds: float) -> dict[str, Any] | None:
        """Store what the engine reports. `seconds` is the job's running time, less any spent stalled."""
        while True:
            started = time.monotonic()
            async with asyncio.timeout(self.limits.job_seconds - seconds):
                reply = await training.next()
            seconds += time.monotonic() - started
            match reply:
                case {"error": error}:
                    return dict(error)
                case {"step": step, "losses": losses, "tier": tier}:
                    write = partial(self.store.add_progress, job_id, step, losses, tier)
                case {"checkpoint": _, "bundle": bundle}:
                    write = partial(self.store.add_checkpoint, job_id, bundle, seconds)
                case _:
                    result = await asyncio.to_thread(json.dumps, reply["result"], separators=(",", ":"))
                    write = partial(self.store.finish, job_id, reply["bundle"], result.encode())
            seconds += (await self._retry(job_id, write))[1]
            if "result" in reply:
                return None

    async def _read(self, job_id: str, *blobs: Any) -> Reading:
        reading, _ = await self._retry(job_id, partial(self.store.read, job_id, *blobs))
        if reading is None:
            raise NotHeld
        return reading

    async def _retry(self, job_id: str, work: Callable[[], Awaitable[T]]) -> tuple[T, float]:
        """An accepted job waits for a full disk or an absent database. Also gives the last try's seconds."""
        try:
            while True:
                started = time.monotonic()
                try:
                    return await work(), time.monotonic() - started
                except StoreError as error:
                    if job_id not in self.stalled:
                        logger.warning("The job %s waits for the store. %s", job_id, error)
                    self.stalled[job_id] = str(error)
                    self._announce(job_id)
                    await asyncio.sleep(_RETRY_SECONDS)
        finally:
            self.stalled.pop(job_id, None)
            self._announce(job_id)
