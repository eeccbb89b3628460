"""The connection to SQLite or PostgreSQL, and the threads that keep its work off the event loop.

Work is a function of a connection, and is one transaction. Writes take turns, even between servers that
share a database, so a write may check something and then act on it. A write that has returned is on disk.
A read sees one moment, and waits for no write.
"""

import asyncio
import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy
from sqlalchemy import URL, Connection, Executable, Row, exc

from torchyard.db import StoreError, StoreFull, StoreUnavailable, naming_file_errors
from torchyard.db.migrations import migrate

T = TypeVar("T")

FILE_NAME = "torchyard.sqlite"

_READERS = 4
_WAIT_SECONDS = 30
_URL_HINT = "--database-url must look like postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH."

_SQLITE_SETUP = ("synchronous = FULL", "foreign_keys = ON", f"journal_size_limit = {16 * 2**20}")
_BEGIN_WRITE = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(8765)"}
_BEGIN_READ = {"sqlite": "BEGIN", "postgresql": "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"}
_DISK_FULL_CODES = {"SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "53100"}


class Database:
    def __init__(self, url: str | None, data_dir: Path, *, migrating: bool = True) -> None:
        """Connect and migrate, which waits. With no `url`, this is SQLite in the data folder."""
        address, file = _address(url, data_dir), sqlite_file(url, data_dir)
        self._kind = address.get_backend_name()
        self._engine = _sqlite(address) if self._kind == "sqlite" else _postgresql(address)
        self._engine.update_execution_options(folders={data_dir, file.parent if file else data_dir})
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._readers = ThreadPoolExecutor(_READERS, "store-reader")
        try:
            if file and (migrating or not file.stat().st_size):
                self._outside_transaction("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
            if migrating:
                self.write_now(migrate)
        except BaseException:
            self.close()
            raise

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.wrap_future(self._readers.submit(self._transact, _BEGIN_READ, work))

    async def write(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.wrap_future(self._writer.submit(self._transact, _BEGIN_WRITE, work))

    def read_now(self, work: Callable[[Connection], T]) -> T:
        """Waits. It is for a command, which has no event loop."""
        return self._transact(_BEGIN_READ, work)

    def write_now(self, work: Callable[[Connection], T]) -> T:
        """Waits. It is for a command, and for what a server must do before any request or sweep."""
        return self._transact(_BEGIN_WRITE, work)

    async def rows(self, query: Executable) -> Sequence[Row[Any]]:
        """A read that is one query."""
        return await self.read(lambda connection: connection.execute(query).all())

    async def execute(self, statement: Executable) -> None:
        """A write that is one statement."""
        await self.write(lambda connection: connection.execute(statement))

    async def shrink(self) -> None:
        """Give some of the space of deleted rows back to the disk. PostgreSQL sees to that itself."""
        if self._kind == "sqlite":
            script = "PRAGMA incremental_vacuum(20000)"
            await asyncio.wrap_future(self._writer.submit(self._outside_transaction, script))

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._engine.dispose()

    def _transact(self, opening: dict[str, str], work: Callable[[Connection], T]) -> T:
        with self._explaining(), self._engine.begin() as connection:
            connection.exec_driver_sql(opening[self._kind])
            return work(connection)

    def _outside_transaction(self, script: str) -> None:
        with self._explaining(), self._engine.connect() as connection:
            connection.connection.cursor().executescript(script)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (exc.DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            cause = getattr(error, "orig", error)
            if {
                getattr(cause, "sqlite_errorname", None),
                getattr(cause, "sqlstate", None),
            } & _DISK_FULL_CODES:
                raise StoreFull(
                    "The server's disk is full, so nothing was stored. Its owner must free some space."
                ) from error
            reason = str(cause).partition("\n")[0]
            raise StoreUnavailable(f"The server's database cannot be used: {reason}.") from error


def folders_of(connection: Connection) -> list[Path]:
    """Where on this machine the store is written."""
    return [folder for folder in connection.get_execution_options()["folders"] if folder.exists()]


def sqlite_file(url: str | None, data_dir: Path) -> Path | None:
    address = _address(url, data_dir)
    return Path(address.database or "").resolve() if address.drivername == "sqlite" else None


def sqlite_files(url: str | None, data_dir: Path) -> set[Path]:
    """With those that SQLite may put beside it."""
    file = sqlite_file(url, data_dir)
    return {Path(f"{file}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")} if file else set()


def _address(url: str | None, data_dir: Path) -> URL:
    if not url:
        return URL.create("sqlite", database=str(data_dir / FILE_NAME))
    try:
        address = sqlalchemy.make_url(url)
    except (exc.ArgumentError, ValueError):
        raise StoreError(_URL_HINT) from None  # and not the text itself, which may hold a password
    if address.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return address.set(drivername="postgresql+psycopg")
    if address.drivername != "sqlite" or address.database in (None, "", ":memory:"):
        raise StoreError(_URL_HINT)
    return address


def _sqlite(address: URL) -> sqlalchemy.Engine:
    path = Path(address.database or "")
    with naming_file_errors():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            os.close(os.open(path, os.O_CREAT, 0o600))
    # With no isolation level the driver begins no transaction of its own, so ours cover migrations too.
    options = {"isolation_level": None, "timeout": _WAIT_SECONDS}
    engine = sqlalchemy.create_engine(address, connect_args=options, hide_parameters=True)

    @sqlalchemy.event.listens_for(engine, "connect")
    def set_up(connection: Any, _: object) -> None:
        for setting in _SQLITE_SETUP:
            connection.execute(f"PRAGMA {setting}")

    return engine


def _postgresql(address: URL) -> sqlalchemy.Engine:
    try:
        return sqlalchemy.create_engine(
            address,
            pool_pre_ping=True,
            hide_parameters=True,
            connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
        )
    except ImportError as error:
        raise StoreError(
            "PostgreSQL needs the postgresql extra. In a checkout, run: pip install '.[postgresql]'"
        ) from error
