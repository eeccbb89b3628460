"""Argon2 hashes, made off the event loop, and the limit on guessing.

The limit is on wrong tries at one name, never on an address alone, which a whole class may share. It refills
within half a minute, and one address cannot use up the tries that a name has from elsewhere.
"""

import asyncio
import contextlib
import math
import unicodedata
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from weakref import WeakValueDictionary

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from torchyard.accounts.rates import Bucket
from torchyard.http.problems import Problem, invalid

MIN_LENGTH = 8
MAX_LENGTH = 1000

_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)  # Argon2id, in 19 MiB
_HASHES_AT_ONCE = 2
_TRIES_FROM_AN_ADDRESS = {"burst": 10, "rate": 2 / 60}
_TRIES_FROM_ANYWHERE = {"burst": 30, "rate": 6 / 60}


def _encoded(password: str) -> bytes:
    """Keyboards spell the same accented letter in different ways."""
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


class Passwords:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_HASHES_AT_ONCE, "passwords")
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._tries: dict[tuple[str, str | None], Bucket] = {}

    @contextlib.asynccontextmanager
    async def turn(self, name: str) -> AsyncIterator[None]:
        """One request at a time for a name, so that a flood is counted, and holds up no other name."""
        async with self._turns.setdefault(name, asyncio.Lock()):
            yield

    async def hash(self, password: str) -> str:
        if len(password) < MIN_LENGTH:
            raise invalid("password", f"must have at least {MIN_LENGTH} characters")
        return await asyncio.wrap_future(self._threads.submit(_HASHER.hash, _encoded(password)))

    async def matches(self, hashed: str, password: str, address: str) -> bool:
        """Call it in the name's `turn`. Tries are counted by `hashed`, so a new password has all of its own."""
        limits = {(hashed, address): _TRIES_FROM_AN_ADDRESS, (hashed, None): _TRIES_FROM_ANYWHERE}
        waits = [
            (1 - self._tries[key].level) / limit["rate"]
            for key, limit in limits.items()
            if key in self._tries
        ]
        if (seconds := math.ceil(max(waits, default=0))) > 0:
            detail = (
                f"Too many wrong passwords were tried for this name. Try again in {seconds} s, "
                "or ask your teacher for a link that resets it."
            )
            raise Problem(429, "too-often", detail, headers={"Retry-After": str(seconds)})
        try:
            return await asyncio.wrap_future(self._threads.submit(_HASHER.verify, hashed, _encoded(password)))
        except VerifyMismatchError:
            self._tries = {key: bucket for key, bucket in self._tries.items() if not bucket.full}
            for key, limit in limits.items():
                self._tries.setdefault(key, Bucket(**limit)).spend(1)
            return False
