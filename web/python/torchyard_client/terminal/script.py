"""Runs a script in a terminal, under CPython: the client's half of `torchyard run`."""

import sys
from collections.abc import Sequence
from pathlib import Path

from torchyard.wire.connection import Connection
from torchyard_client.downloads.client import Source
from torchyard_client.installing.installer import Source as PackageSource
from torchyard_client.interpreter import importer
from torchyard_client.interpreter.after_import import AfterImport
from torchyard_client.patches.progress_bars import use_text_bars
from torchyard_client.runner.lifecycle import run_headless
from torchyard_client.runner.notebooks import NotebookError, is_notebook
from torchyard_client.shell.bounds import bounds
from torchyard_client.terminal import downloads, packages
from torchyard_client.terminal.notebook import Transcript
from torchyard_client.transport.server import Services
from torchyard_client.transport.session import session
from torchyard_client.transport.sleep import send_before_sleeping


def run(
    entry: Path,
    args: Sequence[str],
    torch_sources: Path,
    connection: Connection,
    *,
    frames: int | None = None,
    output: Path | None = None,
    services: Services | None = None,
    download_source: Source | None = None,
    package_source: PackageSource | None = None,
) -> int:
    """Run the script to its end, and return its exit status. A notebook's outputs are written to `output`."""
    importer.install(torch_sources)
    bounds.set_project(entry.absolute().parent)
    session.connect(connection, services or Services())
    if download_source is not None:
        downloads.install(download_source)
    if package_source is not None:
        packages.install(package_source)
    send_before_sleeping(session.flush)
    if is_notebook(entry):
        sys.meta_path.insert(0, AfterImport({"tqdm": use_text_bars}))
    if output is None:
        return run_headless(entry, session, args=args, frames=frames)
    try:
        transcript = Transcript(entry)
    except NotebookError as error:
        print(error, file=sys.stderr)
        return 1
    with transcript.saved_to(output):
        return run_headless(
            entry, session, args=args, frames=1 if frames is None else frames, keeps_outputs=True
        )
