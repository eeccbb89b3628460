"""Restores a backup into an empty store, wholly or not at all.

The database is filled in one transaction, which ends after the files are on disk. Until then a marker lies in
the data folder: no server starts there, and the next restore clears away what this one left if it was killed.
"""

import contextlib
import json
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from sqlalchemy import Connection
from tqdm import tqdm

from torchyard.backup import archive, lock, rows
from torchyard.db import StoreError
from torchyard.db.database import Database, sqlite_files
from torchyard.db.folders import sync_folder
from torchyard.db.migrations import migrate, revision_of
from torchyard.settings import describe_size


def restore(source: Path, data_dir: Path, database_url: str | None, progress: tqdm) -> archive.Manifest:
    with source.open("rb") as file:
        reader = archive.Reader(source, file)
        entries, own = reader.manifest.entries, sqlite_files(database_url, data_dir)
        paths = {
            name: data_dir / name.removeprefix(archive.DATA)
            for name in entries
            if name.startswith(archive.DATA)
        }
        if taken := {data_dir / lock.UNFINISHED, source, *own}.intersection(paths.values()):
            raise StoreError(f"{source} holds a file that would replace {min(taken)}.")
        progress.total = sum(entry.size for entry in entries.values())

        def pieces(name: str) -> Iterator[bytes]:
            for piece in reader.pieces(name):
                yield piece
                progress.update(len(piece))

        def fill(connection: Connection) -> None:
            if revision_of(connection) is not None:
                raise StoreError(
                    "The database is not empty: it has Torchyard's tables. Restore into a new one."
                )
            migrate(connection, reader.manifest.revision)
            for table in rows.tables_at(connection, reader.manifest.revision):
                if (name := archive.TABLES + table.name) not in entries:
                    raise reader.damaged(f"it lacks {name}")
                for _ in reader.pieces(name):  # first, so that damage is not taken for the database's fault
                    pass
                with reader.naming_damage(name):
                    rows.load(connection, table, pieces(name))
            migrate(connection)
            for name, path in paths.items():
                _write(path, pieces(name))
            for folder in {
                data_dir / up for path in paths.values() for up in path.relative_to(data_dir).parents
            }:
                sync_folder(folder)

        with lock.restoring(data_dir):
            _clear_unfinished(data_dir)
            _check_folder(
                data_dir, source, progress.total if own else sum(entries[name].size for name in paths)
            )
            with (
                _marked(data_dir, [*paths.values(), *own]),
                contextlib.closing(Database(database_url, data_dir, migrating=False)) as database,
            ):
                database.write_now(fill)
    return reader.manifest


def _check_folder(data_dir: Path, source: Path, needed: int) -> None:
    for path in data_dir.iterdir():
        if path != source and path.name != "lost+found" and (not path.is_dir() or any(path.iterdir())):
            raise StoreError(f"{data_dir} is not empty: it has {path.name}. Restore into a new --data-dir.")
    if needed > (free := shutil.disk_usage(data_dir).free):
        raise StoreError(
            f"The disk of {data_dir} is too full: the backup holds {describe_size(needed)}, and there is room "
            f"for {describe_size(free)}."
        )


def _write(path: Path, pieces: Iterator[bytes]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def _marked(data_dir: Path, paths: Collection[Path]) -> Iterator[None]:
    names = {path.relative_to(data_dir).parts[0] for path in paths if path.is_relative_to(data_dir)}
    try:
        _write(data_dir / lock.UNFINISHED, iter([json.dumps(sorted(names)).encode()]))
        sync_folder(data_dir)
        yield
    except BaseException:
        _clear_unfinished(data_dir)
        raise
    (data_dir / lock.UNFINISHED).unlink()
    sync_folder(data_dir)


def _clear_unfinished(data_dir: Path) -> None:
    if not (marker := data_dir / lock.UNFINISHED).exists():
        return
    for path in [data_dir / name for name in json.loads(marker.read_bytes() or b"[]")]:
        if not path.is_dir():
            path.unlink(missing_ok=True)
            continue
        for inner in path.iterdir():  # the folder itself may be a link, or a disk of its own
            shutil.rmtree(inner) if inner.is_dir() else inner.unlink()
    marker.unlink()
