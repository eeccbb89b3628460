"""What every stored thing shares: counting its space, its blobs, and its expiry."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, insert, or_, select, update

from torchyard.db import StoreError
from torchyard.db.database import Database
from torchyard.db.tables import blobs, items

logger = logging.getLogger(__name__)

PIECE_BYTES = 2**20
ROW_BYTES = 4096
"""What an item counts for beside its blobs, so that tiny ones are bounded too."""

_SWEEP_SECONDS = 60
_SWEEP_ITEMS = 20


class Gone(StoreError):
    """It was there a moment ago."""


def unexpired() -> ColumnElement[bool]:
    return or_(items.c.expires.is_(None), items.c.expires > time.time())


def listed_before(item: str | None) -> ColumnElement[bool]:
    """In a list that starts with the newest item, those that follow this one."""
    other = items.alias()
    created = select(other.c.created).where(other.c.id == item).scalar_subquery()
    return unexpired() if item is None else unexpired() & (items.c.created < created)


def add(connection: Connection, contents: Mapping[str, bytes], **fields: Any) -> None:
    connection.execute(insert(items).values(created=time.time(), size=ROW_BYTES, **fields))
    for name, content in contents.items():
        put_blob(connection, fields["id"], name, content)


def remove(connection: Connection, item: str) -> None:
    connection.execute(delete(items).where(items.c.id == item))


def set_expiry(connection: Connection, item: str, expires: float | None) -> None:
    connection.execute(update(items).where(items.c.id == item).values(expires=expires))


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

    def fetch(position: int, connection: Connection) -> bytes | None:
        query = select(blobs.c.data).where(_pieces(item, name), blobs.c.position == position)
        piece: bytes | None = connection.scalar(query)
        return piece

    for position, _ in enumerate(range(0, size, PIECE_BYTES)):
        piece = await database.read(partial(fetch, position))
        if piece is None:
            raise StoreError("Something was deleted while it was being sent.")
        yield piece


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
