"""Bytecode that lasts from run to run, for packages' modules and for the runtime's own.

A run never sends the page bytecode, since its script could have made it up. It names the modules that it had to
compile, and `compile_archive` compiles those again in a sandbox of their own (web/src/run/packages/compiler.ts).

An archive's bytecode is one file: a CRC-32, and then a marshalled dict of `.pyc` files by their sources' names. Each
`.pyc` has its source's hash, which Python checks. So a script that edits an installed file imports what it wrote.
"""

import io
import marshal
import os
import sys
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, source_from_cache, source_hash
from pathlib import Path
from typing import Any

from torchyard_client.browser.kept import bytes_of, has_hash
from torchyard_client.interpreter.importer import OURS

RUNTIME = "runtime"
"""The archive of the sources that every worker has. They are named by their paths."""

_FORMAT = 1
_CHECKSUM_BYTES = 4
_HASHED_AND_CHECKED = (0b11).to_bytes(4, "little")


def _is_of_runtime(path: str) -> bool:
    folders = (f"{OURS}/", os.path.join(sys.prefix, "lib", "python"))
    return path.startswith(folders) and "/site-packages/" not in path


def _checksum(archive: str, runtime_url: str, body: bytes | memoryview) -> bytes:
    """It also fails for another archive's bytecode, another Python's, or another build's runtime."""
    subject = _FORMAT, sys.version, MAGIC_NUMBER, runtime_url if archive == RUNTIME else archive
    return zlib.crc32(body, zlib.crc32(repr(subject).encode())).to_bytes(_CHECKSUM_BYTES)


def _opened(archive: str, runtime_url: str, content: bytes) -> dict[str, bytes]:
    body = memoryview(content)[_CHECKSUM_BYTES:]
    is_sound = content[:_CHECKSUM_BYTES] == _checksum(archive, runtime_url, body)
    return dict(marshal.loads(body)) if is_sound else {}


class KeptBytecode:
    """Answers when Python's loader looks in `__pycache__` for a module of an archive's."""

    def __init__(self, js_kept: Any, runtime_url: str) -> None:
        self._kept, self._runtime_url = js_kept, runtime_url
        self._members: dict[str, tuple[str, str]] = {}
        """By a source's path, its archive and its name there."""
        self._archives: dict[str, dict[str, bytes]] = {}
        read = SourceFileLoader.get_data

        def get_data(loader: SourceFileLoader, path: str) -> bytes:
            try:
                return read(loader, path)
            except FileNotFoundError:
                if (found := self._find(os.fspath(path))) is None:
                    raise
                return found

        SourceFileLoader.get_data = get_data  # type: ignore[method-assign,assignment]

    def add(self, archive: str, names: Mapping[str, str]) -> None:
        """`names` has the archive's sources, by the paths that they now have."""
        self._members |= {path: (archive, name) for path, name in names.items()}

    def _find(self, cached: str) -> bytes | None:
        if not cached.endswith(f".{sys.implementation.cache_tag}.pyc"):
            return None
        try:
            path = source_from_cache(cached)
            size = os.path.getsize(path)
        except (ValueError, OSError):
            return None
        if path not in self._members and not _is_of_runtime(path):
            return None
        archive, name = self._members.get(path, (RUNTIME, path))
        if archive not in self._archives:
            content = bytes_of(self._kept.bytecode(archive))
            self._archives[archive] = _opened(archive, self._runtime_url, content)
        if (found := self._archives[archive].get(name)) is None:
            self._kept.noteCompiled(archive, name, size)
        return found


def compile_archive(
    archive: str, runtime_url: str, names: Iterable[str], js_wheel: Any, js_earlier: Any
) -> bytes:
    """The archive's bytecode, with these modules added. A run chose the names, and nothing else here."""
    read: Callable[[str], bytes]
    if archive == RUNTIME:
        names, read = filter(_is_of_runtime, names), lambda name: Path(name).read_bytes()
    elif has_hash(wheel := bytes_of(js_wheel), archive):
        read = zipfile.ZipFile(io.BytesIO(wheel)).read
    else:
        raise ValueError("The wheel does not have its SHA-256.")
    modules = _opened(archive, runtime_url, bytes_of(js_earlier))
    warnings.simplefilter("ignore")
    for name in names:
        if name.endswith(".py") and name == os.path.normpath(name) and name not in modules:
            try:
                source = read(name)
                code = compile(source, name, "exec", dont_inherit=True)  # the loader gives it its path
            except (KeyError, OSError, SyntaxError, ValueError):
                continue  # a run that imports it meets the error itself
            modules[name] = MAGIC_NUMBER + _HASHED_AND_CHECKED + source_hash(source) + marshal.dumps(code)
    body = marshal.dumps(modules)
    return _checksum(archive, runtime_url, body) + body
