"""Brings a database's tables up to date. Alembic is imported only when there is something to do."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from torchyard.db import StoreError, tables


def revision_of(connection: Connection) -> str | None:
    """None for an empty database. Raises if it is one that this version cannot read."""
    found: str | None = None
    if inspect(connection).has_table("alembic_version"):
        found = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found is not None and found > tables.REVISION:
        raise StoreError(
            f"The database was written by a newer Torchyard: it has version {found}, and this one "
            f"reads up to {tables.REVISION}. Upgrade Torchyard, or choose another --data-dir or --database-url."
        )
    return found


def migrate(connection: Connection, revision: str = tables.REVISION) -> None:
    """Runs in the caller's transaction, so an interrupted migration leaves nothing behind."""
    if revision_of(connection) == revision:
        return

    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, revision)
