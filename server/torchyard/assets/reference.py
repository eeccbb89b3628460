"""The reference behind the editor's completion. A subprocess writes it, when a page first asks for it."""

import functools
import os
import subprocess
import sys
import threading
from pathlib import Path

from torchyard import assets
from torchyard.assets.build import File
from torchyard.assets.cache import cached
from torchyard.assets.torch_sources import local_layer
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
    path = os.pathsep.join([str(assets.CLIENT), str(PACKAGE.parent)])
    finished = subprocess.run(
        [sys.executable, "-P", "-m", "torchyard_client.terminal.reference", local_layer(), destination],
        env={**os.environ, "PYTHONPATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
        timeout=_WRITE_SECONDS,
    )
    if finished.returncode != 0:
        raise assets.AssetError(f"The editor's reference could not be written:\n{finished.stderr.strip()}")
