"""Join links, and the people who came through them. A lesson is a link with an exercise.

A person is a member of each link that they have opened, and is admitted while any of those admits them.
Secrets are kept only as hashes. A link's secret is derived from the
owner's token, so that the owner can be shown it again though the database cannot tell it.
"""

import hmac
import re
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from torchyard.accounts.auth import hash_of
from torchyard.accounts.people import OWNER
from torchyard.accounts.quotas import add_item
from torchyard.accounts.rates import RateLimit
from torchyard.classroom.settings import ClassroomSettings
from torchyard.classroom.tables import hand_ins, links, members
from torchyard.db import StoreFull, items, tables
from torchyard.db.database import Database
from torchyard.http.problems import Problem

MAX_LINKS = 500
ID = re.compile("[0-9a-f]{16}")
"""Of a link or a person."""

_SECRET_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"
_SECRET_LENGTH = 16  # 80 bits, and short enough to copy from a wall
_LOOKALIKES = str.maketrans("oil", "011", "- ")

Loss = Literal["removed", "revoked"]


@dataclass(frozen=True)
class Link:
    id: str
    secret: str | None
    """None if it was made under another token of the owner's. It works all the same."""
    title: str
    instructions: str | None
    capacity: int
    revoked: bool
    closed: bool
    created: float
    joined: int
    handed_in: int

    @property
    def is_lesson(self) -> bool:
        return self.instructions is not None


@dataclass(frozen=True)
class Member:
    link: str
    person: str
    name: str
    joined: float
    removed: bool


@dataclass(frozen=True)
class Membership:
    """A link as one of its members sees it."""

    link: str
    person: str
    name: str
    title: str
    instructions: str | None
    closed: bool
    lost: Loss | None

    @property
    def loss(self) -> str:
        """What to tell a member who has lost it."""
        act = "removed you from" if self.lost == "removed" else "revoked your access to"
        return f"The server's owner has {act} “{self.title}”."


def _secret_hash(secret: str) -> str:
    """Forgives what goes wrong in typing."""
    return hash_of(secret.lower().translate(_LOOKALIKES))


_SELECT = select(
    links,
    tables.items.c.created,
    select(func.count()).where(members.c.link == links.c.id, ~members.c.removed).label("joined"),
    select(func.count(hand_ins.c.person.distinct())).where(hand_ins.c.link == links.c.id).label("handed_in"),
).select_from(links.join(tables.items))


def members_where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Member]:
    query = select(members).join(links).where(*conditions).order_by(members.c.joined)
    return [Member(*row) for row in connection.execute(query)]


def _memberships(connection: Connection, persons: Collection[str]) -> list[Membership]:
    query = select(members, links.c.title, links.c.instructions, links.c.closed, links.c.revoked).join(links)
    found = []
    for row in connection.execute(
        query.where(members.c.person.in_(persons)).order_by(members.c.joined.desc())
    ):
        lost: Loss | None = "removed" if row.removed else "revoked" if row.revoked else None
        found.append(
            Membership(row.link, row.person, row.name, row.title, row.instructions, row.closed, lost)
        )
    return found


