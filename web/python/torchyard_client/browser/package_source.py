"""The server's side of installing, as a worker reaches it.

Its requests are synchronous, which works at any depth of the stack and without JSPI.
"""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from torchyard.wire.packages import Wheel
from torchyard_client.browser.kept import KeptWheels
from torchyard_client.downloads.client import Found, downloads
from torchyard_client.interpreter import javascript
from torchyard_client.transport.connections import problem_detail
from torchyard_client.transport.server import Server


def fetch(url: str) -> bytes:
    """Raises OSError."""
    return _body(*javascript.request("GET", url))


def _body(status: int, content: bytes) -> bytes:
    if status != 200:
        raise OSError(problem_detail(status, content))
    return content


class ServedWheels:
    """What a worker can have before it has a run."""

    def __init__(self, runtime_url: str, kept: KeptWheels) -> None:
        self.url, self._runtime_url, self._kept = f"{runtime_url}packages/", runtime_url, kept

    def ask(self, wanted: dict[str, Any]) -> dict[str, Any]:
        raise OSError("Only a run can ask for packages that are not bundled.")

    def read(self, wheel: Wheel) -> bytes:
        return self._kept.read(wheel["sha256"], wheel["file"], lambda: self._fetch(wheel))

    def _fetch(self, wheel: Wheel) -> bytes:
        if wheel["source"] == "runtime":
            return fetch(self._runtime_url + wheel["file"])
        return fetch(f"{self.url}{wheel['sha256']}/{quote(wheel['file'])}")


class PackageSource(ServedWheels):
    def __init__(
        self, runtime_url: str, kept: KeptWheels, server: Server, ask_permit: Callable[[str], None]
    ) -> None:
        super().__init__(runtime_url, kept)
        self._server, self._ask_permit = server, ask_permit

    def ask(self, wanted: dict[str, Any]) -> dict[str, Any]:
        state: dict[str, Any] = json.loads(
            _body(*self._server.post("packages/plan", json.dumps(wanted).encode()))
        )
        if state["state"] == "asking":
            self._ask_permit("the package index")
        return state

    def _fetch(self, wheel: Wheel) -> bytes:
        if wheel["source"] == "index":
            return b"".join(downloads.pieces(Found("", None, 200, {}, wheel["sha256"], wheel["size"], "")))
        return super()._fetch(wheel)
