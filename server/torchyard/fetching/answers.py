"""What an origin said about an address, and for how long that holds."""

import re
import time
from dataclasses import dataclass

import httpx

from torchyard.fetching import hub

_USUAL_SECONDS = 60
_LONGEST_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Answer:
    url: str
    """Where the redirects ended."""
    redirect: int | None
    """The status of the first of them."""
    status: int
    headers: dict[str, str]
    sha256: str | None = None
    """Of the body, for a GET with status 200."""
    size: int | None = None
    text: str = ""
    """The beginning of any other GET's body, as Latin-1."""
    checked: float = 0
    """When the origin last said so, or zero if it has since said otherwise."""
    may_be_cut: bool = False
    """Only the connection's end marked the body's, so a validator does not vouch for this copy."""

    @property
    def is_outage(self) -> bool:
        return self.status >= 500 or self.status in (408, 429)

    def is_immutable(self, asked: httpx.URL) -> bool:
        return self.status == 200 and self.checked > 0 and not self.may_be_cut and hub.is_immutable(asked)

    def is_fresh(self, asked: httpx.URL) -> bool:
        """Whether it may be given without asking the origin again."""
        control, age = self.headers.get("cache-control", ""), time.time() - self.checked
        if self.is_immutable(asked):
            return True
        if "no-cache" in control or "no-store" in control:
            return False
        # How long a file holds says nothing of how long a redirect, such as "latest", will lead to it.
        stated = re.search(r"\bmax-age=([0-9]{1,12})", control) if self.status == 200 else None
        longest = _USUAL_SECONDS if self.redirect else _LONGEST_SECONDS
        return 0 <= age < (min(int(stated[1]), longest) if stated else _USUAL_SECONDS)

    def validator(self, url: httpx.URL) -> tuple[str, str] | None:
        """The header that tells this version from others at `url`. A CDN signs each address anew, in its query."""
        if self.may_be_cut:
            return None
        etag, date = self.headers.get("etag"), self.headers.get("last-modified")
        if etag and etag.isascii() and str(url).partition("?")[0] == self.url.partition("?")[0]:
            return "etag", etag
        return ("last-modified", date) if date and date.isascii() and str(url) == self.url else None

    def is_version_of(self, other: "Answer") -> bool:
        """Whether both are known to describe the same bytes."""
        if promised := hub.promised_sha256(other.headers):
            return promised == hub.promised_sha256(self.headers)
        validator = self.validator(httpx.URL(other.url))
        return validator is not None and other.headers.get(validator[0]) == validator[1]
