"""The stores of shares, jobs and experiments, on real SQLite and real PostgreSQL."""

import array
import asyncio
import dataclasses
import os
import stat
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, func, select, text

from support.databases import PostgreSQL
from torchyard.db import StoreError, StoreFull, StoreUnavailable, items, tables
from torchyard.db.database import FILE_NAME, Database
from torchyard.federated.store import ExperimentStore, FinishedRound
from torchyard.jobs import leases
from torchyard.jobs.store import Idempotency, JobStore, KeyReused, NotHeld
from torchyard.settings import Limits
from torchyard.shares.store import Shares

run = asyncio.run
LARGE = os.urandom(2 * items.PIECE_BYTES + 5)


@pytest.fixture(scope="module")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def connect(request, tmp_path):
    """Opens the same new database each time."""
    url = None if request.param == "sqlite" else request.getfixturevalue("postgresql").new_database()

    def open_again():
        opened = Database(url, tmp_path)
        request.addfinalizer(opened.close)
        return opened

    return open_again


def add_share(shares, files=b"{}", pinned=False, person="owner", **parts):
    return run(
        shares.add(person, "'); DROP TABLE shares; --", {"a": "\0"}, {"files": files, **parts}, pinned=pinned)
    )


def add_job(store, idempotency=None, tensors=b""):
    return run(store.add("owner", "", 10, {"request": b"{}", "tensors": tensors}, idempotency))[0].id


def count(database, table):
    return run(database.read(lambda connection: connection.scalar(select(func.count()).select_from(table))))


def floats(*values):
    return array.array("f", values).tobytes()


def test_the_migrations_make_exactly_the_declared_tables(connect):
    def inspect(connection):
        context = MigrationContext.configure(connection)
        return context.get_current_revision(), compare_metadata(context, tables.metadata)

    assert run(connect().read(inspect)) == (tables.REVISION, [])


def test_a_newer_database_is_refused_untouched(connect):
    run(
        connect().write(
            lambda connection: connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        )
    )
    with pytest.raises(StoreError, match="newer Torchyard"):
        connect()


def test_a_share_from_before_experiments_is_whole_after_the_migration(connect):
    def go_back(connection):
        for statement in (
            "DROP TABLE rounds",
            "DROP TABLE experiments",
            "UPDATE alembic_version SET version_num = '0002'",
        ):
            connection.execute(text(statement))

    made, _ = add_share(Shares(old := connect(), Limits()))
    run(old.write(go_back))
    assert run(Shares(migrated := connect(), Limits()).get(made.id)) == made
    assert count(migrated, tables.experiments) == count(migrated, tables.rounds) == 0


def test_an_experiments_rounds_weights_and_share_are_kept_and_dropped_together(connect):
    database, limits = connect(), Limits(store_bytes=2 * len(LARGE))
    store, shares = ExperimentStore(database, limits), Shares(database, Limits(share_seconds=5))
    share, _ = add_share(shares)
    record = run(store.change(run(store.add("owner", "'); --", b"first", 30)), share=share.id))
    summary = FinishedRound(
        number=1, epochs=2, ending="complete", samples=3, loss=0.1, losses=[0.1], updates=[], missing=["é"]
    )
    record = run(store.add_round(record, summary, LARGE))
    with pytest.raises(StoreFull):
        run(store.begin_again(record, 2 * LARGE, 30))

    store = ExperimentStore(connect(), limits)
    assert run(store.listing("owner")) == [record]
    assert (run(store.rounds(record.id, 0, 9)), run(store.weights(record.id))) == ([summary], LARGE)
    assert run(shares.get(share.id)).expires == record.expires
    record = run(store.begin_again(record, b"second", 30))
    assert (run(store.get(record.id)), record.generation, record.share) == (record, 2, share.id)
    assert (run(store.rounds(record.id, 0, 9)), run(store.weights(record.id))) == ([], b"second")
    run(store.remove(record))
    assert count(database, tables.items) == count(database, tables.blobs) == 0


def test_a_share_is_whole_after_reopening_and_only_its_secret_fits(connect):
    made, secret = add_share(Shares(connect(), Limits()), LARGE, recording=b"\0\xff")
    shares = Shares(connect(), Limits())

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
        add_share(Shares(database, Limits()), LARGE)
    assert (count(database, tables.items), count(database, tables.blobs)) == (0, 0)


def test_shares_expire_unless_pinned_and_are_listed_by_person(connect):
    database = connect()
    lasting, brief = Shares(database, Limits()), Shares(database, Limits(share_seconds=-1))
    old, pinned, unpinned = (add_share(brief, pinned=pin)[0] for pin in (False, True, True))
    newest, _ = add_share(lasting)
    add_share(lasting, person="another")
    run(brief.set_pinned(unpinned, False))
    assert run(lasting.get(old.id)) is None
    assert run(lasting.newest("owner", 10)) == [newest, pinned]
    assert run(lasting.newest("owner", 10, before=newest.id)) == [pinned]
    run(items.drop_expired(database))
    assert [count(database, table) for table in (tables.items, tables.shares, tables.blobs)] == [3] * 3


