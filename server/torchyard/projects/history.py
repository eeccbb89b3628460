"""One project's versions. Each function is part of a transaction.

The page saves every second while someone types. So a save usually takes the place of the last version, and
a new one begins every two minutes, with another writer, and around anything that one might want back.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select

from torchyard.projects import contents
from torchyard.projects.manifests import Manifest
from torchyard.projects.tables import versions

VERSION_SECONDS = 120

_CHANGES_LISTED = 100


def _at(item: str, number: int) -> ColumnElement[bool]:
    return (versions.c.item == item) & (versions.c.number == number)


def version(connection: Connection, item: str, number: int) -> Row[Any] | None:
    return connection.execute(select(versions).where(_at(item, number))).first()


def listing(connection: Connection, item: str, before: int, limit: int) -> Sequence[Row[Any]]:
    """Newest first."""
    query = select(versions).where(versions.c.item == item, versions.c.number < before)
    return connection.execute(query.order_by(versions.c.number.desc()).limit(limit)).all()


def record(
    connection: Connection,
    item: str,
    last: Row[Any] | None,
    earlier: Manifest | None,
    manifest: Manifest,
    new_contents: Mapping[str, bytes],
    *,
    now: float,
    writer: str,
    label: str | None,
) -> tuple[int, int]:
    """`earlier` is `last`'s manifest. Gives the project's version now, and how many bytes it has grown by."""
    number, started, growth = last.number + 1 if last else 1, now, 0
    replaced = None
    if last and earlier and not label:
        if manifest.encode() == last.manifest:
            return last.number, 0
        goes_on = last.writer == writer and not last.label and 0 <= now - last.started < VERSION_SECONDS
        before = version(connection, item, last.number - 1)
        if goes_on and before and not manifest.loses_much_of(earlier):
            growth -= _remove(connection, _at(item, last.number))
            number, started, replaced = last.number, last.started, earlier
            earlier = Manifest.decode(before.manifest)

    changed, stored = json.dumps(manifest.changed_since(earlier)[:_CHANGES_LISTED]), manifest.encode()
    row = {"started": started, "saved": now, "writer": writer, "label": label, "changed": changed}
    connection.execute(insert(versions), {**row, "item": item, "number": number, "manifest": stored})
    growth += contents.ROW_BYTES + len(stored) + contents.add(connection, item, new_contents, number)
    if replaced:
        growth -= contents.take_back(connection, item, number, replaced.hashes(), manifest.hashes())
    return number, growth


def clear(connection: Connection, item: str, last: Row[Any]) -> int:
    """Leaves only the last version. Gives the bytes that are freed."""
    freed = _remove(connection, (versions.c.item == item) & (versions.c.number < last.number))
    return freed + contents.keep_only(connection, item, Manifest.decode(last.manifest).hashes())


def _remove(connection: Connection, which: ColumnElement[bool]) -> int:
    size = func.length(versions.c.manifest) + contents.ROW_BYTES
    return sum(connection.scalars(delete(versions).where(which).returning(size)))
