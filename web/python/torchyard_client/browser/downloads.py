"""Downloads in the browser, where a script has no network.

Each address has a place in the project. A script that asks for an address gets the file in that place. If
there is none, it gets an error, and the page offers the user to fetch the file to there.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

_MAX_ADDRESS_CHARS = 2000
_MAX_NAME_CHARS = 100


def local_copy(project: Path, ask_for: Callable[[str, str], None], url: str) -> Path:
    """The project's file for an address. If there is none, `ask_for` gets the address and its place."""
    from urllib.error import URLError

    place = _place_of(url)
    if (project / place).is_file():
        return project / place
    if len(url) > _MAX_ADDRESS_CHARS:
        raise URLError("a script has no network. Add the file to the project, and open it from there")
    ask_for(url, place)
    raise URLError(f"a script has no network. Let the page fetch {url} (it is offering to), then run again")


def _place_of(url: str) -> str:
    """The folder keeps apart addresses that end alike."""
    import hashlib  # not at every start

    name = re.sub(r"[^\w.-]+", "_", unquote(urlsplit(url).path).rpartition("/")[2])[-_MAX_NAME_CHARS:]
    return f"downloads/{hashlib.sha256(url.encode()).hexdigest()[:8]}/{name.strip('.') or 'download'}"


def patch_urllib(copy_of: Callable[[str], Path], request: Any) -> None:
    open_otherwise = request.OpenerDirector.open

    def open_url(opener: Any, fullurl: Any, data: Any = None, *args: Any, **kwargs: Any) -> Any:
        wanted = request.Request(fullurl) if isinstance(fullurl, str) else fullurl
        if wanted.type not in ("http", "https"):
            return open_otherwise(opener, fullurl, data, *args, **kwargs)
        if data is not None or wanted.get_method() != "GET":
            raise request.URLError("a script has no network, and cannot send anything")
        path = copy_of(wanted.full_url)
        headers = request.email.message_from_string(f"Content-Length: {path.stat().st_size}\n")
        return request.addinfourl(path.open("rb"), headers, wanted.full_url, 200)

    request.OpenerDirector.open = open_url
