"""The script's files under `torchyard run`, seen from an engine on this machine or from a server's."""

import contextlib
import hashlib
import io
import os
import re
import shutil
import stat
import time
from pathlib import Path
from typing import IO, Any, Protocol

from torchyard.wire.stored import CACHE, DISK
from torchyard_client.downloads.client import DownloadError, downloads
from torchyard_client.downloads.saving import LEAST_BYTES, Download, Stored
from torchyard_client.terminal.stand_ins import Remote, StandIns

_HUB = "https://huggingface.co"
_HUB_ADDRESS = re.compile(rf"{_HUB}/(?:api/models/([^/]+/[^/?]+)|(.+?)/resolve/)")
_HUB_SNAPSHOT = re.compile(r".*/models--([^/]+)/snapshots/([0-9a-f]{40}/[\w./-]+)")
_HUB_WEIGHTS = re.compile(r".*(\.(safetensors|pth?|ckpt)|(pytorch|adapter)_model[^/]*\.bin)")
_HUB_DRAFT = re.compile(r"(?P<final>(?P<folder>.*/models--[^/]+)/blobs/[0-9a-f]{64})[.\w]*\.incomplete")
_TORCH_DRAFT = re.compile(r"(?P<final>(?P<folder>.*/hub/checkpoints)/[^/]+\.(pth?|bin|ckpt))\.\w+\.partial")
_CLOCK_SECONDS = 2
"""Two changes to a file within this time may leave it with one time stamp."""


class OwnCache(Protocol):
    def keep(self, sha256: str) -> bool: ...
    def path_of(self, sha256: str) -> Path: ...


def _status_of(raw: Any) -> os.stat_result | None:
    """Of an ordinary file that is large enough to be worth the engine's reading."""
    status = os.fstat(raw.fileno()) if type(raw) is io.FileIO else None
    return status if status and stat.S_ISREG(status.st_mode) and status.st_size >= LEAST_BYTES else None


def _path_of(raw: Any) -> str | None:
    """None if the file has been moved or replaced since it was opened."""
    with contextlib.suppress(OSError, TypeError):
        path = os.path.realpath(os.fsdecode(raw.name))
        if os.path.samestat(os.stat(path), os.fstat(raw.fileno())):
            return path
    return None


class SharedDisk:
    """The engine opens the script's files itself. A download is an ordinary file, which the system copies."""

    def __init__(self, cache: OwnCache) -> None:
        self._cache = cache

    def note(self, url: str, download: Download | None) -> None:
        pass

    def save(self, download: Download, file: IO[bytes]) -> bool:
        path = _path_of(file)
        if path is None or not os.path.isfile(path) or not self._cache.keep(download.sha256):
            return False
        shutil.copyfile(self._cache.path_of(download.sha256), path)
        file.seek(download.size)
        return True

    def locate(self, raw: Any) -> Stored | None:
        status = _status_of(raw)
        path = status and _path_of(raw)
        return Stored(DISK, path, 0, status.st_size) if status and path else None

    def picture_at(self, path: str) -> None:
        pass


class DistantDisk:
    """For `--server`. Weights that are bound for a library's cache stay on the server.

    Any other download is an ordinary file. The engine reads the server's copy of one while its hash is the same.
    """

    def __init__(self) -> None:
        self._stand_ins = StandIns()
        self._sizes: set[int] = set()
        self._public_models: set[str] = set()
        """Those that the server has been asked about. It hears of no other."""
        self._known: dict[tuple[int, ...], Stored | None] = {}

    def note(self, url: str, download: Download | None) -> None:
        """The server has answered for this address."""
        if download:
            self._sizes.add(download.size)
        if match := _HUB_ADDRESS.match(url):
            self._public_models.add(match[1] or match[2])

    def save(self, download: Download, file: IO[bytes]) -> bool:
        path = _path_of(file) or ""
        is_weights = _HUB_WEIGHTS.fullmatch(download.url.partition("?")[0])
        draft = (is_weights and _HUB_DRAFT.fullmatch(path)) or _TORCH_DRAFT.fullmatch(path)
        if not draft or os.path.exists(draft["final"]) or not downloads.source.keep(download.sha256):
            return False
        return self._stand_ins.add(download, path, draft["folder"])

    def locate(self, raw: Any) -> Stored | None:
        if type(raw) is Remote and raw.download:
            return Stored(CACHE, raw.download.sha256, 0, raw.download.size)
        if (status := _status_of(raw)) is None:
            return None
        version = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if version in self._known:
            return self._known[version]
        is_settled = time.time() - status.st_ctime > _CLOCK_SECONDS
        try:
            stored = self._copy_on_server(raw, status.st_size)
        except DownloadError:
            stored = None
        if is_settled or stored is None:
            self._known[version] = stored
        return stored

    def picture_at(self, path: str) -> None:
        pass

    def _copy_on_server(self, raw: io.FileIO, size: int) -> Stored | None:
        snapshot = _HUB_SNAPSHOT.fullmatch(str(raw.name))
        if snapshot and (model := snapshot[1].replace("--", "/")) in self._public_models:
            self._sizes.add(downloads.look_up(f"{_HUB}/{model}/resolve/{snapshot[2]}").size or 0)
        if size not in self._sizes:
            return None
        digest = hashlib.sha256()
        for start in range(0, size, LEAST_BYTES):
            digest.update(os.pread(raw.fileno(), LEAST_BYTES, start))
        sha256 = digest.hexdigest()
        return Stored(CACHE, sha256, 0, size) if downloads.source.keep(sha256) else None
