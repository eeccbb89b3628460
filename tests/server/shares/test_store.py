"""Stored shares, on real SQLite and real PostgreSQL."""

import asyncio

import pytest
from sqlalchemy import event

from support.databases import LARGE, add_share, count
from torchyard.db import StoreFull, StoreUnavailable, items, tables
from torchyard.shares import tables as share_tables
from torchyard.shares.settings import ShareSettings
from torchyard.shares.store import Shares

run = asyncio.run


def test_a_share_is_whole_after_reopening_and_only_its_secret_fits(connect):
    made, secret = add_share(Shares(connect(), ShareSettings()), LARGE, recording=b"\0\xff")
    shares = Shares(connect(), ShareSettings())

    async def read(part):
        return b"".join([piece async for piece in shares.stream(made, part)])

    assert run(shares.get(made.id)) == made
    assert (run(read("files")), run(read("recording")), made.details) == (LARGE, b"\0\xff", {"a": "\0"})
    assert made.has_secret(secret)
    assert not made.has_secret("") and not made.has_secret(made.secret_hash)
    assert [run(shares.get(other)) for other in (made.id.swapcase(), "\0", "%")] == [None] * 3


def test_a_share_that_fails_at_its_last_row_leaves_nothing(connect):
    database = connect()

    @event.listens_for(database._engine, "before_cursor_execute")
    def fail(connection, cursor, statement, *_):
        if statement.startswith("INSERT INTO shares"):
            cursor.execute("SELECT nothing_of_the_kind")

    with pytest.raises(StoreUnavailable):
        add_share(Shares(database, ShareSettings()), LARGE)
    assert (count(database, tables.items), count(database, tables.blobs)) == (0, 0)


def test_shares_expire_unless_pinned_and_are_listed_by_person(connect):
    database = connect()
    lasting, brief = Shares(database, ShareSettings()), Shares(database, ShareSettings(share_seconds=-1))
    old, pinned, unpinned = (add_share(brief, pinned=pin)[0] for pin in (False, True, True))
    newest, _ = add_share(lasting)
    add_share(lasting, person="another")
    run(brief.set_pinned(unpinned, False))
    assert run(lasting.get(old.id)) is None
    assert run(lasting.newest("owner", 10)) == [newest, pinned]
    assert run(lasting.newest("owner", 10, before=newest.id)) == [pinned]
    run(items.drop_expired(database))
    assert [count(database, table) for table in (tables.items, share_tables.shares, tables.blobs)] == [3] * 3


def test_servers_that_write_at_once_keep_within_the_stores_space(connect):
    limits = ShareSettings(store_bytes=3 * len(LARGE) + 2**16)
    first, second = Shares(connect(), limits), Shares(connect(), limits)

    async def race():
        adding = (each.add("owner", "", {}, {"files": LARGE}, pinned=False) for each in (first, second) * 3)
        return await asyncio.gather(*adding, return_exceptions=True)

    refusals = [str(outcome) for outcome in run(race()) if isinstance(outcome, StoreFull)]
    assert len(refusals) == 3 and "TORCHYARD_STORE_MIB" in refusals[0]
    run(first.remove(run(first.newest("owner", 1))[0]))
    add_share(second, LARGE)
