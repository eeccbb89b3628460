"""How much of the store a person, and everyone together, may fill."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from torchyard.accounts.people import OWNER
from torchyard.accounts.settings import StoreSettings
from torchyard.db import StoreFull, items, tables

EXEMPT_KINDS: set[str] = set()
"""Items that count against no person, and may use all the store. A feature adds such a kind beside its table."""
_MEMBERS_PART = 3 / 4
"""Members' other items are refused once the store is this full, which leaves room for those."""


def add_item(
    connection: Connection, limits: StoreSettings, contents: Mapping[str, bytes], **fields: Any
) -> None:
    """Add an item with its blobs, unless that would take the store, or its person, past a limit."""
    needed = items.ROW_BYTES + sum(map(len, contents.values()))
    check_room(connection, limits, fields["person"], fields["kind"], needed)
    items.add(connection, contents, **fields)


def check_room(connection: Connection, limits: StoreSettings, person: str, kind: str, needed: int) -> None:
    columns = tables.items.c

    def used(*conditions: ColumnElement[bool]) -> int:
        return int(
            connection.scalar(select(func.sum(columns.size)).where(items.unexpired(), *conditions)) or 0
        )

    limit = limits.store_bytes
    if person != OWNER and kind not in EXEMPT_KINDS:
        limit = int(limit * _MEMBERS_PART)
        if (
            used(columns.person == person, columns.kind.not_in(EXEMPT_KINDS)) + needed
            > limits.person_store_bytes
        ):
            raise StoreFull(
                f"Your shares, jobs and experiments would pass the limit of {limits.person_store_bytes / 2**20:g} MiB "
                "for one person (TORCHYARD_PERSON_STORE_MIB). Delete some first."
            )
    if (held := used()) + needed > limit:
        raise StoreFull(
            f"The server's store is full: it holds {held / 2**20:.1f} of {limit / 2**20:g} MiB, and this needs "
            f"{needed / 2**20:.1f}. Delete shares or jobs, or have its owner raise TORCHYARD_STORE_MIB."
        )
