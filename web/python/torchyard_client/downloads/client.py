"""Asks the server for what is at an address, and reads it.

found = downloads.look_up(url)   # waits until the server has it: found.status, found.sha256, found.size
downloads.open(found)            # only now do its bytes travel
"""

import io
import json
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from torchyard.wire.downloads import PIECE_BYTES
from torchyard_client.transport.connections import problem_detail
from torchyard_client.transport.server import Server
from torchyard_client.transport.session import session

_FIRST_PIECE_BYTES = 2**19


class DownloadError(OSError):
    """The server would not or could not fetch an address. `kind` is as in its problems."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


class Found(NamedTuple):
    url: str
    """Where the redirects ended."""
    redirect: int | None
    """The status of the first of them."""
    status: int
    headers: dict[str, str]
    sha256: str | None
    size: int | None
    text: str
    """The body of an answer that has no `sha256`, as Latin-1."""


class Source(Protocol):
    """A server, or the same cache in this process. See `torchyard.wire.downloads`."""

    def sites(self) -> list[str]: ...
    def ask(self, method: str, url: str, revalidate: bool) -> dict[str, Any]: ...
    def read(self, sha256: str, start: int, count: int) -> bytes | None: ...
    def keep(self, sha256: str) -> bool: ...


class ServerSource:
    def __init__(self, server: Server, ask_permit: Callable[[str], None]) -> None:
        """`ask_permit` has someone who holds the token answer for a host, now or later."""
        self._server, self._ask_permit = server, ask_permit

    def sites(self) -> list[str]:
        return list(json.loads(self._post("sites")))

    def ask(self, method: str, url: str, revalidate: bool) -> dict[str, Any]:
        body = json.dumps({"method": method, "url": url, "revalidate": revalidate}).encode()
        state: dict[str, Any] = json.loads(self._post("ask", body))
        if state["state"] == "asking":
            self._ask_permit(state["host"])
        return state

    def read(self, sha256: str, start: int, count: int) -> bytes:
        return self._post(f"files/{sha256}?start={start}&count={count}")

    def keep(self, sha256: str) -> bool:
        return bool(json.loads(self._post(f"keep/{sha256}")))

    def unpack(self, store: str, sha256: str, kind: str) -> dict[str, Any]:
        return dict(json.loads(self._post(f"unpack/{sha256}?store={store}&kind={kind}")))

    def _post(self, path: str, body: bytes = b"") -> bytes:
        try:
            try:
                status, content = self._server.post(f"downloads/{path}", body)
            except ConnectionError:  # as when a laptop sleeps through the download
                if threading.current_thread() is not threading.main_thread():
                    raise
                session.await_connection()
                status, content = self._server.post(f"downloads/{path}", body)
        except ConnectionError as error:
            raise DownloadError("no-server", str(error)) from None
        if status == 200:
            return content
        raise DownloadError("no-server", problem_detail(status, content))


class Downloads:
    def __init__(self) -> None:
        self._source: Source | None = None
        self._show: Callable[[str], None] = lambda text: None
        self._pause: Callable[[], None] = lambda: None

    def connect(self, source: Source, show: Callable[[str], None], pause: Callable[[], None]) -> None:
        """`show` gets lines of progress, and then an empty one. `pause` is called where Stop may raise."""
        self._source, self._show, self._pause = source, show, pause

    @property
    def source(self) -> Source:
        if self._source is None:
            raise DownloadError("no-server", "This run has no server to download through.")
        return self._source

    def look_up(
        self, url: str, method: str = "GET", *, revalidate: bool = False, timeout: float | None = None
    ) -> Found:
        """Any status is an answer. With `revalidate` the origin is asked even about a recent copy.

        As a socket's, `timeout` is for the site's silence, and not for the whole download.
        """
        began = time.monotonic()
        try:
            while (state := self.source.ask(method, url, revalidate))["state"] not in ("ready", "failed"):
                if timeout is not None and min(state.get("silence", 0), time.monotonic() - began) > timeout:
                    raise DownloadError("timeout", f"{urlsplit(url).hostname} timed out after {timeout:g} s.")
                self._show(_progress(url, state))
                self._pause()
        finally:
            self._show("")
        if state["state"] == "failed":
            raise DownloadError(state["kind"], f"Cannot download {url[:300]}. {state['detail']}")
        if state["stale"] and method == "GET":
            print(
                f"{urlsplit(url).hostname} is out of reach, so {_name(url)} is an earlier copy.",
                file=sys.stderr,
            )
        return Found(*(state[name] for name in Found._fields))

    def unpack(self, store: str, sha256: str, kind: str, name: str) -> tuple[str, int] | None:
        """Has the server unpack a "zip" or a "tar". Gives the result's hash and size, or None if it would not."""
        if not isinstance(source := self.source, ServerSource):
            return None
        try:
            while (state := source.unpack(store, sha256, kind))["state"] == "unpacking":
                self._show(f"Unpacking {name[-60:]} on the server: {_amount(state['done'], None)}")
                self._pause()
        finally:
            self._show("")
        return (state["sha256"], state["size"]) if state["state"] == "ready" else None

    def open(self, found: Found, start: int = 0, end: int | None = None) -> io.BufferedReader:
        """The body, or a part of it, read from the server as it is needed."""
        return stream_of(self.pieces(found, start, end))

    def pieces(self, found: Found, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        if found.sha256 is None or found.size is None:
            yield found.text.encode("latin-1")[start:end]
            return
        end, most = found.size if end is None else min(end, found.size), _FIRST_PIECE_BYTES
        while start < end:
            self._pause()
            piece = self.source.read(found.sha256, start, min(end - start, most))
            if not piece:
                raise DownloadError("not-cached", "The file is no longer in the cache. Download it again.")
            start, most = start + len(piece), PIECE_BYTES
            yield piece


downloads = Downloads()


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = pieces, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._pieces), b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


def stream_of(pieces: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Pieces(pieces))


def _progress(url: str, state: dict[str, Any]) -> str:
    if state["state"] == "asking":
        return f"Waiting for your answer about {state['host']}"
    return f"Downloading {_name(url)} to the server: {_amount(state['done'], state['total'])}"


def _name(url: str) -> str:
    parts = urlsplit(url)
    return unquote(parts.path.rpartition("/")[2])[-60:] or parts.netloc


def _amount(done: int, total: int | None) -> str:
    return f"{done / 1e6:.1f} of {total / 1e6:.1f} MB" if total else f"{done / 1e6:.1f} MB"
