"""The small files of one project, each kept once for all its versions. Each function is part of a transaction.

A notebook is mostly outputs, which stay as they are while someone types. So a long file is kept in pieces, cut where
its own lines say, and an edit adds only the piece around it. A piece is a content like any other, and is never cut again.
"""

import hashlib
import zlib
from collections.abc import Collection, Iterator, Mapping

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from torchyard.projects.tables import contents

ROW_BYTES = 256
"""What a version or a content counts for, beside its own bytes."""

_LEAST_PIECE_BYTES = 16384
_LONG_LINE_BYTES = 2048
_LINES_A_CUT = 64
_STORED_BYTES = ROW_BYTES + func.length(contents.c.data) + func.coalesce(func.length(contents.c.pieces), 0)


def sizes(connection: Connection, item: str, hashes: Collection[str]) -> dict[str, int]:
    """Of those that the project holds."""
    rows = connection.execute(select(contents.c.sha256, contents.c.size).where(_among(item, hashes)))
    return {row.sha256: row.size for row in rows}


def read(connection: Connection, item: str, hashes: Collection[str]) -> dict[str, bytes]:
    rows = connection.execute(select(contents).where(_among(item, hashes))).all()
    wanted = {piece for row in rows if row.pieces for piece in row.pieces.split()}
    pieces = read(connection, item, wanted) if wanted else {}
    return {
        row.sha256: b"".join(pieces[piece] for piece in row.pieces.split()) if row.pieces else row.data
        for row in rows
    }


def add(connection: Connection, item: str, new: Mapping[str, bytes], since: int) -> int:
    """For contents that the project does not hold. Gives the bytes that they take."""
    rows: dict[str, dict[str, object]] = {}
    for sha256, data in new.items():
        pieces = [(hashlib.sha256(piece).hexdigest(), piece) for piece in _cut(data)]
        rows |= {name: {"size": len(piece), "data": piece, "pieces": None} for name, piece in pieces}
        if len(pieces) > 1:
            rows[sha256] = {"size": len(data), "data": b"", "pieces": " ".join(name for name, _ in pieces)}
    if pieces_only := rows.keys() - new.keys():
        for held in sizes(connection, item, pieces_only):
            del rows[held]
    if not rows:
        return 0
    named = [{"item": item, "sha256": sha256, "since": since, **row} for sha256, row in rows.items()]
    return sum(connection.scalars(insert(contents).returning(_STORED_BYTES), named))


def take_back(connection: Connection, item: str, version: int, had: set[str], has: set[str]) -> int:
    """For a version that has changed: removes what it alone brought, and no longer has. Gives the bytes freed."""
    gone = _with_pieces(connection, item, had - has)
    gone -= _with_pieces(connection, item, has)
    return _remove(connection, _among(item, gone) & (contents.c.since == version))


def keep_only(connection: Connection, item: str, kept: set[str]) -> int:
    """Gives the bytes that are freed."""
    used = _with_pieces(connection, item, kept)
    return _remove(connection, (contents.c.item == item) & contents.c.sha256.not_in(used))


def _with_pieces(connection: Connection, item: str, hashes: set[str]) -> set[str]:
    lists = select(contents.c.pieces).where(_among(item, hashes), contents.c.pieces.is_not(None))
    return hashes.union(*(pieces.split() for pieces in connection.scalars(lists)))


def _remove(connection: Connection, which: ColumnElement[bool]) -> int:
    return sum(connection.scalars(delete(contents).where(which).returning(_STORED_BYTES)))


def _among(item: str, hashes: Collection[str]) -> ColumnElement[bool]:
    return (contents.c.item == item) & contents.c.sha256.in_(hashes)


def _cut(data: bytes) -> Iterator[bytes]:
    """At least one piece. Where a piece ends depends only on its own bytes."""
    start = 0
    while end := _end_of_piece(data, start):
        yield data[start:end]
        start = end
    yield data[start:]


def _end_of_piece(data: bytes, start: int) -> int | None:
    """After a long line or one of the chosen few, once the piece is long enough. None if it is the last."""
    line = max(start, data.rfind(b"\n", start, start + _LEAST_PIECE_BYTES) + 1)
    latest = start + 4 * _LEAST_PIECE_BYTES  # all the lines may be alike
    while start + _LEAST_PIECE_BYTES < (end := data.find(b"\n", line) + 1) < len(data):
        if end > latest or end - line >= _LONG_LINE_BYTES or zlib.crc32(data[line:end]) % _LINES_A_CUT == 0:
            return end
        line = end
    return None
