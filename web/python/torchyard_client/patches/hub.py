"""Lets `torch.hub` check the hash of a download that it saved without reading it."""

import hashlib
from types import SimpleNamespace
from typing import Any

from torchyard_client.downloads.saving import Saved


class _Sha256:
    """The server names each download by the hash that it computed as the bytes arrived."""

    def __init__(self) -> None:
        self._digest, self._known = hashlib.sha256(), ""

    def update(self, chunk: bytes) -> None:
        if isinstance(chunk, Saved):
            self._known = chunk.sha256
        else:
            self._digest.update(chunk)

    def hexdigest(self) -> str:
        return self._known or self._digest.hexdigest()


def patch(module: Any) -> None:
    module.hashlib = SimpleNamespace(sha256=_Sha256)
