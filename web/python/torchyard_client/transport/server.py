"""What a run can ask for besides tensor operations, and its requests to the server, from a worker or a terminal."""

import json
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from torchyard_client.interpreter import javascript

_ANSWER_SECONDS = 150


class Server(NamedTuple):
    run_url: str
    ticket: str
    ask_permit: Callable[[str, str], None]
    """Has someone who holds the token answer to the server, now or later."""
    sleep_spins: bool = False

    def post(self, path: str, body: bytes = b"") -> tuple[int, bytes]:
        """The answer's status and body. Raises ConnectionError if there is no answer."""
        url, body = f"{self.run_url}/{path}", self.ticket.encode() + body
        if sys.platform == "emscripten":
            return javascript.request("POST", url, body, _ANSWER_SECONDS)
        return _post_directly(url, body)

    def poll_download(self, name: str) -> dict[str, Any]:
        _, answer = self.post(f"datasets/{name}")
        return {"state": "failed", **json.loads(answer)}  # a refusal has a `detail` and no state


class Services(NamedTuple):
    """Those that whoever started the run provides."""

    server: Server | None = None
    poll_download: Callable[[str], dict[str, Any]] | None = None
    """Starts a data set's download if need be, waits a moment, and gives `state`, `done`, `total` and `detail`."""


def _post_directly(url: str, body: bytes) -> tuple[int, bytes]:
    import http.client
    import urllib.error
    import urllib.request

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, body, timeout=_ANSWER_SECONDS) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read()
    except (OSError, http.client.HTTPException) as failure:
        raise ConnectionError(f"The server could not be reached: {failure}") from None
