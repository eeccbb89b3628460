"""Join links, and the people who came through them. A lesson is a link with an exercise.

A person has one token, and is a member of each link that they have opened. They are admitted while any of
those links admits them. Tokens and secrets are kept only as hashes. A link's secret is derived from the
owner's token, so that the owner can be shown it again though the database cannot tell it.
"""

import hashlib
import hmac
import itertools
import re
import secrets
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from torchyard.accounts.people import OWNER
from torchyard.accounts.quotas import add_item
from torchyard.accounts.rates import RateLimit
from torchyard.classroom.settings import ClassroomSettings
from torchyard.classroom.tables import hand_ins, links, members, people
from torchyard.db import StoreFull, items, tables
from torchyard.db.database import Database
from torchyard.http.problems import Problem

MAX_LINKS = 500
ID = re.compile("[0-9a-f]{16}")
"""Of a link or a person."""

_TOKEN = re.compile("member-[A-Za-z0-9_-]{32}")
_SECRET_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"
_SECRET_LENGTH = 16  # 80 bits, and short enough to copy from a wall
_LOOKALIKES = str.maketrans("oil", "011", "- ")

_ADMITS = ~links.c.revoked & ~members.c.removed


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


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _secret_hash(secret: str) -> str:
    """Forgives what goes wrong in typing."""
    return _hash(secret.lower().translate(_LOOKALIKES))


def _new_token() -> str:
    return f"member-{secrets.token_urlsafe(24)}"


_SELECT = select(
    links,
    tables.items.c.created,
    select(func.count()).where(members.c.link == links.c.id, ~members.c.removed).label("joined"),
    select(func.count(hand_ins.c.person.distinct())).where(hand_ins.c.link == links.c.id).label("handed_in"),
).select_from(links.join(tables.items))


def _members(connection: Connection, *conditions: ColumnElement[bool]) -> list[Member]:
    query = select(members).join(links).where(*conditions).order_by(members.c.joined)
    return [Member(*row) for row in connection.execute(query)]


def _holder(connection: Connection, token: str) -> str | None:
    person: str | None = connection.scalar(select(people.c.id).where(people.c.token_hash == _hash(token)))
    return person


class Links:
    def __init__(self, database: Database, limits: ClassroomSettings, owner_token: str) -> None:
        self._database = database
        self._limits = limits
        self.rate = RateLimit(limits.joins_a_minute, "tries of a join link", "TORCHYARD_JOINS_A_MINUTE")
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
        return await self._database.read(lambda connection: self._opened_by(connection, secret))

    async def change(self, link_id: str, **values: Any) -> None:
        await self._database.execute(update(links).where(links.c.id == link_id).values(**values))

    async def renew_secret(self, link_id: str) -> None:
        """The old address stops working. Those who have joined stay."""
        await self.change(link_id, **self._new_secret())

    async def remove(self, link_id: str) -> None:
        """With its members and their hand-ins."""

        def write(connection: Connection) -> None:
            handed_in = select(hand_ins.c.id).where(hand_ins.c.link == link_id)
            connection.execute(delete(tables.items).where(tables.items.c.id.in_(handed_in)))
            items.remove(connection, link_id)
            connection.execute(delete(people).where(people.c.id.not_in(select(members.c.person))))

        await self._database.write(write)

    async def join(self, secret: str, name: str, token: str) -> tuple[Member, str | None]:
        """Whoever already has a `token` stays the same person. Anyone else is also given one."""

        def write(connection: Connection) -> tuple[Member, str | None]:
            link = self._opened_by(connection, secret)
            person, new_token = _holder(connection, token), None
            present = _members(connection, members.c.link == link.id)
            if known := next((member for member in present if member.person == person), None):
                if known.removed:
                    detail = "The server's owner has removed you. Ask them to let you back in."
                    raise Problem(403, "removed", detail)
                return known, None
            if link.joined >= link.capacity:
                detail = (
                    f"This link is full: it admits {link.capacity}. Ask whoever gave it to you to raise that."
                )
                raise Problem(403, "link-full", detail)
            if person is None:
                person, new_token = secrets.token_hex(8), _new_token()
                connection.execute(insert(people), {"id": person, "token_hash": _hash(new_token)})
            member = Member(link.id, person, _unlike(name, present), time.time(), removed=False)
            connection.execute(insert(members), vars(member))
            return member, new_token

        return await self._database.write(write)

    async def identify(self, token: str) -> tuple[str, bool] | None:
        """The token's person, and whether any link still admits them."""

        def read(connection: Connection) -> tuple[str, bool] | None:
            person = _holder(connection, token)
            if person is None:
                return None
            return person, bool(_members(connection, members.c.person == person, _ADMITS))

        return await self._database.read(read) if _TOKEN.fullmatch(token) else None

    async def members(self, link_id: str) -> list[Member]:
        """In order of joining, removed ones too."""
        return await self._database.read(lambda connection: _members(connection, members.c.link == link_id))

    async def memberships(self, person: str) -> list[tuple[Member, Link]]:
        """Those that admit this person, oldest first."""

        def read(connection: Connection) -> list[tuple[Member, Link]]:
            found = _members(connection, members.c.person == person, _ADMITS)
            return [(member, self._links(connection, links.c.id == member.link)[0]) for member in found]

        return await self._database.read(read)

    async def names(self, persons: Collection[str], *, admitted_only: bool = False) -> dict[str, str]:
        """The name that each last gave."""
        conditions = [members.c.person.in_(persons), *([_ADMITS] if admitted_only else [])]
        found = await self._database.read(lambda connection: _members(connection, *conditions))
        return {member.person: member.name for member in found}

    async def set_removed(self, member: Member, removed: bool) -> None:
        change = update(members).where(members.c.link == member.link, members.c.person == member.person)
        await self._database.execute(change.values(removed=removed))

    async def renew_token(self, person: str) -> str:
        """The old one stops working."""
        token = _new_token()
        await self._database.execute(
            update(people).where(people.c.id == person).values(token_hash=_hash(token))
        )
        return token

    def _opened_by(self, connection: Connection, secret: str) -> Link:
        found = self._links(connection, links.c.secret_hash == _secret_hash(secret))
        if not found:
            detail = "This join link is not known here. It may be mistyped, or have been replaced."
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


def _unlike(name: str, others: list[Member]) -> str:
    """A name proves nothing, so a second Sam is another person, and is told apart."""
    taken = {other.name.casefold() for other in others}
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each.casefold() not in taken)
