"""The reference behind the editor's completion. A subprocess writes it, when a page first asks for it."""

import functools
import os
import threading
from pathlib import Path

from torchyard import assets
from torchyard.assets.build import File
from torchyard.assets.cache import cached
from torchyard.assets.torch_sources import local_torch_sources, run_module
from torchyard.sources import PACKAGE

_WRITE_SECONDS = 120
_one_at_a_time = threading.Lock()


def reference_file(build: str) -> File:
    """Slow the first time that a machine sees this build: keep it off the event loop."""
    with _one_at_a_time:
        return _reference_file(build)


@functools.cache
def _reference_file(build: str) -> File:
    return File("reference.json", cached(f"reference-{build}.json", _write).read_bytes())


def _write(destination: Path) -> None:
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(assets.CLIENT), str(PACKAGE.parent)])}
    command = "torchyard_client.terminal.reference", local_torch_sources(), destination
    run_module("The editor's reference", *command, env=environment, timeout=_WRITE_SECONDS)
