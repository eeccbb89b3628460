"""What each run may do with its person's large files.

A script has only its run's ticket. It can read the files that the page names for it, and those that it wrote.
It cannot hear the page while it is inside a system call, so the page's answers reach it through here too.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from torchyard.http.problems import Problem
from torchyard.projects.manifests import Entry
from torchyard.runs.problems import no_such_run
from torchyard.runs.registry import Runs

_SILENCE_SECONDS = 180


def broken_off() -> Problem:
    return Problem(409, "incomplete", "The file's upload was broken off.")


class Upload:
    """A file that arrives in several requests, since a browser cannot stream one while it waits for it."""

    def __init__(
        self, size: int, store: Callable[[AsyncIterator[bytes]], Coroutine[Any, Any, Entry]]
    ) -> None:
        self._size, self._received = size, 0
        self._pieces = asyncio.Queue[bytes](1)
        self._storing = asyncio.create_task(store(self._chunks()))
        self._storing.add_done_callback(lambda task: task.cancelled() or task.exception())  # `add` reports it

    async def add(self, start: int, piece: bytes) -> Entry | None:
        """Gives the file once it is whole. A piece may come twice, if its answer was lost."""
        if start == self._received and 0 < len(piece) <= self._size - start:
            self._received += len(piece)
            putting = asyncio.create_task(self._pieces.put(piece))
            await asyncio.wait([putting, self._storing], return_when=asyncio.FIRST_COMPLETED)
            putting.cancel()
        elif start + len(piece) != self._received:
            raise broken_off()
        if self._received < self._size and not self._storing.done():
            return None
        await asyncio.wait([self._storing])
        if self._storing.cancelled():
            raise broken_off()
        return self._storing.result()

    def cancel(self) -> None:
        self._storing.cancel()

    async def _chunks(self) -> AsyncIterator[bytes]:
        left = self._size
        while left:
            try:
                piece = await asyncio.wait_for(self._pieces.get(), _SILENCE_SECONDS)
            except TimeoutError:
                raise broken_off() from None
            left -= len(piece)
            yield piece


@dataclass
class Grant:
    person: str
    project: str | None = None
    """The key of the project that the run may store files for."""
    readable: frozenset[str] = frozenset()
    written: dict[str, int] = field(default_factory=dict)
    """Sizes, by hash."""
    upload: Upload | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by the request that has a piece of a file in memory."""
    answered: int = 0
    """The number of the last question that the page has answered."""
    refusal: str | None = None
    news: asyncio.Condition = field(default_factory=asyncio.Condition)

    def check_readable(self, sha256: str) -> None:
        if sha256 not in self.written and sha256 not in self.readable:
            raise Problem(403, "private", "A script can read only the files of its own project.")

    def project_key(self) -> str:
        if self.project is None:
            raise Problem(403, "private", "This run's project is not kept on the server.")
        return self.project

    async def answer(self, number: int, refusal: str | None) -> None:
        async with self.news:
            if number > self.answered:
                self.answered, self.refusal = number, refusal
            self.news.notify_all()

    async def wait_for_answer(self, number: int, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds), self.news:
                await self.news.wait_for(lambda: self.answered >= number)


class Grants:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._grants: dict[str, Grant] = {}
        runs.on_end.append(lambda entry, _: self._forget(entry.id))

    def of_person(self, run_id: str, person: str) -> Grant:
        """Someone else's run is treated as one that does not exist."""
        if self._runs.person_of(run_id) != person:
            raise no_such_run()
        return self._grants.setdefault(run_id, Grant(person))

    def of_run(self, run_id: str) -> Grant:
        if (person := self._runs.person_of(run_id)) is None:
            raise no_such_run()
        return self.of_person(run_id, person)

    def of_ticket(self, run_id: str, ticket: bytes) -> Grant:
        run, person = self._runs.get(run_id), self._runs.person_of(run_id)
        if run is None or person is None or not run.admits(ticket):
            raise no_such_run()
        self._runs.note_work(run_id)  # a long transfer is no idleness
        return self.of_person(run_id, person)

    def _forget(self, run_id: str) -> None:
        if (grant := self._grants.pop(run_id, None)) and grant.upload:
            grant.upload.cancel()
