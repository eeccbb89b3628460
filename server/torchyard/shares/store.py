"""Shares: projects stored under unguessable ids. Only a share's expiry ever changes."""

import hashlib
import json
import re
import secrets
import string
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Row, insert

from torchyard.accounts.quotas import add_item
from torchyard.accounts.rates import RateLimit
from torchyard.db import items, tables
from torchyard.db.database import Database
from torchyard.shares.settings import ShareSettings
from torchyard.shares.tables import shares

FORMAT = 1

_ID_LETTERS = string.ascii_letters + string.digits
_ID_LENGTH = 14  # 83 bits
ID = re.compile(f"[A-Za-z0-9]{{{_ID_LENGTH}}}")

Part = Literal["files", "preview", "recording"]


@dataclass(frozen=True)
class Share:
    id: str
    person: str
    title: str
    details: dict[str, Any]
    sizes: dict[Part, int]
    created: float
    expires: float | None
    pinned: bool
    secret_hash: str

    def has_secret(self, secret: str) -> bool:
        return secrets.compare_digest(_hash(secret), self.secret_hash)


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


_SELECT = items.select_with_item(shares).add_columns(tables.items.c.pinned)


def _share(row: Row[Any]) -> Share:
    stored = json.loads(row.details)
    return Share(
        row.id,
        row.person,
        row.title,
        stored["details"],
        stored["sizes"],
        row.created,
        row.expires,
        row.pinned,
        row.secret_hash,
    )


class Shares:
    def __init__(self, database: Database, limits: ShareSettings) -> None:
        self._database = database
        self.limits = limits
        self.rate = RateLimit(limits.shares_a_minute, "shares", "TORCHYARD_SHARES_A_MINUTE")
        self.successors: list[Callable[[Mapping[str, str]], Awaitable[str | None]]] = []
        """Each is given the query of a link whose share is gone, and may name the share that replaced it."""

    def apply_term(self) -> None:
        self._database.write_now(lambda each: items.apply_term(each, "share", self.limits.share_seconds))

    async def add(
        self, person: str, title: str, details: dict[str, Any], parts: Mapping[Part, bytes], *, pinned: bool
    ) -> tuple[Share, str]:
        """Store all of a share or none of it. Also gives the secret that deletes it, which is not kept."""
        share_id = "".join(secrets.choice(_ID_LETTERS) for _ in range(_ID_LENGTH))
        secret = secrets.token_urlsafe(24)
        contents: dict[str, bytes] = dict(parts.items())
        sizes = {name: len(content) for name, content in contents.items()}
        stored = json.dumps({"format": FORMAT, "details": details, "sizes": sizes})

        def write(connection: Connection) -> Share:
            fields = {"id": share_id, "kind": "share", "person": person, "expires": self._expiry(pinned)}
            add_item(connection, self.limits, contents, pinned=pinned, **fields)
            items.grow(connection, share_id, len(stored))
            row = {"id": share_id, "secret_hash": _hash(secret), "title": title, "details": stored}
            connection.execute(insert(shares), row)
            return _share(connection.execute(_SELECT.where(shares.c.id == share_id)).one())

        return await self._database.write(write), secret

    async def get(self, share_id: str) -> Share | None:
        if not ID.fullmatch(share_id):
            return None
        rows = await self._database.rows(_SELECT.where(shares.c.id == share_id, items.unexpired()))
        return _share(rows[0]) if rows else None

    async def newest(self, person: str, count: int, before: str | None = None) -> list[Share]:
        query = items.newest_first(_SELECT, person, before).limit(count)
        return list(map(_share, await self._database.rows(query)))

    def stream(self, share: Share, part: Part) -> AsyncIterator[bytes]:
        return items.stream_blob(self._database, share.id, part, share.sizes[part])

    async def set_pinned(self, share: Share, pinned: bool) -> None:
        """A share that loses its pin gets a whole term from now."""
        if pinned != share.pinned:
            expires = self._expiry(pinned)
            await self._database.write(
                lambda connection: items.set_expiry(connection, share.id, expires, pinned=pinned)
            )

    async def remove(self, share: Share) -> None:
        await self._database.write(lambda connection: items.remove(connection, share.id))

    def _expiry(self, pinned: bool) -> float | None:
        return None if pinned else items.expiry_after(self.limits.share_seconds)
