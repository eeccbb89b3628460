"""Turns what the server found into the response that a library expects from the site itself."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from torchyard_client.downloads.client import Found, downloads
from torchyard_client.downloads.saving import Download

_REDIRECTS_KEPT = 1000
_OF_THE_BODY = ("content-length", "content-encoding", "content-type")


class Request(NamedTuple):
    method: str
    url: str
    headers: Mapping[str, str]
    """By their names in lower case. None of them leaves this process for the server."""
    has_body: bool
    timeout: float | None


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    pieces: Iterator[bytes]
    download: Download | None = None
    """What the pieces make up, if that can be saved without reading them."""


Responder = Callable[[Request], Response | None]
"""Gives None for a request that should take the library's own way, or raises `DownloadError`."""

_redirected_from: dict[str, str] = {}


def asked_for(url: str) -> str:
    """The address under which the server knows one that a redirect has led to."""
    return _redirected_from.get(url, url)


def respond(request: Request, *, revalidate: bool = False) -> Response:
    """The server follows redirects, since a CDN's signed address is never the same twice and could not be cached.

    The library is still given one, to the last address, so that it ends where it would natively.
    """
    first = asked_for(request.url)
    found = downloads.look_up(
        first, request.method, revalidate=revalidate and first == request.url, timeout=request.timeout
    )
    if first != request.url and found.url.partition("?")[0] != request.url.partition("?")[0]:
        _redirected_from.pop(request.url, None)  # it leads elsewhere by now
        return respond(request, revalidate=revalidate)
    if found.redirect is None or first != request.url or found.url == request.url:
        return _with_body(request, found)
    if len(_redirected_from) >= _REDIRECTS_KEPT:
        _redirected_from.pop(next(iter(_redirected_from)), None)
    _redirected_from[found.url] = first
    headers = {name: value for name, value in found.headers.items() if name not in _OF_THE_BODY}
    return Response(found.redirect, headers | {"location": found.url, "content-length": "0"}, iter(()))


def _with_body(request: Request, found: Found) -> Response:
    if request.method == "HEAD":
        return Response(found.status, found.headers, iter(()))
    size = len(found.text) if found.sha256 is None else found.size or 0
    wanted = re.fullmatch(r"bytes=(?=.*[0-9])([0-9]*)-([0-9]*)", request.headers.get("range", ""))
    version = request.headers.get("if-range")
    is_same = version is None or version in (found.headers.get("etag"), found.headers.get("last-modified"))
    if found.status != 200 or not wanted or not is_same:
        headers, download = (
            found.headers | {"content-length": str(size)},
            Download.of(asked_for(request.url), found),
        )
        return Response(found.status, headers, downloads.pieces(found), download)
    if wanted[1]:
        start, end = int(wanted[1]), min(int(wanted[2] or size) + 1, size)
    else:
        start, end = max(size - int(wanted[2]), 0), size
    if start >= end:
        return Response(416, {"content-range": f"bytes */{size}", "content-length": "0"}, iter(()))
    part = {"content-range": f"bytes {start}-{end - 1}/{size}", "content-length": str(end - start)}
    return Response(206, found.headers | part, downloads.pieces(found, start, end))
