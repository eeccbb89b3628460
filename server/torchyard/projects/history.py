"""One project's versions, and the small files in them. Each function is part of a transaction.

The page saves every second while someone types. So a save usually takes the place of the last version, and
a new one begins every two minutes, with another writer, and around anything that one might want back.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select

from torchyard.projects.manifests import Manifest
from torchyard.projects.tables import contents, versions

VERSION_SECONDS = 120

_ROW_BYTES = 256
"""What a version or a content counts for, beside its own bytes."""
_CHANGES_LISTED = 100


def _at(item: str, number: int) -> ColumnElement[bool]:
    return (versions.c.item == item) & (versions.c.number == number)


def _among(item: str, hashes: Collection[str]) -> ColumnElement[bool]:
    return (contents.c.item == item) & contents.c.sha256.in_(hashes)


def version(connection: Connection, item: str, number: int) -> Row[Any] | None:
    return connection.execute(select(versions).where(_at(item, number))).first()


def listing(connection: Connection, item: str, before: int, limit: int) -> Sequence[Row[Any]]:
    """Newest first."""
    query = select(versions).where(versions.c.item == item, versions.c.number < before)
    return connection.execute(query.order_by(versions.c.number.desc()).limit(limit)).all()


def sizes(connection: Connection, item: str, hashes: Collection[str]) -> dict[str, int]:
    """Of those that the project holds."""
    rows = connection.execute(select(contents.c.sha256, contents.c.size).where(_among(item, hashes)))
    return {row.sha256: row.size for row in rows}


def read(connection: Connection, item: str, hashes: Collection[str]) -> dict[str, bytes]:
    rows = connection.execute(select(contents.c.sha256, contents.c.data).where(_among(item, hashes)))
    return {row.sha256: row.data for row in rows}


def record(
    connection: Connection,
    item: str,
    last: Row[Any] | None,
    manifest: Manifest,
    new_contents: Mapping[str, bytes],
    *,
    now: float,
    writer: str,
    label: str | None,
) -> tuple[int, int]:
    """Gives the number of the version that the project is now at, and how many bytes it has grown by."""
    number, started, growth = last.number + 1 if last else 1, now, 0
    earlier = Manifest.decode(last.manifest) if last else None
    if last and earlier and not label:
        if manifest.encode() == last.manifest:
            return last.number, 0
        goes_on = last.writer == writer and not last.label and 0 <= now - last.started < VERSION_SECONDS
        before = version(connection, item, last.number - 1)
        if goes_on and before and not manifest.loses_much_of(earlier):
            dropped = _among(item, earlier.hashes() - manifest.hashes())
            growth -= _remove(connection, _at(item, last.number), dropped & (contents.c.since == last.number))
            number, started, earlier = last.number, last.started, Manifest.decode(before.manifest)

    changed, stored = json.dumps(manifest.changed_since(earlier)[:_CHANGES_LISTED]), manifest.encode()
    row = {"started": started, "saved": now, "writer": writer, "label": label, "changed": changed}
    connection.execute(insert(versions), {**row, "item": item, "number": number, "manifest": stored})
    for sha256, data in new_contents.items():
        content = {"item": item, "sha256": sha256, "size": len(data), "since": number, "data": data}
        connection.execute(insert(contents), content)
    return number, growth + sum(_ROW_BYTES + len(data) for data in (stored, *new_contents.values()))


def clear(connection: Connection, item: str, last: Row[Any]) -> int:
    """Leaves only the last version. Gives the bytes that are freed."""
    unused = contents.c.sha256.not_in(Manifest.decode(last.manifest).hashes())
    earlier = (versions.c.item == item) & (versions.c.number < last.number)
    return _remove(connection, earlier, (contents.c.item == item) & unused)


def _remove(
    connection: Connection, which_versions: ColumnElement[bool], which_contents: ColumnElement[bool]
) -> int:
    freed = 0
    for table, which, size in (
        (versions, which_versions, func.length(versions.c.manifest)),
        (contents, which_contents, contents.c.size),
    ):
        freed += sum(connection.scalars(delete(table).where(which).returning(size + _ROW_BYTES)))
    return freed
