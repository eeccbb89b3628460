"""One script's downloads, in the terms of `wire/downloads.py`: what it waits for, and the files that it reads."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torchyard.accounts.people import Person
from torchyard.fetching.cache import HeldFile
from torchyard.fetching.fetcher import Asking, Fetcher
from torchyard.http.problems import Problem

WAIT_SECONDS = 0.25
POLL_SECONDS = 0.004
_MOST_WAITING = 64
_MOST_HELD = 8
MOST_KEPT = 64


def failure(problem: Problem) -> dict[str, Any]:
    return {"state": "failed", "kind": problem.kind, "detail": str(problem)}


class Reader:
    def __init__(self, fetcher: Fetcher, person: Person) -> None:
        self.person, self._fetcher = person, fetcher
        self._waiting: dict[tuple[str, str], Asking] = {}
        self._held: dict[str, HeldFile] = {}
        self._granted: set[str] = set()
        """What the script has asked for by its address. A hash alone opens nothing."""
        self._kept: dict[str, HeldFile] = {}
        self._lock = threading.Lock()

    def sites(self) -> list[str]:
        return list(self._fetcher.sites)

    def poll(
        self, method: str, url: str, revalidate: bool, may_fetch: Callable[[Asking], bool] = lambda _: True
    ) -> dict[str, Any]:
        """Never waits. Raises a `Problem`."""
        with self._lock:
            asking = self._waiting.pop((method, url), None)
            asking = asking or Asking(self._fetcher, method, url, self.person, revalidate=revalidate)
            if (answer := asking.poll(lambda: may_fetch(asking))) is None:
                self._waiting[method, url] = asking
                if len(self._waiting) > _MOST_WAITING:
                    del self._waiting[next(iter(self._waiting))]
                done, total = asking.progress
                return {"state": "fetching", "done": done, "total": total, "silence": asking.silence}
            if asking.file is not None:
                self._hold(asking.file)
            return {"state": "ready", "stale": asking.is_stale, **vars(answer)}

    def ask(self, method: str, url: str, revalidate: bool) -> dict[str, Any]:
        """For a script in this process: `poll`, with a short wait."""
        deadline = time.monotonic() + WAIT_SECONDS
        try:
            while (state := self.poll(method, url, revalidate))["state"] == "fetching":
                if time.monotonic() > deadline:
                    break
                time.sleep(POLL_SECONDS)
        except Problem as problem:
            return failure(problem)
        return state

    def read(self, sha256: str, start: int, count: int) -> bytes | None:
        """None if the cache lacks the file. It is held from its answer until its last byte has been read."""
        if sha256 not in self._granted or (file := self._fetcher.cache.hold(sha256)) is None:
            return None
        with file:
            piece = file.read(start, count)
        if start + count >= file.size:
            with self._lock:
                self._release(sha256)
        return piece

    def grant(self, sha256: str) -> None:
        """For a file that was made from one that the script may read, or fetched on its behalf."""
        self._granted.add(sha256)

    def keep(self, sha256: str) -> bool:
        """Hold a file until the script ends, since one of its own stands for it. Says whether that was done."""
        with self._lock:
            is_wanted = sha256 in self._granted and sha256 not in self._kept and len(self._kept) < MOST_KEPT
            if is_wanted and (file := self._fetcher.cache.hold(sha256)):
                self._kept[sha256] = file
                self._release(sha256)
            return sha256 in self._kept

    def path_of(self, sha256: str) -> Path:
        """Of a file that is kept."""
        if sha256 not in self._kept:
            raise Problem(403, "private", "A script can read only the downloads that it has asked for.")
        return self._kept[sha256].path

    def close(self) -> None:
        with self._lock:
            self._waiting.clear()
            while self._kept:
                self._kept.popitem()[1].close()
            for sha256 in list(self._held):
                self._release(sha256)

    def _hold(self, file: HeldFile) -> None:
        self._release(file.sha256)
        self._granted.add(file.sha256)
        self._held[file.sha256] = file
        if len(self._held) > _MOST_HELD:
            self._release(next(iter(self._held)))

    def _release(self, sha256: str) -> None:
        if file := self._held.pop(sha256, None):
            file.close()
