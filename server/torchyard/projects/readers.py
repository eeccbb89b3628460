"""Whose work a request reads. The owner may read a student's copy of a lesson, and nothing else of theirs."""

import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query

from torchyard.accounts.auth import Caller
from torchyard.http.problems import Problem
from torchyard.projects.bodies import KEY


@dataclass(frozen=True)
class Reach:
    person: str
    key_pattern: str = ""

    def owner_of(self, key: str) -> str:
        if not re.match(self.key_pattern, key):
            raise Problem(
                403, "private", "Of a student's projects, only their copies of lessons can be read."
            )
        return self.person


async def _reach(
    caller: Caller,
    person: Annotated[
        str | None, Query(pattern=KEY, description="For the owner: the student whose copy of a lesson it is.")
    ] = None,
) -> Reach:
    if person is None or person == caller.id:
        return Reach(caller.id)
    if not caller.administers:
        raise Problem(403, "owner-only", "Only the server's owner may read another person's work.")
    return Reach(person, f"[0-9a-f]{{16}}-{person}$")


Reader = Annotated[Reach, Depends(_reach)]
