"""Downloads a file whose checksum is known, and does slow work once however many ask for it."""

import hashlib
import http.client
import os
import tempfile
import threading
import urllib.error
import urllib.request
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from torchyard.db import StoreError

SILENCE_SECONDS = 30.0
_BLOCK_BYTES = 2**18
_AT_ONCE = 4


class _Refused(Exception):
    pass


def download(
    urls: Sequence[str],
    destination: Path,
    *,
    sha256: Collection[str],
    max_bytes: int,
    on_progress: Callable[[int], object] = lambda done: None,
) -> None:
    """Take the first copy that has an accepted checksum. The file appears whole or not at all."""
    reasons = []
    for url in urls:
        try:
            destination.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".download-", dir=destination.parent) as scratch:
                draft = Path(scratch, "draft")
                with draft.open("wb") as file:
                    digest = _copy(url, file, max_bytes, on_progress)
                if digest not in sha256:
                    raise _Refused(f"its copy has the wrong checksum (SHA-256 {digest[:16]}...)")
                os.replace(draft, destination)
            return
        except (_Refused, OSError, ValueError, http.client.HTTPException) as error:
            reasons.append(f"{_place(url)}: {_reason(error)}")
    raise StoreError("; ".join(reasons))


def _copy(url: str, file: IO[bytes], max_bytes: int, on_progress: Callable[[int], object]) -> str:
    digest, done = hashlib.sha256(), 0
    # `Via` keeps `torchyard run` from taking this for its script's request.
    request = urllib.request.Request(url, headers={"User-Agent": "torchyard", "Via": "1.1 torchyard"})
    with urllib.request.urlopen(request, timeout=SILENCE_SECONDS) as response:
        announced = int(response.headers.get("Content-Length") or 0)
        while block := response.read(_BLOCK_BYTES):
            done += len(block)
            if max(done, announced) > max_bytes:
                raise _Refused(f"its copy is larger than {max_bytes:,} bytes")
            digest.update(block)
            file.write(block)
            on_progress(done)
    if done < announced:
        raise _Refused(f"the transfer broke off after {done:,} of {announced:,} bytes")
    return digest.hexdigest()


def _place(url: str) -> str:
    """Only the host, since scripts see this and the rest of a mirror's address may be a secret."""
    return urlsplit(url).netloc.rpartition("@")[2] or "a local folder"


def _reason(error: Exception) -> str:
    if isinstance(error, urllib.error.HTTPError):
        return f"HTTP {error.code} {error.reason}"
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    return str(getattr(cause, "strerror", None) or cause)


class Background:
    """Runs named pieces of work on a few threads, which never hold up the program's exit."""

    def __init__(self) -> None:
        self._running: dict[str, Future[None]] = {}
        self._lock = threading.Lock()
        self._seats = threading.Semaphore(_AT_ONCE)

    def start(self, name: str, work: Callable[[], None]) -> Future[None]:
        """Start the work, unless work of this name is under way."""
        with self._lock:
            if name not in self._running or self._running[name].done():
                future = self._running[name] = Future()
                future.set_running_or_notify_cancel()  # so that one who stops waiting cannot cancel it
                threading.Thread(target=self._run, args=(work, future), daemon=True).start()
            return self._running[name]

    def _run(self, work: Callable[[], None], future: Future[None]) -> None:
        with self._seats:
            try:
                work()
            except Exception as error:
                future.set_exception(error)
            else:
                future.set_result(None)
