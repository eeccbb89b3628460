"""A lesson's exercise, and what students hand in. Neither ever changes, and neither expires.

A hand-in stores only the files that differ from the exercise's, so a data file is kept once for the class.
"""

import asyncio
import hashlib
import json
import secrets
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, insert, select

from torchyard.accounts.quotas import add_item
from torchyard.accounts.rates import RateLimit
from torchyard.classroom.settings import ClassroomSettings
from torchyard.classroom.tables import hand_ins, links
from torchyard.db import items, tables
from torchyard.db.database import Database
from torchyard.http.problems import Problem

FORMAT = 1

Work = dict[str, Any]
"""JSON with at least `files`, `entry` and `args`."""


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


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def exercise_blobs(exercise: Work) -> dict[str, bytes]:
    """For the lesson's link to be stored with."""
    digests = {path: digest(content) for path, content in exercise["files"].items()}
    return {"exercise": _encoded(exercise), "digests": _encoded({"files": digests})}


def _hand_ins(connection: Connection, lesson: str, person: str | None) -> list[HandIn]:
    query = select(hand_ins, tables.items.c.created).join(tables.items, tables.items.c.id == hand_ins.c.id)
    query = query.where(hand_ins.c.link == lesson, *([hand_ins.c.person == person] if person else []))
    rows = connection.execute(query.order_by(hand_ins.c.number.desc()))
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
        """A file of `work` that is None is as in the exercise. The oldest go, past the number that is kept."""
        stored = await asyncio.to_thread(_encoded, work)

        def write(connection: Connection) -> HandIn:
            if connection.scalar(select(links.c.closed).where(links.c.id == lesson)) is not False:
                detail = "This lesson takes no more hand-ins. Your work is still in this browser."
                raise Problem(409, "lesson-closed", detail)
            earlier = _hand_ins(connection, lesson, person)
            items.remove(connection, *(each.id for each in earlier[self.limits.hand_ins_kept - 1 :]))
            item = secrets.token_hex(16)
            add_item(connection, self.limits, {"work": stored}, id=item, kind="hand-in", person=person)
            row = {"id": item, "link": lesson, "person": person, "summary": _encoded(summary).decode()}
            connection.execute(insert(hand_ins), {**row, "number": earlier[0].number + 1 if earlier else 1})
            return _hand_ins(connection, lesson, person)[0]

        return await self._database.write(write)

    async def hand_ins(self, lesson: str, person: str | None = None) -> list[HandIn]:
        """Each person's newest comes before their others."""
        return await self._database.read(lambda connection: _hand_ins(connection, lesson, person))

    async def work(self, hand_in: HandIn, exercise: Work) -> Work:
        """With all its files."""
        work = await self._blob(hand_in.id, "work")
        given = exercise["files"]
        work["files"] = {path: given[path] if own is None else own for path, own in work["files"].items()}
        return work

    async def _blob(self, item: str, name: str) -> dict[str, Any]:
        def read(connection: Connection) -> dict[str, Any]:
            if stored := items.get_blob(connection, item, name):
                return _decoded(stored)
            raise items.Gone("That was deleted while it was being read. Try again.")

        return await self._database.read(read)
