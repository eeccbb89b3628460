"""The wheels that the page keeps from earlier runs (web/src/run/packages).

Any script may have sent the page those bytes. So a kept wheel is used only if it has the SHA-256 that the server
has named for this run.
"""

import hashlib
from collections.abc import Callable
from typing import Any


def has_hash(content: bytes, sha256: str) -> bool:
    return hashlib.sha256(content).hexdigest() == sha256


def bytes_of(js_array: Any) -> bytes:
    """Empty for a file that is not there."""
    return b"" if js_array is None else bytes(js_array.to_bytes())


class KeptWheels:
    def __init__(self, js_kept: Any) -> None:
        self._kept = js_kept

    def read(self, sha256: str, file: str, fetch: Callable[[], bytes]) -> bytes:
        """Raises OSError."""
        if has_hash(content := bytes_of(self._kept.wheel(sha256)), sha256):
            return content
        if not has_hash(content := fetch(), sha256):
            raise OSError(f"{file} arrived damaged: it does not have its SHA-256. Run again.")
        self._kept.offer(sha256, content)
        return content
