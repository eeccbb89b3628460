"""A long run of prepared steps, sent a few chunks ahead, so that it can report its progress and be stopped."""

import math
from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import Any

from torchyard_client.compiled.parts import Parts
from torchyard_client.compiled.queueing import Taken
from torchyard_client.core import reading
from torchyard_client.core.results import Callback
from torchyard_client.transport.control import control
from torchyard_client.transport.session import session

CHUNK_SECONDS = 0.05
CHUNKS_IN_FLIGHT = 4
MAX_CHUNK_STEPS = 4096

_Chunk = list[tuple[Taken, reading.Fetch | None]]


class Progress(list[float]):
    """The losses of the steps finished since the last report. `step` of `total` are done."""

    step: int
    total: int


class Chunker:
    def __init__(self) -> None:
        self._size = 1  # how many steps the engine takes in about CHUNK_SECONDS

    def run(
        self,
        take: Callable[[int], Taken],
        total: int,
        on_progress: Callback | None,
        is_replayed: Callable[[], bool],
    ) -> Any:
        """`take` queues up to so many steps, with a report. Gives the last one's result."""
        flying: deque[tuple[_Chunk, Callable[[], None] | None]] = deque()
        parts = Parts(total, is_reported=on_progress is not None)
        sent, done, goal, result = 0, 0, total, None
        while done < goal or control.seeking:
            if not flying:
                # Every step that was sent is done, and has been reported.
                sent = done = max(done - parts.rest(), 0)
                if done == goal:
                    break
            # Python that has run is no longer to come, so it does not run ahead of the reports.
            while sent < goal and (
                not flying or (is_replayed() and self._has_room(len(flying), sent - done, parts))
            ):
                chunk, on_reported = self._send(take, goal - sent, parts)
                flying.append((chunk, on_reported))
                sent, result = sent + sum(taken.steps for taken, _ in chunk), chunk[-1][0].result
            chunk, on_reported = flying.popleft()
            done += sum(taken.steps for taken, _ in chunk)
            progress = self._wait_for(chunk)
            progress.step, progress.total = done, total
            if on_progress is not None and on_progress(progress) is False:
                goal = sent
            if on_reported is not None:
                on_reported()
        return result

    def _has_room(self, chunks: int, steps: int, parts: Parts) -> bool:
        """For another chunk beside those in flight. Snapshots make chunks uneven, so then their steps are counted."""
        if control.wanted or control.seeking:
            return False
        return steps < CHUNKS_IN_FLIGHT * self._size if parts.are_cut else chunks < CHUNKS_IN_FLIGHT

    def _send(
        self, take: Callable[[int], Taken], left: int, parts: Parts
    ) -> tuple[_Chunk, Callable[[], None] | None]:
        """If no callback must hear of them, snapshots go inside a chunk, and only its last report is fetched."""
        queued: list[Taken] = []
        room = self._size
        while True:
            part = self._queue(take, parts.most(left))
            steps = sum(taken.steps for taken in part)
            queued, left, room, on_reported = queued + part, left - steps, room - steps, parts.after(steps)
            if parts.is_reported or not (left and room > 0 and parts.are_cut and part[-1].replayed):
                break
        chunk: _Chunk = []
        for taken in queued:
            is_wanted = taken.report is not None and (parts.is_reported or taken is queued[-1])
            chunk.append((taken, reading.Fetch(taken.report) if is_wanted else None))
        session.flush()
        return chunk, on_reported

    def _queue(self, take: Callable[[int], Taken], most: int) -> list[Taken]:
        """One replay, or else about CHUNK_SECONDS of the steps that must be taken one by one."""
        part: list[Taken] = []
        started = perf_counter()
        while True:
            wanted = min(self._size, most)
            taken = take(wanted)
            most -= taken.steps
            if (
                not most
                or (taken.replayed and taken.steps == wanted)
                or perf_counter() - started > CHUNK_SECONDS
            ):
                return [*part, taken]
            part.append(taken._replace(result=None))

    def _wait_for(self, chunk: _Chunk) -> Progress:
        last = chunk[-1][1]
        session.wait_for(session.barrier() if last is None else last.request)
        progress = Progress()
        for taken, fetch in chunk:
            session.raise_failures(None if fetch is None else fetch.request)
            if fetch is None:
                continue
            fetch.finish()
            if not taken.replayed:
                progress.append(float(taken.report.item()))
                continue
            seconds, *losses = taken.report.tolist()
            progress += losses
            # A power of two, since each size is a signature.
            fitting = min(max(taken.steps * CHUNK_SECONDS / max(seconds, 1e-6), 1), MAX_CHUNK_STEPS)
            self._size = 2 ** round(math.log2(fitting))
        return progress
