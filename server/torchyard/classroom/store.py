"""A lesson's exercise, and what students hand in. Neither ever changes, and neither expires.

A hand-in stores only the files that differ from the exercise's, so a data file is kept once for the class.
"""

import asyncio
import base64
import contextlib
import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select

from torchyard.accounts.quotas import add_item
from torchyard.accounts.rates import RateLimit
from torchyard.classroom.settings import ClassroomSettings
from torchyard.classroom.tables import hand_ins, links
from torchyard.db import StoreFull, items, tables
from torchyard.db.database import Database
from torchyard.http.problems import Problem

FORMAT = 1
MAX_HAND_INS = 1000
"""Of one student, in one lesson."""

Work = dict[str, Any]
"""JSON with at least `files`, `entry` and `args`."""
Content = str | dict[str, str]
"""Of a file: its text, or `{"base64": …}`."""


@dataclass(frozen=True)
class HandIn:
    id: str
    person: str
    number: int
    created: float
    summary: dict[str, Any]


def _encoded(value: dict[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **value}, separators=(",", ":")).encode()


def _decoded(stored: bytes | str) -> dict[str, Any]:
    value: dict[str, Any] = json.loads(stored)
    del value["format"]
    return value


def _digest(content: Content) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def has_digest(content: Content, digest: str) -> bool:
    """A digest is of a file as it was spelt, as text or in base64. The same bytes may come back as the other."""
    if _digest(content) == digest:
        return True
    data = content.encode() if isinstance(content, str) else base64.b64decode(content["base64"])
    with contextlib.suppress(UnicodeDecodeError):
        if not isinstance(content, str) and _digest(data.decode()) == digest:
            return True
    return _digest({"base64": base64.b64encode(data).decode()}) == digest


def exercise_blobs(exercise: Work) -> dict[str, bytes]:
    """For the lesson's link to be stored with."""
    digests = {path: _digest(content) for path, content in exercise["files"].items()}
    return {"exercise": _encoded(exercise), "digests": _encoded({"files": digests})}


_STORED = hand_ins.join(tables.items, tables.items.c.id == hand_ins.c.id)


def _hand_ins(
    connection: Connection, *conditions: ColumnElement[bool], most: int | None = None
) -> list[HandIn]:
    query = select(hand_ins, tables.items.c.created).select_from(_STORED).where(*conditions)
    rows = connection.execute(query.order_by(hand_ins.c.number.desc()).limit(most))
    return [HandIn(row.id, row.person, row.number, row.created, _decoded(row.summary)) for row in rows]


class Lessons:
    def __init__(self, database: Database, limits: ClassroomSettings) -> None:
        self._database = database
        self.limits = limits
        self.rate = RateLimit(limits.hand_ins_a_minute, "hand-ins", "TORCHYARD_HAND_INS_A_MINUTE")

    async def exercise(self, lesson: str) -> Work:
        return await self._blob(lesson, "exercise")

    async def digests(self, lesson: str) -> dict[str, str]:
        """Of the exercise's files."""
        return dict((await self._blob(lesson, "digests"))["files"])

    async def hand_in(self, lesson: str, person: str, work: Work, summary: dict[str, Any]) -> HandIn:
        """A file of `work` that is None is as in the exercise."""
        stored = await asyncio.to_thread(_encoded, work)

        def write(connection: Connection) -> HandIn:
            if connection.scalar(select(links.c.closed).where(links.c.id == lesson)) is not False:
                detail = "This lesson takes no more hand-ins. Your copy is still yours."
                raise Problem(409, "lesson-closed", detail)
            theirs = hand_ins.c.link == lesson, hand_ins.c.person == person
            number = 1 + (connection.scalar(select(func.max(hand_ins.c.number)).where(*theirs)) or 0)
            if kept := self.limits.hand_ins_kept:
                oldest = select(hand_ins.c.id).where(*theirs, hand_ins.c.number <= number - kept)
                items.remove(connection, *connection.scalars(oldest))
            self._check_room(connection, theirs, len(stored))
            item = secrets.token_hex(16)
            add_item(connection, self.limits, {"work": stored}, id=item, kind="hand-in", person=person)
            row = {"id": item, "link": lesson, "person": person, "summary": _encoded(summary).decode()}
            connection.execute(insert(hand_ins), {**row, "number": number})
            return _hand_ins(connection, hand_ins.c.id == item)[0]

        return await self._database.write(write)

    async def hand_ins(self, lesson: str) -> list[HandIn]:
        """Each person's newest comes before their others."""
        return await self._database.read(lambda connection: _hand_ins(connection, hand_ins.c.link == lesson))

    async def find(self, lesson: str, person: str, number: int | None = None) -> HandIn | None:
        """With no `number`, their latest."""
        conditions = [hand_ins.c.link == lesson, hand_ins.c.person == person]
        conditions += [] if number is None else [hand_ins.c.number == number]
        found = await self._database.read(lambda connection: _hand_ins(connection, *conditions, most=1))
        return next(iter(found), None)

    async def receipts(self, person: str) -> dict[str, dict[str, Any]]:
        """By lesson, the `number` of their latest hand-in and when it was `created`."""
        latest = (
            func.max(hand_ins.c.number).label("number"),
            func.max(tables.items.c.created).label("created"),
        )
        query = select(hand_ins.c.link, *latest).select_from(_STORED).where(hand_ins.c.person == person)
        return {row.link: row._asdict() for row in await self._database.rows(query.group_by(hand_ins.c.link))}

    async def work(self, hand_in: HandIn, exercise: Work) -> Work:
        """With all its files."""
        work = await self._blob(hand_in.id, "work")
        given = exercise["files"]
        work["files"] = {path: given[path] if own is None else own for path, own in work["files"].items()}
        return work

    def _check_room(self, connection: Connection, theirs: Sequence[ColumnElement[bool]], needed: int) -> None:
        """Hand-ins count against no quota, so this keeps one student from filling the store with them."""
        query = select(func.count(), func.sum(tables.items.c.size)).select_from(_STORED).where(*theirs)
        count, size = connection.execute(query).one()
        if count >= MAX_HAND_INS:
            raise StoreFull(
                f"You are at the limit of {MAX_HAND_INS} hand-ins to one lesson. They are all kept."
            )
        if (size or 0) + needed > (limit := self.limits.person_hand_ins_bytes):
            raise StoreFull(
                f"Your hand-ins to this lesson would pass the limit of {limit / 2**20:g} MiB "
                "(TORCHYARD_PERSON_HAND_INS_MIB). Leave large files out, or ask your teacher to raise it."
            )

    async def _blob(self, item: str, name: str) -> dict[str, Any]:
        def read(connection: Connection) -> dict[str, Any]:
            if stored := items.get_blob(connection, item, name):
                return _decoded(stored)
            raise items.Gone("That was deleted while it was being read. Try again.")

        return await self._database.read(read)
