"""Where the files that we serve lie. A wheel carries them as data, laid out as in a checkout."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parents[1]

PAGE = ROOT / "web/dist/page"
RUNTIME = ROOT / "web/dist/runtime"
BROWSER_WHEELS = ROOT / "web/wheels"
CLIENT = ROOT / "web/python"
EXAMPLES = ROOT / "playground_examples"


class AssetError(Exception):
    """Something that we serve could not be prepared. The message says what to do."""


def read_tree(folder: Path, prefix: str = "") -> dict[str, bytes]:
    """Every file beneath a folder by its relative path, less bytecode and hidden files."""
    files = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in relative.parts):
            files[prefix + relative.as_posix()] = path.read_bytes()
    return files


def client_sources() -> dict[str, bytes]:
    """Our own Python that a client runs, by its path on `sys.path`."""
    return {
        **read_tree(CLIENT),
        "torchyard/__init__.py": (PACKAGE / "__init__.py").read_bytes(),
        **read_tree(PACKAGE / "wire", "torchyard/wire/"),
    }


def fingerprint(*trees: Mapping[str, bytes], salt: Iterable[str] = ()) -> str:
    digest = hashlib.sha256("\0".join(salt).encode())
    for tree in trees:
        for name, content in sorted(tree.items()):
            digest.update(f"\0{name}\0{len(content)}\0".encode())
            digest.update(content)
    return digest.hexdigest()[:16]
