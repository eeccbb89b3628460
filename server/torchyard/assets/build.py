"""A build: everything that a client loads, read once at start and named by a hash of it all.

The name is in every runtime URL, so browsers may keep those files for ever, and a page from another build
is recognised. Holding the files in memory keeps that true even if the checkout changes under the server.
"""

import functools
import gzip
import hashlib
import io
import mimetypes
import threading
import zipfile
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from torchyard import assets
from torchyard.assets.bytecode import bytecode_for
from torchyard.assets.cache import cached
from torchyard.assets.examples import Example, load_examples
from torchyard.assets.torch_sources import local_torch_sources
from torchyard.sources import fingerprint, read_tree

PAGE_MISSING = "The page is not built. In a checkout, run scripts/start, which builds it."

_STANDARD_LIBRARY = "pyodide/python_stdlib.zip"
_MEDIA_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}


@dataclass(frozen=True)
class File:
    name: str
    content: bytes
    _compressing: threading.Lock = field(default_factory=threading.Lock, init=False, compare=False)

    @property
    def media_type(self) -> str:
        known = _MEDIA_TYPES.get(PurePosixPath(self.name).suffix) or mimetypes.guess_type(self.name)[0]
        return known or "application/octet-stream"

    @functools.cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @functools.cached_property
    def gzipped(self) -> bytes:
        """Slow the first time that a machine sees this content: keep it off the event loop."""
        name = fingerprint({"": self.content}) + ".gz"
        with self._compressing:  # a whole class may ask at once
            path = cached(name, lambda path: path.write_bytes(gzip.compress(self.content, 6, mtime=0)))
        return path.read_bytes()


@dataclass(frozen=True)
class Build:
    name: str
    client: str
    """A hash of our own client's sources alone, which `torchyard run --server` compares with its own."""
    index: str | None
    page_assets: dict[str, File]
    runtime: dict[str, File]
    examples: dict[str, Example]
    embed: str | None = None


def load_build() -> Build:
    client = assets.client_sources()
    sources = read_tree(local_torch_sources())
    # Few scripts need torchvision, so it is fetched when it is imported.
    vision = {name: sources.pop(name) for name in list(sources) if "torchvision" in name.partition("/")[0]}
    python = client | _client_dependencies() | {f"layer/{name}": content for name, content in sources.items()}
    runtime = read_tree(assets.RUNTIME) | {"python.zip": _zip(python), "torchvision.zip": _zip(vision)}
    if _STANDARD_LIBRARY in runtime:
        library = _unzip(runtime[_STANDARD_LIBRARY])
        runtime |= {_STANDARD_LIBRARY: _zip(library), "bytecode.zip": _zip(bytecode_for(library, python))}
    page = read_tree(assets.PAGE)
    name = fingerprint(runtime, page)
    complete = "index.html" in page and any(assets.BROWSER_WHEELS.glob("*.whl"))
    return Build(
        name=name,
        client=fingerprint(client),
        index=page["index.html"].decode().replace("%BUILD%", name) if complete else None,
        page_assets=_files(read_tree(assets.PAGE / "assets")),
        runtime=_files(runtime),
        examples=load_examples(assets.EXAMPLES),
        embed=page["embed.html"].decode().replace("%BUILD%", name) if "embed.html" in page else None,
    )


def _files(tree: dict[str, bytes]) -> dict[str, File]:
    return {name: File(name, content) for name, content in tree.items()}


def _client_dependencies() -> dict[str, bytes]:
    """What every run imports. The other bundled wheels are served as packages, when a script imports them."""
    files: dict[str, bytes] = {}
    for path in assets.BROWSER_WHEELS.glob("msgpack-*.whl"):
        files |= _unzip(path.read_bytes())
    return files


def _unzip(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {entry.filename: archive.read(entry) for entry in archive.infolist() if not entry.is_dir()}


def _zip(files: dict[str, bytes]) -> bytes:
    # Stored, not deflated: gzip over the whole archive is smaller, and the browser undoes that natively.
    # web/src/worker/archive.ts relies on this, and uses each entry where it lies.
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()
