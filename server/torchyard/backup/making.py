"""Makes a backup. The database is read in one transaction, which waits for no write and holds up none."""

import contextlib
import errno
import fcntl
import glob
import os
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from sqlalchemy import Connection, func, select
from tqdm import tqdm

from torchyard.accounts.settings import StoreSettings
from torchyard.backup import archive, rows
from torchyard.backup.folder import files_under
from torchyard.backup.lock import UNFINISHED
from torchyard.db import StoreError, files, tables
from torchyard.db.database import Database, sqlite_file, sqlite_files
from torchyard.db.folders import sync_folder
from torchyard.db.migrations import revision_of
from torchyard.settings import describe_size


def back_up(
    target: Path, data_dir: Path, database_url: str | None, log: Path | None, progress: tqdm
) -> list[str]:
    """Gives a sentence for each file that the store itself has lost. The rest is backed up all the same."""
    _check_target(target)
    if (data_dir / UNFINISHED).exists():
        raise StoreError(f"A restore into {data_dir} has not finished, so there is nothing whole to back up.")
    if (path := sqlite_file(database_url, data_dir)) and not path.is_file():
        raise _no_store(str(path))
    if not data_dir.is_dir():
        raise StoreError(f"There is no data folder {data_dir}. Give the server's --data-dir.")
    folder = files.FileFolder(data_dir)
    with (
        contextlib.closing(Database(database_url, data_dir, migrating=False)) as database,
        folder.held(),
        _draft(target) as (draft, file),
        zipfile.ZipFile(file, "w") as zipped,
    ):
        left_out = {draft, data_dir / files.FOLDER_NAME, data_dir / "lost+found"}
        left_out |= sqlite_files(database_url, data_dir) | sqlite_files(None, data_dir)
        writer = archive.Writer(zipped, progress.update)
        others = sum(_size(each) for _, each in _other_files(data_dir, left_out, log))

        def add_tables(connection: Connection) -> tuple[str, dict[str, int]]:
            if (revision := revision_of(connection)) is None:
                raise _no_store("that database")
            found = rows.tables_at(connection, revision)
            large, inside = _measure(connection, tables.files.name in [each.name for each in found])
            progress.total = inside + sum(large.values()) + others
            _check_space(target, data_dir, progress.total)
            for table in found:
                with contextlib.closing(rows.dump(connection, table)) as pieces:
                    writer.add(archive.TABLES + table.name, pieces)
            return revision, large

        revision, large = database.read_now(add_tables)
        progress.total = progress.n + sum(large.values()) + others
        faults = [_add_large(writer, folder.path(sha256), data_dir) for sha256 in large]
        for name, each in _other_files(data_dir, left_out, log):
            writer.add(archive.DATA + name, _pieces(each))
        writer.finish(revision)
        progress.total = progress.n
    return list(filter(None, faults))


def _measure(connection: Connection, has_files: bool) -> tuple[dict[str, int], int]:
    """The sizes of the large files, and about that of the rest."""
    sizes = select(tables.files.c.sha256, tables.files.c.size).distinct()
    inside = select(func.sum(tables.items.c.size)).where(tables.items.c.kind != "file")
    large = {row.sha256: row.size for row in connection.execute(sizes)} if has_files else {}
    return large, int(connection.scalar(inside) or 0)


def _add_large(writer: archive.Writer, path: Path, data_dir: Path) -> str | None:
    if not path.is_file():
        return f"{path} is missing."
    with path.open("rb") as file:
        entry = writer.add(archive.DATA + path.relative_to(data_dir).as_posix(), _pieces(file))
    return None if entry.sha256 == path.name else f"{path} is damaged."


def _other_files(data_dir: Path, left_out: set[Path], log: Path | None) -> Iterator[tuple[str, IO[bytes]]]:
    for path, file in files_under(data_dir, left_out):
        yield os.fsencode(path.relative_to(data_dir)).decode(errors="backslashreplace"), file
    if log is not None and not log.is_relative_to(data_dir):
        folder = time.strftime("log-%Y%m%dT%H%M%S")
        for path in filter(Path.is_file, [log, *log.parent.glob(f"{glob.escape(log.name)}.[0-9]*")]):
            with path.open("rb") as file:
                yield f"{folder}/{path.name}", file


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    """Only as much as it has now, since a log may grow for ever."""
    left = _size(file)
    while left and (piece := file.read(min(left, archive.PIECE_BYTES))):
        left -= len(piece)
        yield piece


def _no_store(where: str) -> StoreError:
    return StoreError(f"There is no store in {where}. Give the --data-dir and --database-url of the server.")


def _check_target(target: Path) -> None:
    if not target.parent.is_dir():
        raise StoreError(f"There is no folder {target.parent} to put the backup in.")
    if not target.exists():
        return
    if target.is_file():
        with target.open("rb") as file:
            if archive.is_backup(file) or not _size(file):
                return
    raise StoreError(f"{target} exists and is not an earlier backup, so it is left alone. Name another file.")


def _check_space(target: Path, data_dir: Path, needed: int) -> None:
    disk = shutil.disk_usage(target.parent)
    is_shared = target.parent.stat().st_dev == data_dir.stat().st_dev
    room = max(disk.free - (StoreSettings().reserve_of(disk.total) if is_shared else 0), 0)
    if needed > room:
        raise StoreError(
            f"The disk of {target} is too full: the backup needs about {describe_size(needed)}, and there is "
            f"room for {describe_size(room)}. Put it on another disk."
        )


@contextlib.contextmanager
def _draft(target: Path) -> Iterator[tuple[Path, IO[bytes]]]:
    """It has mode 600, and takes the target's name once it is whole and on disk."""
    for left in target.parent.glob(f"{glob.escape(target.name)}.*.partial"):  # by a backup that was killed
        with contextlib.suppress(OSError), left.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if archive.is_backup(file):
                left.unlink()
    descriptor, name = tempfile.mkstemp(".partial", f"{target.name}.", target.parent)
    try:
        with open(descriptor, "wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield Path(name), file
            file.flush()
            os.fsync(descriptor)
            os.replace(name, target)
        sync_folder(target.parent)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StoreError(
                f"The disk of {target} is full ({error.strerror}), so no backup was made. Put it on another disk."
            ) from None
        raise
    finally:
        Path(name).unlink(missing_ok=True)