def test_servers_that_write_at_once_keep_within_the_stores_space(connect):
    limits = Limits(store_bytes=3 * len(LARGE) + 2**16)
    first, second = Shares(connect(), limits), Shares(connect(), limits)

    async def race():
        adding = (each.add("owner", "", {}, {"files": LARGE}, pinned=False) for each in (first, second) * 3)
        return await asyncio.gather(*adding, return_exceptions=True)

    refusals = [str(outcome) for outcome in run(race()) if isinstance(outcome, StoreFull)]
    assert len(refusals) == 3 and "TORCHYARD_STORE_MIB" in refusals[0]
    run(first.remove(run(first.newest("owner", 1))[0]))
    add_share(second, LARGE)


def test_a_job_goes_back_to_its_checkpoint_under_its_next_holder(connect, monkeypatch):
    first, second = JobStore(connect(), Limits()), JobStore(connect(), Limits())
    job = add_job(first)
    run(first.begin(job, 0))
    run(first.add_progress(job, 2, floats(1, 2)))
    run(first.add_checkpoint(job, LARGE, 0.5))
    for _ in range(2):
        run(first.add_progress(job, 5, floats(3, 4, 5)))
    assert run(second.read(job, losses_after=1, loss_count=3)).losses == floats(2, 3, 4)
    assert run(second.hold(set(), 9)) == (set(), [])

    monkeypatch.setattr(leases, "TERM_SECONDS", -1)
    assert run(first.hold({job}, 9)) == (set(), [])
    monkeypatch.undo()
    assert run(second.hold(set(), 9)) == (set(), [job])
    with pytest.raises(NotHeld):
        run(first.add_progress(job, 6, floats(6)))
    assert run(first.hold({job}, 9)) == ({job}, [])

    run(second.begin(job, 1))
    reading = run(second.read(job, "checkpoint", loss_count=99))
    assert (reading.job.step, reading.job.last_loss, reading.losses) == (2, floats(2), floats(1, 2))
    assert reading.blobs == {"checkpoint": LARGE}
    run(second.release())
    assert run(first.hold(set(), 9)) == (set(), [job])
    run(second.stop(job))
    with pytest.raises(NotHeld):
        run(first.finish(job, b"", b"{}"))


def test_a_key_gives_one_job_and_is_free_again_once_that_has_expired(connect):
    store = JobStore(connect(), Limits(job_kept_seconds=-1))
    key = Idempotency("key", "request")
    job = add_job(store, key)
    assert add_job(store, key) == job == run(store.repeated("owner", key)).id
    assert run(store.repeated("another", key)) is None
    with pytest.raises(KeyReused, match=job):
        add_job(store, key._replace(fingerprint="another request"))
    run(store.stop(job))
    assert add_job(store, key) != job


@pytest.mark.parametrize("limit", [{"jobs_kept": 2}, {"store_bytes": 500_000}])
def test_the_oldest_ended_jobs_give_way_and_unfinished_ones_never(connect, limit):
    store = JobStore(connect(), dataclasses.replace(Limits(), **limit))
    unfinished, ended = add_job(store), []
    for _ in range(4):
        ended.append(add_job(store, tensors=bytes(100_000)))
        run(store.stop(ended[-1]))
    assert [job.id for job in run(store.newest("owner", 9))] == [ended[3], ended[2], unfinished]


@pytest.mark.parametrize("limit", [{"jobs_kept": 2}, {"store_bytes": 900_000}])
def test_one_persons_jobs_never_cost_another_their_results(connect, limit):
    store = JobStore(connect(), dataclasses.replace(Limits(), **limit))

    def ended(person, size):
        job, _ = run(store.add(person, "", 1, {"tensors": bytes(size)}, None))
        run(store.stop(job.id))
        return job.id

    first = ended("ada", 30_000)
    flood = [ended("owner", 200_000) for _ in range(4)]
    second = ended("ada", 30_000)
    assert [job.id for job in run(store.newest("ada", 9))] == [second, first]
    assert [job.id for job in run(store.newest("owner", 9))] == [flood[3], flood[2]]


def test_a_holder_whose_process_is_gone_is_not_waited_for():
    name = leases.new_worker_name()
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as gone:
        pass
    assert not leases.is_abandoned(name, leases.new_term())
    assert leases.is_abandoned(name.replace(f" {os.getpid()} ", f" {gone.pid} "), leases.new_term())
    assert not leases.is_abandoned(f"name {gone.pid} another machine", leases.new_term())


def test_postgresql_may_go_away_and_come_back(postgresql, tmp_path):
    database = Database(postgresql.new_database(), tmp_path)
    shares = Shares(database, Limits())
    made, _ = add_share(shares)
    postgresql.stop()
    with pytest.raises(StoreUnavailable, match="database cannot be used"):
        run(shares.get(made.id))
    postgresql.start()
    assert run(shares.get(made.id)) == made
    database.close()


def test_sqlites_file_is_private_shrinks_and_is_named_when_damaged(tmp_path):
    database, path = Database(None, tmp_path), tmp_path / FILE_NAME
    add_share(Shares(database, Limits(share_seconds=-1)), LARGE)
    run(items.drop_expired(database))
    database.close()
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_size < 2**18) == (0o600, True)
    path.write_bytes(b"not a database, " * 1000)
    with pytest.raises(StoreError, match="file is not a database"):
        Database(None, tmp_path)


@pytest.mark.parametrize(
    "url", ["hunter2", "mysql://me:hunter2@localhost/db", "sqlite://", "postgresql://:hunter2@:x/"]
)
def test_a_bad_address_is_explained_without_its_password(tmp_path, url):
    with pytest.raises(StoreError, match="--database-url must look like") as refusal:
        Database(url, tmp_path)
    assert "hunter2" not in str(refusal.value)
