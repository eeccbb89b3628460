"""Bounds the large bodies that are in memory at once, so that one person's slow uploads hold up nobody else."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from weakref import WeakValueDictionary

from torchyard.accounts.people import Person

_AT_ONCE = 8
_A_MEMBER = 1


class Uploads:
    def __init__(self) -> None:
        self._all = asyncio.Semaphore(_AT_ONCE)
        self._own: WeakValueDictionary[Person, asyncio.Semaphore] = WeakValueDictionary()

    @contextlib.asynccontextmanager
    async def slot(self, person: Person) -> AsyncIterator[None]:
        own = self._own.setdefault(person, asyncio.Semaphore(_AT_ONCE if person.administers else _A_MEMBER))
        async with own, self._all:
            yield
