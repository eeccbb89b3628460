"""Requests to the server's federated experiments, made with the run's ticket."""

import contextlib
import json
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from torchyard_client.stage.screen import screen
from torchyard_client.transport.control import control
from torchyard_client.transport.server import Server
from torchyard_client.transport.session import session

_TRIES = 64
"""About 30 seconds of pauses. They are counted, since the clock jumps when a laptop sleeps."""
_FIRST_PAUSE_SECONDS = 0.03
_LONGEST_PAUSE_SECONDS = 0.5
_PROXY_FAILURES = (502, 503, 504)


class Refused(RuntimeError):
    """The server said no. `reason` is a name such as "late-update", and the message explains it."""

    __module__ = "torch.yard.federated"

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def polling() -> Iterator[None]:
    """For ever, with pauses that grow. In each, what has been drawn is shown, and Stop can come in."""
    seconds = _FIRST_PAUSE_SECONDS
    while True:
        yield
        session.flush()
        if not screen.has_frames:
            screen.settle()
        _pause(seconds)
        control.safe_point()
        seconds = min(1.5 * seconds, _LONGEST_PAUSE_SECONDS)


def obtain_permit(kind: str, subject: str) -> None:
    """Return once the run may "manage" the experiment of this name, or "join" the one with this id."""
    for turn, _ in enumerate(polling()):
        allowed = json.loads(_post("permit", b"", {"kind": kind, "subject": subject}, may_repeat=True))
        if allowed:
            return
        if allowed is not None:
            raise Refused("not-permitted", f"The script was not allowed to {kind} the experiment.")
        if turn == 0:
            _connected().ask_permit(kind, subject)


def send(method: str, path: str, body: bytes = b"", *, may_repeat: bool = True, **query: Any) -> bytes:
    """`path` is what follows /api/v1/experiments/. With `may_repeat`, a request that got no answer goes again."""
    return _post(f"{method}/{path}", body, query, may_repeat)


def ask(method: str, path: str, fields: dict[str, Any] | None = None, **options: Any) -> Any:
    """`send`, with JSON in both directions."""
    return json.loads(send(method, path, b"" if fields is None else json.dumps(fields).encode(), **options))


def _pause(seconds: float) -> None:
    end = time.monotonic() + seconds
    if (server := session.services.server) and server.sleep_spins:
        with contextlib.suppress(ConnectionError):
            server.post(f"experiments/pause?seconds={seconds}")
    time.sleep(max(0.0, end - time.monotonic()))


def _connected() -> Server:
    if session.services.server is None:
        raise Refused("no-server", "An experiment needs a server. Use `torchyard run --server LINK`.")
    return session.services.server


def _post(path: str, body: bytes, query: dict[str, Any], may_repeat: bool) -> bytes:
    server, route = _connected(), f"experiments/{path}?{urlencode(query, doseq=True)}"
    tries, failures = polling(), 0
    while True:
        next(tries)
        try:
            status, answer = server.post(route, body)
        except ConnectionError as error:
            failure: Exception = error
            is_passing = may_repeat
        else:
            if status < 300:
                return answer
            failure = refusal = _refusal(status, answer)
            is_passing = refusal.reason == "too-often" or (may_repeat and status in _PROXY_FAILURES)
        if not is_passing or (failures := failures + 1) >= _TRIES:
            raise failure
        session.await_connection()


def _refusal(status: int, answer: bytes) -> Refused:
    try:
        problem = json.loads(answer)
        return Refused(problem["type"].rpartition(":")[2], problem["detail"])
    except (ValueError, LookupError, TypeError):  # as from a proxy
        return Refused("failed", f"The server answered with status {status}.")
