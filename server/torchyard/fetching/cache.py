"""The folder of downloads, which several processes may share.

    files/SHA256     a finished body, never changed
    answers/KEY      what an origin said of an address
    drafts/KEY       as much of a body as has arrived

A file's time is that of its last use, and the oldest go first. Whoever uses a body or a draft holds a lock on it,
and what is locked stays. Any of it may be deleted while no server runs.
"""

import contextlib
import dataclasses
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Self, cast

from torchyard.accounts.settings import StoreSettings
from torchyard.fetching.answers import Answer
from torchyard.fetching.errors import NoRoom

MAX_FILES = 50_000
_SPARE_DISK_BYTES = 512 * 2**20
_TURN_SECONDS = 0.05
_PARTS = ("files", "answers", "drafts")
_ANSWERS_BETWEEN_TRIMS = 100
_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n# Torchyard's downloads. Backups can leave this folder out.\n"


def cache_folder(data_dir: Path) -> Path:
    return data_dir / "cache" / "downloads-v1"


class HeldFile:
    """A finished download, which stays in the cache until this is closed. A context manager."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self.sha256, self.file = path, path.name, file
        self.size = os.fstat(file.fileno()).st_size

    def read(self, start: int, count: int) -> bytes:
        return os.pread(self.file.fileno(), count, start)

    def close(self) -> None:
        self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Cache:
    def __init__(self, folder: Path, quota: int, store: StoreSettings | None) -> None:
        """With a `store` on the same disk, it leaves free that one's reserve, and as much again for its bulk."""
        self.folder, self.quota, self._store = folder, quota, store
        self._promised: dict[str, int] = {}
        """By path, the size that each draft under way may reach."""
        self._lock = threading.Lock()
        self._answers_kept = 0

    def answer(self, kind: str, url: str) -> Answer | None:
        """`kind` is a method, or "draft" for the response that a draft came from."""
        path = self.folder / "answers" / _key(kind, url)
        try:
            os.utime(path)
            answer = Answer(**json.loads(path.read_bytes()))
            if answer.sha256:
                os.utime(self.folder / "files" / answer.sha256)
        except (OSError, ValueError, TypeError):
            return None
        return answer

    def keep_answer(self, kind: str, url: str, answer: Answer) -> None:
        folder = self._part("answers")
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as scratch:
            json.dump(dataclasses.asdict(answer), scratch)
        os.replace(scratch.name, folder / _key(kind, url))
        self._answers_kept += 1
        if self._answers_kept % _ANSWERS_BETWEEN_TRIMS == 0:
            with self._lock:
                self._trim()

    def hold(self, sha256: str) -> HeldFile | None:
        path = self.folder / "files" / sha256
        try:
            file = _locked(path, "rb", fcntl.LOCK_SH)
        except FileNotFoundError:
            return None
        os.utime(file.fileno())
        return HeldFile(path, file)

    @contextlib.contextmanager
    def draft(self, url: str) -> Iterator[BinaryIO]:
        """The address's draft, to append to. This waits while another process has it."""
        path = self._part("drafts") / _key("draft", url)
        while True:
            try:
                file = _locked(path, "a+b", fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(_TURN_SECONDS)  # and not in `flock`: a finished draft stays locked, as a held file
                continue
            if os.fstat(file.fileno()).st_nlink <= 1:
                break
            with file:
                path.unlink()  # a process died in `finish`, and this is its finished body
        with file:
            try:
                yield file
            finally:
                with self._lock:
                    self._promised.pop(file.name, None)
                if _is_at(file, path) and not file.seek(0, os.SEEK_END):
                    path.unlink()

    def make_room(self, draft: BinaryIO, size: int) -> None:
        """So that the draft can grow to this size."""
        with self._lock:
            self._promised[draft.name] = size
            if lack := self._trim():
                del self._promised[draft.name]
                raise NoRoom(lack)

    def finish(self, draft: BinaryIO, url: str, answer: Answer) -> HeldFile:
        """Keeps the draft as this answer's body. Whoever has the address's draft next finds both."""
        sha256 = cast(str, answer.sha256)
        draft.flush()
        os.fsync(draft.fileno())
        self.keep_answer("GET", url, answer)  # it counts once its body is there
        path = self._part("files") / sha256
        with self._lock:
            self._promised.pop(draft.name, None)
            fcntl.flock(draft, fcntl.LOCK_SH)
            while (held := self.hold(sha256)) is None:
                # Unlike a rename, a link never replaces a file that someone holds.
                with contextlib.suppress(FileExistsError):
                    os.link(draft.name, path)
            os.unlink(draft.name)
        return held

    def used(self) -> int:
        return sum(status.st_size for _, status in self._contents())

    def _part(self, name: str) -> Path:
        folder = self.folder / name
        if not folder.is_dir():
            self.folder.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
            (self.folder.parent / "CACHEDIR.TAG").write_text(_TAG)
        return folder

    def _contents(self) -> Iterator[tuple[str, os.stat_result]]:
        for part in _PARTS:
            with contextlib.suppress(FileNotFoundError), os.scandir(self.folder / part) as entries:
                for entry in entries:
                    with contextlib.suppress(FileNotFoundError):
                        yield entry.path, entry.stat()

    def _trim(self) -> str | None:
        """Drops the least recently used until all fits. If it cannot fit, drops nothing, and says why."""
        contents = sorted(self._contents(), key=lambda each: each[1].st_mtime_ns)
        sizes = {path: status.st_size for path, status in contents}
        to_come = sum(max(size - sizes.get(path, 0), 0) for path, size in self._promised.items())
        over_quota = sum(sizes.values()) + to_come - self.quota
        disk = shutil.disk_usage(self.folder)
        spare = 2 * self._store.reserve_of(disk.total) if self._store else _SPARE_DISK_BYTES
        over_disk = to_come + spare - disk.free
        excess, surplus, unused = max(over_quota, over_disk), len(sizes) - MAX_FILES, list[str]()
        for path, size in sizes.items():
            if excess <= 0 and len(unused) >= surplus:
                break
            with _if_unused(path) as is_unused:
                if is_unused:
                    unused.append(path)
                    excess -= size
        if excess > 0:
            if over_disk > over_quota:
                return "The server's disk has no room for this download."
            return (
                f"The server's cache of {self.quota / 2**20:,.0f} MiB (TORCHYARD_DOWNLOAD_CACHE_MIB) has no room "
                "for this download beside the files that are in use."
            )
        for path in unused:
            with _if_unused(path) as is_unused:
                if is_unused:
                    os.unlink(path)
        return None


def _key(kind: str, url: str) -> str:
    return hashlib.sha256(f"{kind} {url}".encode()).hexdigest()


def _locked(path: Path | str, mode: str, how: int) -> BinaryIO:
    """Opens the file that is at the path once the lock is held, since its last holder may have removed it."""
    while True:
        with contextlib.ExitStack() as stack:
            file: BinaryIO = stack.enter_context(open(path, mode))  # type: ignore[assignment]
            fcntl.flock(file, how)
            if _is_at(file, path):
                stack.pop_all()
                return file


def _is_at(file: BinaryIO, path: Path | str) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except FileNotFoundError:
        return False


@contextlib.contextmanager
def _if_unused(path: str) -> Iterator[bool]:
    try:
        file = _locked(path, "rb", fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError):
        yield False
    else:
        with file:
            yield True
