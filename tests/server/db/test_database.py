"""The connection and its migrations, on real SQLite and real PostgreSQL."""

import asyncio
import importlib
import stat

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from support.databases import LARGE, add_share
from torchyard.db import StoreError, StoreUnavailable, items, tables
from torchyard.db.database import FILE_NAME, Database
from torchyard.shares.settings import ShareSettings
from torchyard.shares.store import Shares

run = asyncio.run


def test_the_migrations_make_exactly_the_declared_tables(connect):
    importlib.import_module("torchyard.app")  # and with it every feature's tables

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


def test_postgresql_may_go_away_and_come_back(postgresql, tmp_path):
    database = Database(postgresql.new_database(), tmp_path)
    shares = Shares(database, ShareSettings())
    made, _ = add_share(shares)
    postgresql.stop()
    with pytest.raises(StoreUnavailable, match="database cannot be used"):
        run(shares.get(made.id))
    postgresql.start()
    assert run(shares.get(made.id)) == made
    database.close()


def test_sqlites_file_is_private_shrinks_and_is_named_when_damaged(tmp_path):
    database, path = Database(None, tmp_path), tmp_path / FILE_NAME
    add_share(Shares(database, ShareSettings(share_seconds=-1)), LARGE)
    run(items.drop_expired(database))
    database.close()
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_size < len(LARGE) / 4) == (0o600, True)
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
