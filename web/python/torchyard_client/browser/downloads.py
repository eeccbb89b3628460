"""Downloads in the browser, where a script has no network but its server.

Each address also has a place in the project, and a file there comes first. If the server cannot have an address
fetched, the page offers the user to bring the file to that place.
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from torchyard_client.downloads import responses
from torchyard_client.downloads.client import DownloadError
from torchyard_client.downloads.responses import Request, Response

_MAX_ADDRESS_CHARS = 2000
_MAX_NAME_CHARS = 100
_BLOCK_BYTES = 2**20
# What people copy from GitHub is the page about a file.
_GITHUB_PAGE = r"^https?://github\.com(/[^/?]+/[^/?]+)/blob(/[^?]+)$"


def respond(project: Path, offer: Callable[[str, str], None], request: Request) -> Response:
    """`offer` gets an address that the server did not fetch, and its place."""
    if request.method not in ("GET", "HEAD") or request.has_body:
        raise DownloadError(
            "cannot-send",
            "A script in the page can only download, with GET or HEAD. It cannot send anything.",
        )
    place = _place_of(request.url)
    if (project / place).is_file():
        pieces = _pieces_of(project / place) if request.method == "GET" else iter(())
        return Response(200, {"content-length": str((project / place).stat().st_size)}, pieces)
    url = re.sub(_GITHUB_PAGE, r"https://raw.githubusercontent.com\1\2", request.url)
    try:
        return responses.respond(
            request._replace(url=url), revalidate="no-cache" in request.headers.get("cache-control", "")
        )
    except DownloadError as error:
        if error.kind != "not-permitted" and request.method == "GET" and len(url) <= _MAX_ADDRESS_CHARS:
            offer(request.url, place)
        raise


def _pieces_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(_BLOCK_BYTES), b"")


def _place_of(url: str) -> str:
    """The folder keeps apart addresses that end alike."""
    import hashlib  # not at every start

    name = re.sub(r"[^\w.-]+", "_", unquote(urlsplit(url).path).rpartition("/")[2])[-_MAX_NAME_CHARS:]
    return f"downloads/{hashlib.sha256(url.encode()).hexdigest()[:8]}/{name.strip('.') or 'download'}"
