"""Who is asking. The guard finds that out, and what is stored belongs to the person who stored it."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

SCOPE_KEY = "torchyard.person"


@dataclass(frozen=True)
class Person:
    id: str
    administers: bool

    def may_manage(self, maker: str) -> bool:
        return self.administers or self.id == maker


OWNER = Person("owner", administers=True)


async def _person(connection: HTTPConnection) -> Person | None:
    person: Person | None = connection.scope[SCOPE_KEY]
    return person


Caller = Annotated[Person, Depends(_person)]
"""For a route that needs the token."""

CallerIfAny = Annotated[Person | None, Depends(_person)]
