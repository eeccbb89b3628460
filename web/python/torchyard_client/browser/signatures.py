"""Hands the answers that a run learns to the page, for later runs. Stop gives no warning, so it is done often."""

import time
import traceback
from collections.abc import Callable

from torchyard_client.core import plans, signature_cache

_SAVE_SECONDS = 0.25
_READERS = (signature_cache.__name__, plans.__name__)


class SignatureStore:
    def __init__(self, earlier: bytes | None, keep: Callable[[bytes], None]) -> None:
        self._keep = keep
        self._saved_at = time.monotonic()
        self._is_spoilt = False
        if earlier:
            signature_cache.load(earlier)

    def save(self) -> None:
        if not self._is_spoilt and (packed := signature_cache.export()) is not None:
            self._keep(packed)
        self._saved_at = time.monotonic()

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self.save()

    def drop_if_to_blame(self, error: BaseException) -> None:
        """An earlier script could have left anything. An unreadable answer must not fail every later run."""
        frames = traceback.walk_tb(error.__traceback__)
        if any(frame.f_globals.get("__name__") in _READERS for frame, _ in frames):
            self._is_spoilt = True
            self._keep(b"")
            error.add_note("What earlier runs remembered may be at fault, and is now dropped. Run again.")
