"""The cache of compiled steps. Engines read it, and only the compiler's keeper writes it.

An entry is a folder named by its **key**, which is the hash of a request and of all else that the code depends on.
It appears whole, by a rename. Its `digests` name its files, so damage shows before anything is loaded.
"""

import contextlib
import functools
import hashlib
import json
import math
import os
import platform
import re
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torchyard.engine.system import host

LIBRARY, CALLS, CODE, MANIFEST = "step.so", "step.json", "step.cpp", "manifest.json"
"""PyTorch looks for `CALLS`, the operators that have no C function, beside the library."""
FILES = (LIBRARY, CALLS, CODE, MANIFEST)
KEY = re.compile("[0-9a-f]{64}")
MAX_REQUEST_BYTES = 8 * 2**20
STOPPED = "the compiler was stopped"

_DIGESTS = "digests.json"
_SMALLEST_ENTRY_BYTES = 2**17
"""What a refusal counts for, which bounds the number of entries."""


@dataclass(frozen=True)
class CompilerOptions:
    folder: str
    cache_bytes: int = 2**30
    seconds: float = 600.0
    memory_bytes: int = 4 * 2**30
    command: str = "clang++" if sys.platform == "darwin" else "g++"
    confined: bool = True
    cuda: bool = False
    libraries: Sequence[str] = ()
    """The folders that CUDA loads code from."""


@functools.cache
def platform_digest() -> bytes:
    """Of PyTorch, the processor, and our own code that traces a step."""
    facts = [platform.machine(), os.environ.get("ATEN_CPU_CAPABILITY"), host.processor()]
    digest = hashlib.sha256(repr(facts).encode())
    torch, engine = find_spec("torch"), Path(__file__).parents[1]
    assert torch is not None and torch.origin is not None
    sources = [path for part in ("compiler", "ops", "programs") for path in (engine / part).rglob("*.py")]
    for path in (Path(torch.origin).with_name("version.py"), *sorted(sources)):
        digest.update(path.read_bytes())
    return digest.digest()


def key_of(request: bytes) -> str:
    return hashlib.sha256(platform_digest() + request).hexdigest()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(entry: Path) -> dict[str, Any] | None:
    """None unless the entry is there and whole. One with a `reason` has no code, and may hold only `until` some time."""
    try:
        found = {name: _digest(entry / name) for name in FILES if (entry / name).exists()}
        if json.loads((entry / _DIGESTS).read_bytes()) != found | {"key": entry.name}:
            return None
        manifest: dict[str, Any] = json.loads((entry / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    return manifest if manifest.get("until", math.inf) > time.time() else None


def _last_use(entry: Path) -> float:
    """An engine can write nothing here, but the system notes that it has read, usually once a day."""
    try:
        status = (entry / _DIGESTS).stat()
    except OSError:
        return 0.0
    return max(status.st_atime, status.st_mtime)


def publish(built: Path, draft: Path, entry: Path) -> None:
    """Copy a build's files, which may be anything, by way of `draft`."""
    draft.mkdir()
    digests = {"key": entry.name}
    for name in FILES:
        if (built / name).is_file() and not (built / name).is_symlink():
            shutil.copyfile(built / name, draft / name)
            digests[name] = _digest(draft / name)
    (draft / _DIGESTS).write_text(json.dumps(digests))
    remove(entry)
    draft.rename(entry)


def remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        path.unlink()


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def trim(folder: Path, most: int) -> None:
    """Drop the entries that were used longest ago, but never the newest. A step that is loaded goes on running."""
    entries = [path for path in folder.iterdir() if KEY.fullmatch(path.name)]
    for index, entry in enumerate(sorted(entries, key=_last_use, reverse=True)):
        most -= max(size_of(entry), _SMALLEST_ENTRY_BYTES)
        if index and most < 0:
            remove(entry)
