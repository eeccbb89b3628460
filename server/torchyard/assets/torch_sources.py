"""The part of the installed PyTorch's Python that clients run, and torchvision's. A subprocess writes it."""

import re
import subprocess
import sys
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torchyard.assets import AssetError
from torchyard.assets.cache import cached
from torchyard.pool.environment import engine_environment
from torchyard.sources import PACKAGE, UNPACKED_WHEELS, fingerprint, read_tree

_TESTED = ((2, 11), (2, 14))


def _version_file() -> Path:
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        raise AssetError("PyTorch is not installed. Install it with `pip install torch`.")
    return Path(spec.origin).with_name("version.py")


def warn_of_untested_pytorch() -> None:
    found = re.search(r"""__version__ = ['"]((\d+)\.(\d+)[^'"]*)""", _version_file().read_text())
    if found is None or not _TESTED[0] <= (int(found[2]), int(found[3])) <= _TESTED[1]:
        tested = " to ".join(f"{major}.{minor}" for major, minor in _TESTED)
        installed = found[1] if found else "of an unknown version"
        print(
            f"Warning: Torchyard is tested with PyTorch {tested}, and this is {installed}.", file=sys.stderr
        )


def local_torch_sources() -> Path:
    files = _version_file(), *UNPACKED_WHEELS.glob("*/version.py")
    versions = {file.parent.name: file.read_bytes() for file in files}
    versions |= {each.name: each.version.encode() for each in distributions(name="tokenizers")}
    key = fingerprint(versions, read_tree(PACKAGE / "engine"), read_tree(PACKAGE / "wire"))
    return cached(f"torch-sources-{key}", _write)


def _write(destination: Path) -> None:
    run_module(
        "PyTorch's Python sources", "torchyard.engine.torch_sources", destination, env=engine_environment()
    )


def run_module(what: str, *command: str | Path, **options: Any) -> None:
    """Has another Python write `what`."""
    finished = subprocess.run(
        [sys.executable, "-P", "-m", *command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        **options,
    )
    if finished.returncode != 0:
        raise AssetError(f"{what} could not be prepared:\n{finished.stderr.strip()}")
