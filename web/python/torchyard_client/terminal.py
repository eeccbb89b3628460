"""Runs a script in a terminal, under CPython: the client's half of `torchyard run`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from torchyard.wire.connection import Connection, ConnectionLost
from torchyard_client import importer


def run(entry: Path, args: Sequence[str], *, frames: int | None, layer: Path, connection: Connection) -> int:
    """Run the script to its end, and return its exit status."""
    importer.install(layer)

    from torchyard_client.session import session

    from torchyard_client.runner import run_headless

    try:
        session.connect(connection)
    except ConnectionLost as lost:
        print(lost, file=sys.stderr)
        return 1
    return run_headless(entry, session, args=args, frames=frames)
