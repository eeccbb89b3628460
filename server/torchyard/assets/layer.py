"""The layer: the part of the installed PyTorch's Python that clients run. A subprocess writes it."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from torchyard.assets import PACKAGE, AssetError, fingerprint, read_tree
from torchyard.assets.cache import cached
from torchyard.runs.environment import engine_environment


def local_layer() -> Path:
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        raise AssetError("PyTorch is not installed. Install it with `pip install torch`.")
    version = {"torch": Path(spec.origin).with_name("version.py").read_bytes()}
    key = fingerprint(version, read_tree(PACKAGE / "engine"), read_tree(PACKAGE / "wire"))
    return cached(f"layer-{key}", _write)


def _write(destination: Path) -> None:
    finished = subprocess.run(
        [sys.executable, "-P", "-m", "torchyard.engine.layer", destination],
        env=engine_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if finished.returncode != 0:
        raise AssetError(f"PyTorch's Python layer could not be prepared:\n{finished.stderr.strip()}")
