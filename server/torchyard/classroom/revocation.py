"""Ends what has lost its right to run.

That is every run and job of someone whom no link admits, a run of their copy of a lesson that they have lost,
and a run whose token has ended.
"""

import asyncio
import contextlib

from torchyard.accounts.people import Person
from torchyard.classroom.accounts import Accounts
from torchyard.classroom.links import Links
from torchyard.db import StoreError
from torchyard.http.problems import Problem
from torchyard.runs.registry import Runs
from torchyard.runs.seats import Origin

_POLL_SECONDS = 5.0
_REVOKED = "The server's owner has revoked your access."
_SIGNED_OUT = "The sign-in that started it has ended."


class Revocation:
    def __init__(self, links: Links, accounts: Accounts, runs: Runs) -> None:
        self._links, self._accounts, self._runs = links, accounts, runs

    async def check(self, person: str, origin: Origin) -> None:
        """Refuses to start what `end_runs` would end."""
        if origin.project.endswith(f"-{person}"):
            _, lost = await self._links.standing([person])
            if why := lost.get(origin.project):
                raise Problem(403, "lesson-lost", f"{why} Your copy of it is still yours, but does not run.")

    async def end_runs(self) -> None:
        runs = self._runs
        jobs = [job for job in await runs.unfinished_jobs() if _is_member(job.person)]
        entries = [each for each in runs.listing() if each.kind == "run" and _is_member(each.person)]
        origins = {each.id: origin for each in entries if (origin := runs.origin_of(each.id))}
        working = {each.person for each in entries} | {job.person for job in jobs}
        if not working:
            return
        admitted, lost = await self._links.standing(working)
        live = await self._accounts.live_tokens({each.token_hash for each in origins.values()})
        for entry in entries:
            origin = origins.get(entry.id)
            if origin and origin.project in lost:
                runs.stop(entry.id, f"The run was ended. {lost[origin.project]}")
            elif entry.person not in admitted:
                runs.stop(entry.id, f"The run was ended. {_REVOKED}")
            elif origin and origin.token_hash not in live:
                runs.stop(entry.id, f"The run was ended. {_SIGNED_OUT}")
        for job in jobs:
            if job.person not in admitted:
                await job.cancel()

    async def keep_ending_runs(self) -> None:
        """Until cancelled. This catches what began during a revocation, and another server's revocations."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            if any(_is_member(entry.person) for entry in self._runs.listing()):
                with contextlib.suppress(StoreError):
                    await self.end_runs()


def _is_member(person: str) -> bool:
    return Person(person).role == "member"
