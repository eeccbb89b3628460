"""One address's way from its origin into the cache. It blocks, so it has a thread of its own."""

import dataclasses
import hashlib
import os
import re
import threading
import time
from collections.abc import Collection
from typing import BinaryIO

import httpx

from torchyard.fetching import hub
from torchyard.fetching.answers import Answer
from torchyard.fetching.cache import Cache, HeldFile
from torchyard.fetching.errors import FetchError, TooLarge, Unreachable
from torchyard.fetching.origins import Origins, Reply
from torchyard.fetching.settings import FetchSettings
from torchyard.fetching.sites import host_of

_TEXT_BYTES = 2**14
_FRUITLESS_TRIES = 3
_RETRY_SECONDS = 0.5
_LEAST_GROWTH, _MOST_GROWTH = 2**16, 2**26
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class Transfer:
    """Once `ended` is set, it has an `answer` or an `error`. It holds its file for as long as it is referred to."""

    def __init__(
        self,
        method: str,
        url: httpx.URL,
        sites: Collection[str],
        origins: Origins,
        cache: Cache,
        settings: FetchSettings,
        since: float,
    ) -> None:
        """`since` is when the answer that the asker found in the cache was checked, or zero. A later one will do."""
        self.method, self.url = method, url
        self.done = 0
        self.total: int | None = None
        self.received = 0
        """All the bytes that came, also those that had to come again."""
        self.ended = threading.Event()
        self.answer: Answer | None = None
        self.error: FetchError | None = None
        self._sites, self._origins, self._cache, self._settings = sites, origins, cache, settings
        self._key = str(url)
        self._since = since
        self._deadline = time.monotonic() + settings.download_seconds
        self._held: HeldFile | None = None
        self._waiting_since: float | None = None

    @property
    def silence(self) -> float:
        """For how many seconds it has been waiting for the origin's next bytes."""
        return 0 if (since := self._waiting_since) is None else time.monotonic() - since

    def release(self) -> None:
        if self._held is not None:
            self._held.close()
            self._held = None

    __del__ = release

    def fetch(self) -> Answer:
        return self._kept(self._head()) if self.method == "HEAD" else self._get()

    def _kept(self, answer: Answer) -> Answer:
        if not answer.is_outage:
            self._cache.keep_answer(self.method, self._key, answer)
        return answer

    def _head(self) -> Answer:
        self._waiting_since = time.monotonic()
        with self._origins.open("HEAD", self.url, self._sites) as reply:
            answer = self._answer_to(reply)
            reply.response.read()  # nothing, but it frees the connection for the next request
        # A client that is told of one version must not then be given another.
        if answer.status == 200 and (body := self._cache.answer("GET", self._key)):
            if body.sha256 and body.is_version_of(answer):
                self._cache.keep_answer("GET", self._key, _renewed(body, answer))
            else:
                self._cache.keep_answer("GET", self._key, dataclasses.replace(body, checked=0))
        return answer

    def _get(self) -> Answer:
        """The answer is kept before the draft is let go, so that a process which waits for the draft finds it."""
        with self._cache.draft(self._key) as draft:
            known = self._cache.answer("GET", self._key)
            self._held = self._cache.hold(known.sha256) if known and known.sha256 else None
            if known and self._held and known.checked > self._since:
                return known  # another transfer has just fetched it
            furthest, tries = 0, 0
            while True:
                try:
                    return self._try(draft, known if self._held else None)
                except Unreachable:
                    furthest, tries = max(furthest, self.done), 1 if self.done > furthest else tries + 1
                    if not self.received or tries > _FRUITLESS_TRIES:
                        raise
                    time.sleep(_RETRY_SECONDS * (tries - 1))
                except TooLarge:
                    draft.truncate(0)
                    raise

    def _try(self, draft: BinaryIO, known: Answer | None) -> Answer:
        have = draft.seek(0, os.SEEK_END)
        begun = self._cache.answer("draft", self._key) if have else None

        def conditions(url: httpx.URL) -> dict[str, str]:
            if begun and (validator := begun.validator(url)) and not validator[1].startswith("W/"):
                return {"Range": f"bytes={have}-", "If-Range": validator[1]}
            if known and (validator := known.validator(url)):
                return {_CONDITIONS[validator[0]]: validator[1]}
            return {}

        self._waiting_since = time.monotonic()
        with self._origins.open("GET", self.url, self._sites, conditions) as reply:
            answer, status = self._answer_to(reply), reply.response.status_code
            if status == 304 and known:
                reply.response.read()
                return self._kept(_renewed(known, answer))
            if status == 200:
                self.release()  # the version before may make way for this one
                draft.truncate(0)
                self._cache.keep_answer("draft", self._key, answer)
                return self._receive(reply, draft, answer, answer.size)
            if status not in (206, 416) or not begun:
                return self._kept(dataclasses.replace(answer, text=_text_of(reply)))
            rest = re.fullmatch(rf"bytes {have}-\d+/(\d+)", reply.response.headers.get("content-range", ""))
            if status == 206 and rest and begun.is_version_of(answer):
                return self._receive(reply, draft, _renewed(begun, answer), int(rest[1]))
        draft.truncate(0)  # the origin cannot go on from there
        return self._try(draft, known)

    def _receive(self, reply: Reply, draft: BinaryIO, answer: Answer, total: int | None) -> Answer:
        self._waiting_since = None
        draft.seek(0)
        digest = hashlib.file_digest(draft, "sha256")  # type: ignore[call-overload]
        self.done, self.total = draft.tell(), total
        room, measured = self._room_for(draft, total or self.done), self.done
        self._waiting_since = time.monotonic()
        for block in reply.response.iter_raw():
            self._waiting_since = None
            if time.monotonic() > self._deadline:
                limit = f"{self._settings.download_seconds:g} seconds (TORCHYARD_DOWNLOAD_SECONDS)"
                raise FetchError(
                    f"The download took more than {limit}. Try again, and it goes on from there."
                )
            if (size := self.done + len(block)) > room:
                room = self._room_for(draft, size, min(max(size // 4, _LEAST_GROWTH), _MOST_GROWTH))
            elif size > measured + _MOST_GROWTH:  # others fill the disk too
                room, measured = self._room_for(draft, room), size
            draft.write(block)
            draft.flush()
            digest.update(block)
            self.done, self.received = size, self.received + len(block)
            self._waiting_since = time.monotonic()
        self._waiting_since = None
        if total is not None and self.done < total:
            raise Unreachable(f"{host_of(reply.url)} sent only {self.done:,} of {total:,} bytes.")
        sha256 = digest.hexdigest()
        if hub.promised_sha256(answer.headers) not in (None, sha256):
            draft.truncate(0)
            raise FetchError(
                "The file that arrived does not have the SHA-256 that its hub states. Try again."
            )
        headers = answer.headers | {"content-length": str(self.done)}
        may_be_cut = total is None and "transfer-encoding" not in reply.response.headers
        answer = dataclasses.replace(
            answer, headers=headers, sha256=sha256, size=self.done, checked=time.time(), may_be_cut=may_be_cut
        )
        self._held = self._cache.finish(draft, self._key, answer)
        return answer

    def _room_for(self, draft: BinaryIO, size: int, spare: int = 0) -> int:
        limit, variable = min(
            (self._settings.download_bytes, "TORCHYARD_DOWNLOAD_MIB"),
            (self._cache.quota, "TORCHYARD_DOWNLOAD_CACHE_MIB"),
        )
        if size > limit:
            raise TooLarge(f"The file is over this server's limit of {limit / 2**20:,.0f} MiB ({variable}).")
        room = min(size + spare, limit)
        self._cache.make_room(draft, room)
        return room

    def _answer_to(self, reply: Reply) -> Answer:
        status, headers = reply.response.status_code, dict(reply.headers)
        if reply.response.headers.get("x-ratelimit-remaining") == "0" and status == 403:
            status = 429  # as GitHub says it
        if explanation := hub.explanation(reply.url, status, headers):
            headers["x-error-message"] = explanation
        length = re.fullmatch("[0-9]{1,18}", headers.get("content-length", ""))
        return Answer(
            str(reply.url),
            reply.redirect,
            status,
            headers,
            size=int(length[0]) if length else None,
            checked=time.time(),
        )


def _renewed(old: Answer, new: Answer) -> Answer:
    """The same body, with what is said of it now."""
    said = {name: value for name, value in new.headers.items() if not name.startswith("content-")}
    headers = old.headers | said
    return dataclasses.replace(old, url=new.url, redirect=new.redirect, headers=headers, checked=new.checked)


def _text_of(reply: Reply) -> str:
    text = b""
    for block in reply.response.iter_raw():
        if len(text := text + block) >= _TEXT_BYTES:
            break
    return text[:_TEXT_BYTES].decode("latin-1")
