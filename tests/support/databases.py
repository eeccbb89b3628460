"""Empty databases of both kinds."""

import asyncio
import os

import pytest
from sqlalchemy import func, select

from support.load import postgresql
from torchyard.db.items import PIECE_BYTES

LARGE = os.urandom(2 * PIECE_BYTES + 5)


class PostgreSQL(postgresql.PostgreSQL):
    def __init__(self):
        super().__init__(postgresql.find_programs() or pytest.skip("needs PostgreSQL's server"))


def add_share(shares, files=b"{}", pinned=False, person="owner", **parts):
    title, parts = "'); DROP TABLE shares; --", {"files": files, **parts}
    return asyncio.run(shares.add(person, title, {"a": "\0"}, parts, pinned=pinned))


def count(database, table):
    query = select(func.count()).select_from(table)
    return asyncio.run(database.read(lambda connection: connection.scalar(query)))
