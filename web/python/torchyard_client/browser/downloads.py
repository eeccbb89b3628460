"""Downloads in the browser, where a script has no network.

Each address has a place in the project. A script that asks for an address gets the file in that place. If
there is none, it gets an error, and the page offers the user to fetch the file to there.
"""

import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

Listener = Callable[[str, str], None]
"""Hears an address, and its place in the project."""

_URLLIB = "urllib.request"
_MAX_ADDRESS_CHARS = 2000
_MAX_NAME_CHARS = 100

_listener: Listener | None = None
_project = Path()


def install(listener: Listener) -> None:
    """Call this in the project's folder."""
    global _listener, _project
    _listener, _project = listener, Path.cwd()
    if _URLLIB in sys.modules:
        _patch_urllib(sys.modules[_URLLIB])
    else:
        sys.meta_path.insert(0, _UrllibFinder())


def is_installed() -> bool:
    return _listener is not None


def local_copy(url: str) -> Path:
    """The project's file for an address. Raises URLError if there is none yet."""
    from urllib.error import URLError

    place = _place_of(url)
    if (_project / place).is_file():
        return _project / place
    if _listener is None or len(url) > _MAX_ADDRESS_CHARS:
        raise URLError("a script has no network. Add the file to the project, and open it from there")
    _listener(url, place)
    raise URLError(f"a script has no network. Let the page fetch {url} (it is offering to), then run again")


def _place_of(url: str) -> str:
    """The folder keeps apart addresses that end alike."""
    import hashlib  # not at every start

    name = re.sub(r"[^\w.-]+", "_", unquote(urlsplit(url).path).rpartition("/")[2])[-_MAX_NAME_CHARS:]
    return f"downloads/{hashlib.sha256(url.encode()).hexdigest()[:8]}/{name.strip('.') or 'download'}"


def _patch_urllib(request: Any) -> None:
    open_otherwise = request.OpenerDirector.open

    def open_url(opener: Any, fullurl: Any, data: Any = None, *args: Any, **kwargs: Any) -> Any:
        wanted = request.Request(fullurl) if isinstance(fullurl, str) else fullurl
        if wanted.type not in ("http", "https"):
            return open_otherwise(opener, fullurl, data, *args, **kwargs)
        if data is not None or wanted.get_method() != "GET":
            raise request.URLError("a script has no network, and cannot send anything")
        path = local_copy(wanted.full_url)
        headers = request.email.message_from_string(f"Content-Length: {path.stat().st_size}\n")
        return request.addinfourl(path.open("rb"), headers, wanted.full_url, 200)

    request.OpenerDirector.open = open_url


class _UrllibFinder:
    """Waits for a script to import urllib.request, which is too slow to import for every run."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _URLLIB else None
        if spec is not None:
            spec.loader = _PatchingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _PatchingLoader:
    """Wraps the loader and leaves it unchanged, since one loader serves a whole zipped package."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _patch_urllib(module)
