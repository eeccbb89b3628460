"""Ends the runs and jobs of people whom no link admits any more."""

import asyncio
import contextlib

from torchyard.accounts.people import Person
from torchyard.classroom.links import Links
from torchyard.db import StoreError
from torchyard.runs.registry import Runs

_POLL_SECONDS = 5.0
_REVOKED = "The run was ended: the server's owner has revoked your access."


async def end_revoked(links: Links, runs: Runs) -> None:
    unfinished = await runs.unfinished_jobs()
    entries = runs.listing()
    working = {entry.person for entry in entries} | {job.person for job in unfinished}
    members = {person for person in working if Person(person).role == "member"}
    revoked = members - (await links.names(members, admitted_only=True)).keys()
    for entry in entries:
        if entry.person in revoked and entry.kind == "run":
            runs.stop(entry.id, _REVOKED)
    for job in unfinished:
        if job.person in revoked:
            await job.cancel()


async def keep_ending_revoked(links: Links, runs: Runs) -> None:
    """Until cancelled. This catches what began during a revocation, and another server's revocations."""
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        if any(Person(entry.person).role == "member" for entry in runs.listing()):
            with contextlib.suppress(StoreError):
                await end_revoked(links, runs)
