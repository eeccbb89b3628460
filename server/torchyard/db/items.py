"""What every stored thing shares: counting its space, its blobs, and its expiry."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, Table, delete, func, insert, or_, select, update

from torchyard.db import StoreError
from torchyard.db.database import Database
from torchyard.db.tables import blobs, items, terms, totals

logger = logging.getLogger(__name__)

PIECE_BYTES = 2**20
ROW_BYTES = 4096
"""What an item counts for beside its blobs, so that tiny ones are bounded too."""

_SWEEP_SECONDS = 60
_SWEEP_ITEMS = 20


class Gone(StoreError):
    """It was there a moment ago."""


class Total(NamedTuple):
    kind: str
    size: int
    items: int


def totals_of(connection: Connection, person: str) -> list[Total]:
    """A person's, or `EVERYONE`'s. It takes the same time however much is stored."""
    query = select(totals.c.kind, totals.c.size, totals.c["count"]).where(totals.c.person == person)
    return [Total(*row) for row in connection.execute(query.where(totals.c["count"] > 0))]


def unexpired() -> ColumnElement[bool]:
    return or_(items.c.expires.is_(None), items.c.expires > time.time())


def select_with_item(table: Table) -> Select[Any]:
    """A feature's rows, each with what its item says of it."""
    return select(table, items.c.person, items.c.created, items.c.expires).join_from(table, items)


def newest_first(query: Select[Any], person: str, before: str | None = None) -> Select[Any]:
    """A person's unexpired rows. With `before`, those that follow that item."""
    query = query.where(items.c.person == person, unexpired())
    query = query.order_by(items.c.created.desc(), items.c.id.desc())
    if before is None:
        return query
    other = items.alias()
    created = select(other.c.created).where(other.c.id == before).scalar_subquery()
    return query.where(items.c.created <= created, (items.c.created < created) | (items.c.id < before))


def add(connection: Connection, contents: Mapping[str, bytes], **fields: Any) -> None:
    connection.execute(insert(items).values(created=time.time(), size=ROW_BYTES, **fields))
    for name, content in contents.items():
        put_blob(connection, fields["id"], name, content)


def remove(connection: Connection, *ids: str) -> None:
    connection.execute(delete(items).where(items.c.id.in_(ids)))


def expiry_after(seconds: float | None) -> float | None:
    return None if seconds is None else time.time() + seconds


def set_expiry(connection: Connection, item: str, expires: float | None, *, pinned: bool = False) -> None:
    connection.execute(update(items).where(items.c.id == item).values(expires=expires, pinned=pinned))


def apply_term(connection: Connection, kind: str, seconds: float | None, *only: ColumnElement[bool]) -> None:
    """For a server's start. If the term is new, what is stored gets the whole of it, so nothing goes at once."""
    change = update(items).where(items.c.kind == kind, ~items.c.pinned, *only)
    if seconds is None:
        connection.execute(change.where(items.c.expires.is_not(None)).values(expires=None))
        connection.execute(delete(terms).where(terms.c.kind == kind))
    elif seconds != connection.scalar(select(terms.c.seconds).where(terms.c.kind == kind)):
        connection.execute(change.values(expires=expiry_after(seconds)))
        connection.execute(delete(terms).where(terms.c.kind == kind))
        connection.execute(insert(terms).values(kind=kind, seconds=seconds))


def grow(connection: Connection, item: str, change: int) -> None:
    connection.execute(update(items).where(items.c.id == item).values(size=items.c.size + change))


def _pieces(item: str, name: str) -> ColumnElement[bool]:
    return (blobs.c.item == item) & (blobs.c.name == name)


def put_blob(connection: Connection, item: str, name: str, content: bytes) -> None:
    grow(connection, item, len(content) - blob_size(connection, item, name))
    connection.execute(delete(blobs).where(_pieces(item, name)))
    for position, start in enumerate(range(0, len(content), PIECE_BYTES)):
        row = {"item": item, "name": name, "position": position, "data": content[start : start + PIECE_BYTES]}
        connection.execute(insert(blobs), row)


def blob_size(connection: Connection, item: str, name: str) -> int:
    return int(connection.scalar(select(func.sum(func.length(blobs.c.data))).where(_pieces(item, name))) or 0)


def get_blob(connection: Connection, item: str, name: str) -> bytes:
    """Empty if there is none."""
    query = select(blobs.c.data).where(_pieces(item, name)).order_by(blobs.c.position)
    return b"".join(connection.scalars(query))


async def stream_blob(database: Database, item: str, name: str, size: int) -> AsyncIterator[bytes]:
    """A blob that never changes, a piece at a time, so that a slow reader holds little memory."""

    for position, _ in enumerate(range(0, size, PIECE_BYTES)):
        rows = await database.rows(
            select(blobs.c.data).where(_pieces(item, name), blobs.c.position == position)
        )
        if not rows:
            raise StoreError("Something was deleted while it was being sent.")
        yield rows[0].data


async def drop_expired(database: Database) -> None:
    """In small transactions, so that other writes get their turn."""

    def drop_some(connection: Connection) -> int:
        due = select(items.c.id).where(items.c.expires <= time.time()).limit(_SWEEP_ITEMS)
        return connection.execute(delete(items).where(items.c.id.in_(due))).rowcount

    while await database.write(drop_some):
        pass
    await database.shrink()


async def sweep(database: Database) -> None:
    """Until cancelled, delete what has expired. Queries leave it out from the moment of its expiry."""
    while True:
        try:
            await drop_expired(database)
        except StoreError as error:
            logger.warning("Expired items could not be deleted. %s", error)
        await asyncio.sleep(_SWEEP_SECONDS)
