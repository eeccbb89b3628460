"""Files in a library's cache on this machine that stand for the server's copies, for `torchyard run --server`.

On the disk each is a symbolic link to a place that does not exist. So every other program finds no file there,
also after a crash, and downloads its own. In this process, a call that fails on such a link gets a second try:
`stat` describes the download, `open` reads it from the server, and any other use first fetches the real file.
"""

import atexit
import builtins
import contextlib
import fcntl
import functools
import io
import os
import stat
import tempfile
from collections.abc import Callable
from typing import Any

from torchyard.wire.downloads import PIECE_BYTES
from torchyard_client.downloads.client import Found, downloads
from torchyard_client.downloads.saving import Download

_NOWHERE = "/left-on-a-torchyard-server/"
_BUFFER_BYTES = 2**16
_MOST_LINKS = 40


def _pieces(download: Download, start: int = 0, end: int | None = None) -> Any:
    return downloads.pieces(
        Found(download.url, None, 200, {}, download.sha256, download.size, ""), start, end
    )


def _fetch(download: Download, link: str) -> None:
    """Put the real file in the link's place."""
    with tempfile.TemporaryDirectory(dir=os.path.dirname(link)) as folder:
        with open(draft := os.path.join(folder, "draft"), "wb") as file:
            file.writelines(_pieces(download))
        os.replace(draft, link)


class Remote(io.RawIOBase):
    """A stand-in that is open for reading. Once the real file has taken its place, this reads that."""

    mode = "rb"

    def __init__(self, name: Any, link: str, download: Download) -> None:
        self.name, self._link, self._download = name, link, download
        self._position = 0
        self._real: io.FileIO | None = None

    @property
    def download(self) -> Download | None:
        if self._real is None and not os.path.islink(self._link):
            with contextlib.suppress(FileNotFoundError):
                self._real = io.FileIO(self._link)
        return None if self._real else self._download

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def fileno(self) -> int:
        if self.download:
            _fetch(self._download, self._link)
        self._real = self._real or io.FileIO(self._link)
        self._real.seek(self._position)
        return self._real.fileno()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        size = self._download.size if self.download else os.fstat(self.fileno()).st_size
        if (position := offset + (0, self._position, size)[whence]) < 0:
            raise OSError(22, "Invalid argument")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        start, count = self._position, min(len(buffer), PIECE_BYTES)
        if download := self.download:
            data = b"".join(_pieces(download, start, start + count))
        else:
            data = os.pread(self.fileno(), count, start)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(PIECE_BYTES), b""))

    def close(self) -> None:
        if self._real:
            self._real.close()
        super().close()


class StandIns:
    def __init__(self) -> None:
        self._downloads: dict[str, Download] = {}
        """By the target of their links."""
        self._locks: dict[str, int] = {}
        """By folder. Runs that share one each hold a lock on it, and the last to end clears it."""

    def add(self, download: Download, path: str, folder: str) -> bool:
        """In place of the empty file at `path`. All links to it will be within `folder`."""
        try:
            if folder not in self._locks:
                self._locks[folder] = os.open(folder, os.O_RDONLY)
                fcntl.flock(self._locks[folder], fcntl.LOCK_SH)
            os.symlink(_NOWHERE + download.sha256, f"{path}.link")
        except OSError:  # a file system without locks or links
            return False
        os.replace(f"{path}.link", path)
        if not self._downloads:
            self._install()
        self._downloads[_NOWHERE + download.sha256] = download
        return True

    def _find(self, path: Any) -> tuple[Download, str] | None:
        """With the last link on the way to it."""
        with contextlib.suppress(OSError, TypeError, ValueError):
            link = os.path.abspath(os.fsdecode(path))
            for _ in range(_MOST_LINKS):
                if (target := os.readlink(link)) in self._downloads:
                    return self._downloads[target], link
                link = os.path.join(os.path.dirname(link), target)
        return None

    def _install(self) -> None:
        atexit.register(self._clear)
        vars(builtins)["open"] = vars(io)["open"] = self._second_try(open, self._open)
        tries = {"stat": self._stat, "open": self._on_real_file, "utime": _ignore, "chmod": _ignore}
        for name, second in tries.items():
            own, vars(os)[name] = getattr(os, name), self._second_try(getattr(os, name), second)
            for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                if own in able:
                    able.add(getattr(os, name))
        for name in ("rename", "replace", "link"):
            vars(os)[name] = self._fetching_what_leaves(getattr(os, name))

    def _second_try(self, own: Callable[..., Any], second: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(own)
        def function(*args: Any, **options: Any) -> Any:
            try:
                return own(*args, **options)
            except FileNotFoundError as error:
                if (found := self._find(error.filename)) is None:
                    raise
            return second(own, *found, *args, **options)

        return function

    def _fetching_what_leaves(self, own: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(own)
        def function(src: Any, dst: Any, **options: Any) -> Any:
            found = self._find(src)
            if found and os.path.dirname(os.path.abspath(dst)) != os.path.dirname(os.path.abspath(src)):
                _fetch(*found)
            return own(src, dst, **options)

        return function

    def _stat(self, own: Any, download: Download, link: str, *_: Any, **__: Any) -> os.stat_result:
        status = os.lstat(link)
        more = {
            name: getattr(status, name) for name in dir(status) if name.endswith(("time", "_ns", "blksize"))
        }
        fields = (stat.S_IFREG | 0o644, *status[1:6], download.size, *status[7:])
        return os.stat_result(fields, more | {"st_blocks": 0, "st_rdev": 0})

    def _open(
        self, own: Any, download: Download, link: str, file: Any, mode: str = "r", *args: Any, **options: Any
    ) -> Any:
        if mode == "rb":
            return io.BufferedReader(Remote(file, link, download), _BUFFER_BYTES)
        return self._on_real_file(own, download, link, file, mode, *args, **options)

    def _on_real_file(self, own: Any, download: Download, link: str, *args: Any, **options: Any) -> Any:
        _fetch(download, link)
        return own(*args, **options)

    def _clear(self) -> None:
        for folder, lock in self._locks.items():
            with contextlib.suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                paths = [os.path.join(at, name) for at, _, names in os.walk(folder) for name in names]
                for link in [path for path in paths if os.path.realpath(path).startswith(_NOWHERE)]:
                    os.unlink(link)


def _ignore(*_: Any, **__: Any) -> None:
    pass
