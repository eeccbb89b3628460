"""Tells the script's use of JavaScript from our own, which is one kind of request."""

import contextlib
import importlib
import sys
from collections.abc import Iterator

_WAYS_IN = ("js", "pyodide_js")


def forget_imports() -> None:
    for name in _WAYS_IN:
        sys.modules.pop(name, None)


def is_imported() -> bool:
    return any(name in sys.modules for name in _WAYS_IN)


@contextlib.contextmanager
def unnoticed() -> Iterator[None]:
    """An import of JavaScript in here does not count as the script's."""
    was_imported = is_imported()
    try:
        yield
    finally:
        if not was_imported and sys.platform == "emscripten":
            forget_imports()


def request(method: str, url: str, body: bytes | None = None, seconds: int = 0) -> tuple[int, bytes]:
    """A synchronous request's status and body. `js` is looked up late, so that nothing of it is held before a run."""
    from pyodide.ffi import JsException, to_js

    with unnoticed():
        sent = importlib.import_module("js").XMLHttpRequest.new()
    try:
        sent.open(method, url, False)
        sent.responseType, sent.timeout = "arraybuffer", seconds * 1000
        sent.send(to_js(body))
    except JsException:
        raise ConnectionError("The server could not be reached.") from None
    return sent.status, sent.response.to_bytes()
