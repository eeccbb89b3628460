"""The hosts that the owner has allowed, and those that scripts have asked for."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

from sqlalchemy import Connection, delete, func, insert, select

from torchyard.db import StoreError
from torchyard.db.database import Database
from torchyard.downloads.tables import download_hosts
from torchyard.fetching.fetcher import Fetcher
from torchyard.http.problems import Problem

MAX_HOSTS = 1000
_MAX_REQUESTS = 100
_PERSON_REQUESTS = 5
_REFRESH_SECONDS = 5


@dataclass(frozen=True)
class Request:
    url: str
    person: str
    asked: float


class Hosts:
    def __init__(self, database: Database, fetcher: Fetcher) -> None:
        self.allowed: dict[str, float] = {}
        """Since when."""
        self.requests: dict[str, Request] = {}
        """By host, until the owner answers or the server stops."""
        self._is_loaded = False
        self._database, self._fetcher = database, fetcher
        self._turn = asyncio.Lock()

    def request(self, host: str, url: str, person: str) -> None:
        """One person's newer requests replace their own older ones, and so crowd nobody else's out."""
        own = [name for name, request in self.requests.items() if request.person == person]
        if host not in self.requests:
            if len(own) >= _PERSON_REQUESTS or len(self.requests) >= _MAX_REQUESTS:
                del self.requests[next(iter(own or self.requests))]
            self.requests[host] = Request(url, person, time.time())

    async def allow(self, host: str) -> None:
        def add(connection: Connection) -> None:
            connection.execute(delete(download_hosts).where(download_hosts.c.host == host))
            if connection.execute(select(func.count()).select_from(download_hosts)).scalar_one() >= MAX_HOSTS:
                raise Problem(
                    409, "too-many-hosts", f"A server can allow {MAX_HOSTS} hosts. Remove one first."
                )
            connection.execute(insert(download_hosts).values(host=host, allowed=time.time()))

        await self._database.write(add)
        await self._load()

    async def remove(self, host: str) -> None:
        await self._database.execute(delete(download_hosts).where(download_hosts.c.host == host))
        self.requests.pop(host, None)
        await self._load()

    async def ready(self) -> None:
        """Before `allowed`, or the fetcher's sites, are read."""
        if not self._is_loaded:
            await self._load()

    async def maintain(self) -> None:
        """Until cancelled, follow other servers that share the database."""
        while True:
            with contextlib.suppress(StoreError):
                await self._load()
            await asyncio.sleep(_REFRESH_SECONDS)

    async def _load(self) -> None:
        async with self._turn:  # or an older reading could replace a newer one
            rows = await self._database.rows(select(download_hosts).order_by(download_hosts.c.host))
            self._fetcher.allowed_hosts = self.allowed = {row.host: row.allowed for row in rows}
            self._is_loaded = True
        self.requests = {host: each for host, each in self.requests.items() if host not in self.allowed}
