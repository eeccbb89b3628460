"""Jobs: programs that train with no client attached. They are kept in memory, within fixed bounds."""

import asyncio
import json
import logging
import secrets
from dataclasses import dataclass, field
from typing import Any, Literal

from torchyard.runs.pool import EngineUnavailable, Pool
from torchyard.runs.registry import ServerFull
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.frames import MessageReader, with_length
from torchyard.wire.jobs import decode_job_reply

logger = logging.getLogger(__name__)

MAX_RUNNING = 2
MAX_UNFINISHED = 16
MAX_KEPT = 100
MAX_KEPT_BYTES = 256 * 2**20

State = Literal["queued", "running", "finished", "failed", "stopped"]


@dataclass
class Job:
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    state: State = "queued"
    losses: list[float | str] = field(default_factory=list)
    result: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    done: asyncio.Event = field(default_factory=asyncio.Event)
    final_json: bytes = b""

    def as_json(self) -> bytes:
        if self.final_json:
            return self.final_json
        names = ("id", "state", "losses", "result", "error")
        return json.dumps({name: getattr(self, name) for name in names}, separators=(",", ":")).encode()

    def fail(self, kind: str, message: str) -> None:
        self.state, self.error = "failed", {"type": kind, "message": message, "field": None}

    def seal(self) -> None:
        """Keep only the final text, which is far smaller than Python's lists of numbers."""
        self.final_json = self.as_json()
        self.losses, self.result = [], None
        self.done.set()


class _Replies:
    """Listens to a job's engine."""

    def __init__(self) -> None:
        self._reader = MessageReader()
        self._changed = asyncio.Event()
        self._ending: str | None = None

    async def next(self) -> bytes:
        while (message := self._reader.take()) is None:
            if self._ending is not None:
                raise ConnectionLost(self._ending)
            self._changed.clear()
            await self._changed.wait()
        return message

    def on_output(self, data: bytes) -> None:
        self._reader.feed(data)
        self._changed.set()

    def on_drained(self) -> None:
        """A job sends one message, so nothing waits for room."""

    def on_lost(self, reason: str) -> None:
        self._ending = reason
        self._changed.set()


class Jobs:
    def __init__(self, pool: Pool, *, max_seconds: float) -> None:
        self._pool = pool
        self._max_seconds = max_seconds
        self._jobs: dict[str, Job] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._seats = asyncio.Semaphore(MAX_RUNNING)

    def get(self, job_id: str) -> Job | None:
        return self._jobs.get(job_id)

    def submit(self, message: bytes) -> Job:
        """Queue the message that `encode_job` made."""
        if len(self._tasks) >= MAX_UNFINISHED:
            raise ServerFull(
                f"The server is at its limit of {MAX_UNFINISHED} unfinished jobs. "
                "Cancel one, or try again shortly."
            )
        job = Job()
        self._jobs[job.id] = job
        task = self._tasks[job.id] = asyncio.create_task(self._run(job, message))
        task.add_done_callback(lambda _: self._retire(job))
        return job

    async def cancel(self, job: Job) -> None:
        if task := self._tasks.get(job.id):
            task.cancel()
            await job.done.wait()

    async def cancel_all(self) -> None:
        await asyncio.gather(*(self.cancel(self._jobs[job_id]) for job_id in self._tasks))

    async def _run(self, job: Job, message: bytes) -> None:
        try:
            async with self._seats, asyncio.timeout(self._max_seconds):
                await self._train(job, message)
        except (EngineUnavailable, ConnectionLost) as error:
            job.fail("EngineLost", str(error))
        except TimeoutError:
            job.fail("TimeoutError", f"The job passed this server's limit of {self._max_seconds:g} seconds.")
        except Exception:
            logger.exception("A job failed inside the server")
            job.fail("ServerError", "The job failed inside the server. Its log says why.")

    async def _train(self, job: Job, message: bytes) -> None:
        engine = await self._pool.acquire()
        try:
            replies = _Replies()
            engine.attach(replies)
            engine.write(with_length(message))
            job.state = "running"
            while job.state == "running":
                match await asyncio.to_thread(decode_job_reply, await replies.next()):
                    case {"result": result}:
                        job.state, job.result = "finished", result
                    case {"error": error}:
                        job.state, job.error = "failed", error
                    case {"losses": losses}:
                        job.losses += losses
        finally:
            engine.kill()

    def _retire(self, job: Job) -> None:
        if self._tasks.pop(job.id).cancelled():
            job.state = "stopped"
        job.seal()
        older = [other for other in self._jobs.values() if other.done.is_set() and other is not job]
        kept_bytes = len(job.final_json) + sum(len(other.final_json) for other in older)
        while older and (len(older) >= MAX_KEPT or kept_bytes > MAX_KEPT_BYTES):
            kept_bytes -= len(self._jobs.pop(older.pop(0).id).final_json)