class Links:
    def __init__(self, database: Database, limits: ClassroomSettings, owner_token: str) -> None:
        self._database = database
        self._limits = limits
        self.rate = RateLimit(limits.joins_a_minute, "wrong join links", "TORCHYARD_JOINS_A_MINUTE")
        """By network address, which a whole class may share."""
        self._key = owner_token.encode()

    async def add(
        self, title: str, capacity: int, instructions: str | None = None, blobs: Mapping[str, bytes] = {}
    ) -> Link:
        link_id = secrets.token_hex(8)
        row = {"id": link_id, "title": title, "capacity": capacity, "instructions": instructions}

        def write(connection: Connection) -> Link:
            if (connection.scalar(select(func.count()).select_from(links)) or 0) >= MAX_LINKS:
                raise StoreFull(
                    f"The server keeps up to {MAX_LINKS} join links and lessons. Delete one first."
                )
            add_item(connection, self._limits, blobs, id=link_id, kind="link", person=OWNER)
            connection.execute(
                insert(links), {**row, **self._new_secret(), "revoked": False, "closed": False}
            )
            return self._links(connection, links.c.id == link_id)[0]

        return await self._database.write(write)

    async def all(self) -> list[Link]:
        """Newest first."""
        return await self._database.read(self._links)

    async def get(self, link_id: str) -> Link | None:
        rows = (
            await self._database.rows(_SELECT.where(links.c.id == link_id)) if ID.fullmatch(link_id) else []
        )
        return self._link(rows[0]) if rows else None

    async def opened_by(self, secret: str) -> Link:
        return await self._database.read(lambda connection: self.find(connection, secret))

    async def change(self, link_id: str, **values: Any) -> None:
        await self._database.execute(update(links).where(links.c.id == link_id).values(**values))

    async def renew_secret(self, link_id: str) -> None:
        """The old address stops working. Those who have joined stay."""
        await self.change(link_id, **self._new_secret())

    async def remove(self, link_id: str) -> None:
        """With what was handed in to it. Its members keep their accounts and their projects."""

        def write(connection: Connection) -> None:
            handed_in = select(hand_ins.c.id).where(hand_ins.c.link == link_id)
            connection.execute(delete(tables.items).where(tables.items.c.id.in_(handed_in)))
            items.remove(connection, link_id)

        await self._database.write(write)

    async def members(self, link_id: str) -> list[Member]:
        """In order of joining, removed ones too."""
        return await self._database.read(
            lambda connection: members_where(connection, members.c.link == link_id)
        )

    async def memberships(self, person: str) -> list[Membership]:
        """The last joined comes first."""
        return await self._database.read(lambda connection: _memberships(connection, [person]))

    async def standing(self, persons: Collection[str]) -> tuple[set[str], dict[str, str]]:
        """Those whom some link admits; and by its project's id, why a copy of a lesson may not run."""
        found = await self._database.read(lambda connection: _memberships(connection, persons))
        lost = {f"{each.link}-{each.person}": each.loss for each in found if each.lost}
        return {each.person for each in found if not each.lost}, lost

    async def set_removed(self, member: Member, removed: bool) -> None:
        change = update(members).where(members.c.link == member.link, members.c.person == member.person)
        await self._database.execute(change.values(removed=removed))

    def find(self, connection: Connection, secret: str) -> Link:
        """The link that the secret opens."""
        found = self._links(connection, links.c.secret_hash == _secret_hash(secret))
        if not found:
            detail = "This join link is not known here. It may be mistyped, or have been replaced or deleted."
            raise Problem(403, "no-such-link", detail)
        if found[0].revoked:
            detail = "This join link has been revoked. Ask whoever gave it to you for a new one."
            raise Problem(403, "revoked", detail)
        return found[0]

    def _links(self, connection: Connection, *conditions: ColumnElement[bool]) -> list[Link]:
        query = _SELECT.where(*conditions).order_by(tables.items.c.created.desc())
        return list(map(self._link, connection.execute(query)))

    def _link(self, row: Row[Any]) -> Link:
        fields = row._asdict()
        secret = self._secret(fields.pop("salt"))
        is_current = _secret_hash(secret) == fields.pop("secret_hash")
        return Link(secret=secret if is_current else None, **fields)

    def _secret(self, salt: str) -> str:
        digest = hmac.digest(self._key, salt.encode(), "sha256")
        letters = "".join(_SECRET_LETTERS[byte % len(_SECRET_LETTERS)] for byte in digest[:_SECRET_LENGTH])
        return "-".join(re.findall("....", letters))

    def _new_secret(self) -> dict[str, str]:
        salt = secrets.token_hex(16)
        return {"salt": salt, "secret_hash": _secret_hash(self._secret(salt))}
