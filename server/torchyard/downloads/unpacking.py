"""Unpacks an archive into the cache, once for all who have it, so that its files need not pass through a browser."""

import contextlib
import hashlib
import logging
import subprocess
import sys
import threading
from pathlib import Path
from typing import BinaryIO

from torchyard.fetching.answers import Answer
from torchyard.fetching.cache import Cache
from torchyard.fetching.errors import NoRoom
from torchyard.pool.environment import engine_environment
from torchyard.wire.unpacked import FORMAT

logger = logging.getLogger(__name__)

AT_ONCE = 2
MAX_SECONDS = 900
MAX_GROWTH = 20
"""An archive may unpack to this many times its size, or to `_ANY_ARCHIVE_BYTES`."""
_ANY_ARCHIVE_BYTES = 2**28
_BLOCK_BYTES = 2**20
_ROOM_BYTES = 2**23


class Unpacking:
    """One archive's, on a thread."""

    def __init__(self, key: str, person: str) -> None:
        self.key, self.person = key, person
        self.done = 0
        self.ended = threading.Event()
        self.sha256: str | None = None
        """Of the result, once it has ended well."""


class Unpacker:
    def __init__(self, cache: Cache, most_bytes: int) -> None:
        self._cache, self._most_bytes = cache, most_bytes
        self._under_way: list[Unpacking] = []

    def start(self, archive: Path, sha256: str, kind: str, person: str) -> Unpacking | None:
        """None while too many are under way, or another of this person's."""
        unpacking = Unpacking(f"unpacked:{FORMAT}:{kind}:{sha256}", person)
        if answer := self._cache.answer("GET", unpacking.key):
            unpacking.sha256 = answer.sha256
            unpacking.ended.set()
            return unpacking
        self._under_way = [each for each in self._under_way if not each.ended.is_set()]
        if same := next((each for each in self._under_way if each.key == unpacking.key), None):
            return same
        if len(self._under_way) >= AT_ONCE or any(each.person == person for each in self._under_way):
            return None
        self._under_way.append(unpacking)
        threading.Thread(
            target=self._run, args=[unpacking, archive, kind], name="unpack", daemon=True
        ).start()
        return unpacking

    def _run(self, unpacking: Unpacking, archive: Path, kind: str) -> None:
        try:
            with self._cache.draft(unpacking.key) as draft:
                draft.truncate(0)
                try:
                    unpacking.sha256 = self._unpack(unpacking, archive, kind, draft)
                except BaseException:
                    draft.truncate(0)
                    raise
        except (OSError, NoRoom) as error:
            logger.info("An archive is left for its script to unpack. %s", error)
        finally:
            unpacking.ended.set()

    def _unpack(self, unpacking: Unpacking, archive: Path, kind: str, draft: BinaryIO) -> str | None:
        if answer := self._cache.answer("GET", unpacking.key):
            return answer.sha256  # another process had the draft first
        most = min(self._most_bytes, max(MAX_GROWTH * archive.stat().st_size, _ANY_ARCHIVE_BYTES))
        command = [sys.executable, "-P", "-m", "torchyard.downloads.unpacker", kind]
        digest, room = hashlib.sha256(), 0
        with contextlib.ExitStack() as stack:
            source, pipe, nowhere = (
                stack.enter_context(archive.open("rb")),
                subprocess.PIPE,
                subprocess.DEVNULL,
            )
            process = stack.enter_context(
                subprocess.Popen(command, stdin=source, stdout=pipe, stderr=nowhere, env=engine_environment())
            )
            stack.callback(process.kill)
            timer = threading.Timer(MAX_SECONDS, process.kill)
            timer.start()
            stack.callback(timer.cancel)
            assert process.stdout is not None
            while block := process.stdout.read(_BLOCK_BYTES):
                unpacking.done += len(block)
                if unpacking.done > most:
                    raise NoRoom(f"Unpacked, it has more than {most:,} bytes.")
                if unpacking.done > room:
                    self._cache.make_room(draft, room := unpacking.done + max(_ROOM_BYTES, room // 8))
                draft.write(block)
                digest.update(block)
            if process.wait():
                raise OSError("It could not be read within the limits.")
        answer = Answer(unpacking.key, None, 200, {}, digest.hexdigest(), unpacking.done)
        self._cache.finish(draft, unpacking.key, answer).close()
        return answer.sha256
