"""Downloads in a terminal, where a script has a network of its own.

The cache is used only for a plain request for a public file on a listed site. Anything else, and anything that
the cache refuses, goes out as it would under `python`. No other address is even shown to the server.
"""

import re
import sys
import time
from typing import cast
from urllib.parse import urlsplit

from torchyard.wire.downloads import is_listed
from torchyard_client.downloads import responses, saving, transports
from torchyard_client.downloads.client import DownloadError, ServerSource, Source, downloads
from torchyard_client.downloads.responses import Request, Response
from torchyard_client.interpreter.after_import import AfterImport
from torchyard_client.terminal.disks import DistantDisk, OwnCache, SharedDisk

_IMMATERIAL_HEADERS = {
    "accept", "accept-encoding", "connection", "host", "user-agent", "x-amzn-trace-id", "x-hf-download-counter",
    "method",  # torchvision's data sets send this, and sites ignore it
}  # fmt: skip
_ANY_TYPE = ("*/*", "application/vnd.github.v3+json", "application/vnd.xet-fileinfo+json")
# Any other query may be a signature, which is as private as a token.
_PLAIN_QUERY = re.compile(r"((download|expand|page|per_page|raw|recursive)=\w{1,5}(&|$))*")
_FIRST_LINE_SECONDS, _LINE_SECONDS = 1.0, 5.0


def install(source: Source) -> None:
    """A source that is no server's is the cache beside an engine on this machine."""
    disk = saving.disk = (
        DistantDisk() if isinstance(source, ServerSource) else SharedDisk(cast(OwnCache, source))
    )
    downloads.connect(source, Progress().show, lambda: None)
    sys.meta_path.insert(0, AfterImport(transports.adjustments(_Router(disk).respond)))


class _Router:
    def __init__(self, disk: DistantDisk | SharedDisk) -> None:
        self._disk = disk
        self._sites: list[str] | None = None
        self._out_of_reach: set[str | None] = set()

    def respond(self, request: Request) -> Response | None:
        url = urlsplit(responses.asked_for(request.url))
        is_plain = (
            request.method in ("GET", "HEAD")
            and not request.has_body
            and request.headers.keys() <= _IMMATERIAL_HEADERS
            and request.headers.get("accept", "*/*") in _ANY_TYPE
            and _PLAIN_QUERY.fullmatch(url.query)
            and url.netloc == url.hostname
        )
        if not is_plain or url.hostname in self._out_of_reach:
            return None
        try:
            if self._sites is None:
                self._sites = downloads.source.sites()
            if not is_listed(url.netloc, url.path, self._sites):
                return None
            response = responses.respond(request, revalidate=True)
        except DownloadError as error:
            if error.kind in ("unreachable", "private-address", "timeout"):
                self._out_of_reach.add(url.hostname)
            return None
        if response.status < 400:
            self._disk.note(request.url, response.download)
        # A site may turn the server away and yet answer this machine.
        return response if response.status < 400 or response.status == 404 else None


class Progress:
    """A line now and then. A quick download prints nothing."""

    def __init__(self) -> None:
        self._due: float | None = None

    def show(self, text: str) -> None:
        if not text:
            self._due = None
        elif (due := self._due) is None:
            self._due = time.monotonic() + _FIRST_LINE_SECONDS
        elif time.monotonic() > due:
            self._due = time.monotonic() + _LINE_SECONDS
            print(text, file=sys.stderr, flush=True)
