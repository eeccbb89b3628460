"""The totals, and what they refuse, on real SQLite and real PostgreSQL."""

import asyncio
import random
import secrets
import shutil
from collections import Counter

import pytest
from sqlalchemy import delete, event, insert, select, update

import torchyard.classroom.tables  # noqa: F401  (it makes hand-ins exempt)
from torchyard.accounts.quotas import add_item, check_room
from torchyard.accounts.settings import StoreSettings
from torchyard.db import StoreFull, items, tables
from torchyard.db.database import Database
from torchyard.jobs.settings import JobSettings
from torchyard.jobs.store import JobStore, Submission

run, MIB = asyncio.run, 2**20


def keep(database, limits, person, kind, size):
    def write(connection):
        item = secrets.token_hex(16)
        check_room(connection, limits, person, kind, size)
        items.add(connection, {}, id=item, kind=kind, person=person)
        items.grow(connection, item, size - items.ROW_BYTES)

    run(database.write(write))


def test_totals_follow_every_change_from_two_servers_and_no_failed_one(connect):
    servers, chance = [connect(), connect()], random.Random(0)

    def change(connection):
        some = tables.items.c.id.startswith(chance.choice("0123456789abcdef"))
        person, kind = chance.choice(["ada", "bob"]), chance.choice(["share", "job"])
        fields = {"id": chance.randbytes(16).hex(), "person": person, "kind": kind}
        add_item(connection, StoreSettings(), {"blob": bytes(chance.randrange(99))}, **fields)
        statement = chance.choice(
            [
                delete(tables.items),
                update(tables.items).values(size=tables.items.c.size + 7),
                update(tables.items).values(person=person, size=tables.items.c.size + 1),
                update(tables.items).values(kind=kind),
            ]
        )
        connection.execute(statement.where(some))
        if chance.random() < 0.2:
            raise StoreFull

    async def race():
        await asyncio.gather(*(each.write(change) for each in servers * 50), return_exceptions=True)

    run(race())
    expected = Counter()
    for row in run(servers[0].rows(select(tables.items))):
        for person in (row.person, tables.EVERYONE):
            expected.update({(person, row.kind, "size"): row.size, (person, row.kind, "count"): 1})
    totals = run(servers[1].rows(select(tables.totals)))
    assert len(expected) == 12
    assert expected == {(t.person, t.kind, key): t._mapping[key] for t in totals for key in ("size", "count")}


def test_checkpoints_that_fill_a_quota_leave_bounded_room_for_code(connect):
    database, limits = connect(), StoreSettings(person_store_bytes=8 * MIB)
    for kind, size in (("project", MIB), ("file", 5 * MIB), ("job", 2 * MIB)):
        keep(database, limits, "ada", kind, size)
    with pytest.raises(StoreFull, match=r"files \(5 MiB\), jobs \(2 MiB\), projects \(1 MiB\). Open Storage"):
        keep(database, limits, "ada", "file", 1)
    keep(database, limits, "ada", "project", 2 * MIB)
    with pytest.raises(StoreFull, match="TORCHYARD_PERSON_STORE_MIB"):
        keep(database, limits, "ada", "project", 1)
    run(database.write(lambda connection: check_room(connection, limits, "ada", "project", -1)))
    keep(database, limits, "ada", "hand-in", 9 * MIB)
    keep(database, limits, "bob", "file", 8 * MIB)


def test_nobodys_bulk_takes_the_last_of_the_store(connect):
    database, limits = connect(), StoreSettings(store_bytes=8 * MIB)
    keep(database, limits, "ada", "file", 6 * MIB)
    with pytest.raises(StoreFull, match=r"holds 6 MiB of 6 MiB \(TORCHYARD_STORE_MIB\)"):
        keep(database, limits, "bob", "share", 1)
    keep(database, limits, "owner", "file", 2 * MIB)
    keep(database, limits, "bob", "project", MIB)
    keep(database, limits, "bob", "hand-in", MIB)
    with pytest.raises(StoreFull, match="store is full"):
        keep(database, limits, "bob", "hand-in", 1)


def test_nobodys_bulk_takes_the_last_of_the_disk(connect, tmp_path):
    database, limits = connect(), StoreSettings(disk_reserve_bytes=shutil.disk_usage(tmp_path).total)
    for person, kind, size in (("owner", "share", 1), ("ada", "file", 1), ("ada", "project", 300 * MIB)):
        with pytest.raises(StoreFull, match=r"disk is full.*TORCHYARD_DISK_RESERVE_MIB"):
            keep(database, limits, person, kind, size)
    keep(database, limits, "ada", "project", MIB)
    keep(database, limits, "ada", "hand-in", MIB)

    job, _ = run(
        (store := JobStore(database, JobSettings())).add("ada", "", Submission(1, {}, "", None), None)
    )
    store.limits = JobSettings(**dict(limits))
    with pytest.raises(StoreFull, match="disk is full"):
        run(store.add_checkpoint(job.id, b"weights", 0))


def test_a_write_takes_as_many_steps_in_a_large_store_as_in_a_small_one(tmp_path):
    database, steps = Database(None, tmp_path), []
    store = JobStore(database, JobSettings())

    @event.listens_for(database._engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    def cost():
        steps.clear()
        job, _ = run(store.add("ada", "", Submission(1, {"request": b"{}"}, "", None), None))
        run(store.add_progress(job.id, 1, bytes(4)))
        run(store.finish(job.id, b"weights", b"{}"))
        return len(steps)

    small = [cost(), cost()][-1]
    rows = [{"id": str(n), "kind": "job", "person": "ada", "created": 0, "size": 1} for n in range(2000)]
    run(database.write(lambda connection: connection.execute(insert(tables.items), rows)))
    assert 0 < cost() < 1.1 * small
    database.close()
