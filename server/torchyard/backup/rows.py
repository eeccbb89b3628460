"""A database's rows, in a form that fits SQLite and PostgreSQL alike."""

from collections.abc import Generator, Iterable
from typing import Any

import msgpack
from sqlalchemy import Connection, MetaData, Table, create_engine, delete, insert, inspect, select

from torchyard.db import tables
from torchyard.db.migrations import migrate

_ROWS_AT_ONCE = 32
"""A row may hold a few MiB."""


def tables_at(connection: Connection, revision: str) -> list[Table]:
    """Torchyard's own, in an order in which they can be filled. The database may hold other programs' too."""
    with create_engine("sqlite://").begin() as scratch:
        migrate(scratch, revision)
        names = set(inspect(scratch).get_table_names()) - {"alembic_version"}
    found = MetaData()
    found.reflect(connection, only=sorted(names))
    return sorted(found.sorted_tables, key=lambda table: table.name == tables.totals.name)


def dump(connection: Connection, table: Table) -> Generator[bytes, None, None]:
    yield msgpack.packb(table.columns.keys())
    with connection.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE)) as rows:
        for row in rows:
            yield msgpack.packb(tuple(row))


def load(connection: Connection, table: Table, pieces: Iterable[bytes]) -> None:
    """In place of any rows that a migration or a trigger has put there."""
    # PostgreSQL slows with each change to one row of totals in a transaction, and they are loaded anyway.
    pauses_triggers = connection.dialect.name == "postgresql" and table.name == tables.items.name
    if pauses_triggers:
        connection.exec_driver_sql("ALTER TABLE items DISABLE TRIGGER USER")
    connection.execute(delete(table))
    unpacker, columns = msgpack.Unpacker(max_buffer_size=0), None
    for piece in pieces:
        unpacker.feed(piece)
        columns = columns or next(unpacker, None)
        rows: list[dict[str, Any]] = [dict(zip(columns or (), row, strict=True)) for row in unpacker]
        if rows:
            connection.execute(insert(table), rows)
    if pauses_triggers:
        connection.exec_driver_sql("ALTER TABLE items ENABLE TRIGGER USER")
