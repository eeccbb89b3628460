"""A script asks what to install. Only this, with a run's ticket, has the server fetch from the index or the CDN."""

import asyncio
import time
from typing import Any, Protocol

from fastapi import APIRouter, Request

from torchyard.accounts.people import Person
from torchyard.fetching.reader import POLL_SECONDS, WAIT_SECONDS, failure
from torchyard.http.bodies import parse_model
from torchyard.http.features import Injected
from torchyard.http.problems import Problem
from torchyard.packages import libraries
from torchyard.packages.planner import Job, Planner
from torchyard.packages.store import Packages
from torchyard.packages.wanted import Wanted
from torchyard.runs.registry import Runs
from torchyard.runs.tickets import admit_script

router = APIRouter(include_in_schema=False)

MAX_BODY_BYTES = 2**20


class Downloads(Protocol):
    def permits(self, run: str, person: str, url: str) -> bool:
        """Whether the person has allowed the address's host. Until then it asks them."""

    def grant(self, run: str, person: str, sha256: str) -> None:
        """Let the run read a file of the cache's."""


class Installs:
    """Each run's one job.

    A package's name can carry whatever a script can read, so the index hears of one only with a permit, as any
    site does. The names that need only an import are ours, and need none.
    """

    def __init__(self, runs: Runs, planner: Planner, store: Packages, downloads: Downloads) -> None:
        self._planner, self._store, self._downloads = planner, store, downloads
        self._jobs: dict[str, Job] = {}
        runs.on_end.append(lambda entry, reason: self._forget(entry.id))

    def poll(self, run: str, person: str, wanted: Wanted) -> dict[str, Any]:
        job = self._jobs.get(run)
        if job is None or job.wanted != wanted:
            self._forget(run)
            job = self._jobs[run] = self._planner.start(wanted, Person(person), self._names_only_ours(wanted))
        state = job.state
        if state["state"] == "asking":
            try:
                if not self._downloads.permits(run, person, state["url"]):
                    return {"state": "asking"}
            except Problem as problem:
                state = failure(problem)
            else:
                self._jobs[run] = self._planner.start(wanted, Person(person))
                return {"state": "working", "progress": ""}
        if state["state"] != "working":
            del self._jobs[run]
        for wheel in state["plan"]["wheels"] if state["state"] == "ready" else ():
            if wheel["source"] == "index":
                self._downloads.grant(run, person, wheel["sha256"])
        return state

    def _names_only_ours(self, wanted: Wanted) -> bool:
        ours = {*libraries.IMPORTS.values(), *self._store.distribution}
        has_others = any(each.requires for each in wanted.installed.values())
        return not has_others and ours.issuperset(wanted.requirements)

    def _forget(self, run: str) -> None:
        if job := self._jobs.pop(run, None):
            job.is_cancelled = True


@router.post("/runs/{run_id}/packages/plan")
async def plan(run_id: str, request: Request, installs: Injected[Installs]) -> dict[str, Any]:
    """Waits a moment for the answer."""
    run, person, body = await admit_script(run_id, request, MAX_BODY_BYTES)
    wanted = parse_model(body, Wanted)
    deadline, pause = time.monotonic() + WAIT_SECONDS, POLL_SECONDS
    while (state := installs.poll(run_id, person, wanted))["state"] in ("working", "asking"):
        await asyncio.sleep(pause := pause * 1.3)
        if time.monotonic() > deadline or run.ending is not None:
            break
    return state
