"""The runs that a server has admitted."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from torchyard.runs import endings
from torchyard.runs.pool import Pool
from torchyard.runs.run import Run

_ENDED_RUNS_KEPT = 64
_LOOK_SECONDS = 0.1


class ServerFull(Exception):
    """Every seat is taken. The message tells a user what to do."""


class RunExists(Exception):
    """The id is in use."""


class RunStopped(Exception):
    """The run was stopped while it waited for its engine."""


class Runs:
    """A run that has ended gives up its seat at once, but stays for a while to tell its client why."""

    def __init__(self, pool: Pool, *, limit: int, idle_seconds: float) -> None:
        self._pool = pool
        self._limit = limit
        self._idle_seconds = idle_seconds
        self._runs: dict[str, Run] = {}
        self._starting: dict[str, bool] = {}  # whether each is still wanted
        self._job_seats = 0

    def get(self, run_id: str) -> Run | None:
        return self._runs.get(run_id)

    async def start(self, run_id: str) -> Run:
        if run_id in self._runs or run_id in self._starting:
            raise RunExists(f"A run with the id {run_id} already exists. Choose a new id for each run.")
        if self._is_full():
            raise ServerFull(
                f"The server is at its limit of {self._limit} runs at a time. Stop one, or try again shortly."
            )
        self._forget_oldest_ended()
        self._starting[run_id] = True
        try:
            engine = await self._pool.acquire()
        finally:
            wanted = self._starting.pop(run_id)
        if not wanted:
            engine.kill()
            raise RunStopped(endings.STOPPED)
        run = self._runs[run_id] = Run(engine)
        return run

    @contextlib.asynccontextmanager
    async def seat_for_job(self) -> AsyncIterator[None]:
        """A job takes a seat as a run does, but waits for one where a run is refused."""
        while self._is_full():
            await asyncio.sleep(_LOOK_SECONDS)
        self._job_seats += 1
        try:
            yield
        finally:
            self._job_seats -= 1

    def stop(self, run_id: str, reason: str = endings.STOPPED) -> None:
        if run_id in self._starting:
            self._starting[run_id] = False
        elif run := self._runs.get(run_id):
            run.end(reason)

    def stop_all(self, reason: str) -> None:
        for run_id in [*self._starting, *self._runs]:
            self.stop(run_id, reason)

    async def expire_idle(self) -> None:
        """Until cancelled, end the runs that have no socket and whose client has fallen silent."""
        while True:
            await asyncio.sleep(min(self._idle_seconds / 4, 5.0))
            cutoff = time.monotonic() - self._idle_seconds
            for run in self._runs.values():
                if run.ending is None and not run.has_socket and run.last_heard < cutoff:
                    run.end(endings.expired(self._idle_seconds))

    def _is_full(self) -> bool:
        running = sum(run.ending is None for run in self._runs.values())
        return len(self._starting) + running + self._job_seats >= self._limit

    def _forget_oldest_ended(self) -> None:
        ended = [run_id for run_id, run in self._runs.items() if run.ending is not None]
        for run_id in ended[:-_ENDED_RUNS_KEPT]:
            del self._runs[run_id]
