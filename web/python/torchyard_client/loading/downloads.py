"""Has a standard data set downloaded to where the engine can read it, and shows the progress.

The bytes never come here. A server does the work when asked with the run's ticket; `torchyard run` with an
engine of its own does it in this process.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from torchyard_client.transport import server

Poll = Callable[[str], dict[str, Any]]
"""Starts a download if need be, waits a moment, and gives `state`, `done`, `total` and `detail`."""

_STEPS = 10
_poll: Poll | None = None


def use(poll: Poll) -> None:
    global _poll
    _poll = poll


def use_server(run_url: str, ticket: str) -> None:
    use(partial(_ask_server, run_url, ticket))


def download(name: str, title: str) -> None:
    """Return once the engine has the data set, or raise RuntimeError with the reason."""
    if _poll is None:
        raise RuntimeError(f"{title} is not on this engine, and there is no server to download it.")
    shown = None
    while (progress := _poll(name))["state"] == "downloading":
        done, total = progress["done"], progress["total"]
        step = _STEPS * done // total if total else 0
        if step != shown:
            shown = step
            print(
                f"Downloading {title} to the server: {done / 1e6:.1f} of {total / 1e6:.1f} MB",
                file=sys.stderr,
            )
    if progress["state"] != "ready":
        raise RuntimeError(progress["detail"])
    print(f"{title} is ready, and stays on the server for later runs.", file=sys.stderr)


def _ask_server(run_url: str, ticket: str, name: str) -> dict[str, Any]:
    _, answer = server.post(f"{run_url}/datasets/{name}", ticket.encode())
    return {"state": "failed", **json.loads(answer)}  # a refusal has a `detail` and no state
