"""Has a standard data set downloaded to where the engine can read it, and shows the progress.

The bytes never come here. A server does the work when asked with the run's ticket; `torchyard run` with an
engine of its own does it in this process.
"""

import sys
from collections.abc import Callable
from typing import Any

from torchyard_client.transport.session import session

_STEPS = 10


def download(name: str, title: str) -> None:
    """Return once the engine has the data set, or raise RuntimeError with the reason."""
    if (poll := session.services.poll_download) is None:
        raise RuntimeError(f"{title} is not on this engine, and there is no server to download it.")
    shown = None
    while (progress := _ask(poll, name))["state"] == "downloading":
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


def _ask(poll: Callable[[str], dict[str, Any]], name: str) -> dict[str, Any]:
    try:
        return poll(name)
    except ConnectionError:  # as when a laptop sleeps through the download
        session.await_connection()
        return poll(name)
