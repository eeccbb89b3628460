"""The folder that a run's packages are unpacked into, and what is installed there or anywhere else."""

import importlib
import io
import os
import re
import shutil
import site
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from torchyard.wire.packages import Wheel

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_SHARED_LIBRARIES = "/usr/lib"
_EXTENSION = re.compile(r"\.so(\.\d+)*$")


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def name_in(requirement: str) -> str:
    return canonical(re.split(r"[^\w.-]", requirement)[0])


def distributions() -> dict[str, "Distribution"]:
    """Those that an import would find, by canonical name."""
    import importlib.metadata

    found: dict[str, Distribution] = {}
    for each in importlib.metadata.distributions():
        if (text := each.read_text("METADATA") or each.read_text("PKG-INFO")) and (
            name := re.search(r"^Name: *(\S+)", text, re.MULTILINE)
        ):
            found.setdefault(canonical(name[1]), each)
    return found


def members(
    archive: zipfile.ZipFile, folder: str, prefix: str, without_extensions: bool
) -> Iterator[tuple[zipfile.ZipInfo, str]]:
    """Each file to unpack, and the folder that its `filename` is now relative to."""
    for entry in archive.infolist():
        top, _, rest = entry.filename.partition("/")
        scheme, _, inner = rest.partition("/")
        if entry.is_dir() or (without_extensions and _EXTENSION.search(entry.filename)):
            continue
        if not top.endswith(".data"):
            yield entry, folder
        elif inner and scheme in ("purelib", "platlib", "data"):  # a wheel's files for other places
            entry.filename = inner
            yield entry, prefix if scheme == "data" else folder


def is_program(entry: zipfile.ZipInfo) -> bool:
    return bool(entry.external_attr >> 16 & 0o100)


def extract(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, folder: str) -> str:
    path = archive.extract(entry, folder)
    if is_program(entry):
        os.chmod(path, 0o755)
    return path


def unpack(wheel: Wheel, content: bytes, folder: str, prefix: str) -> list[str]:
    """Gives the paths that it wrote. A wheel's data files go under `prefix`."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        found = members(archive, folder, prefix, wheel["without_extensions"])
        return [extract(archive, entry, target) for entry, target in found]


class Site:
    def __init__(
        self,
        places: Callable[[], tuple[str, str]],
        unpack: Callable[[Wheel, bytes, str, str], list[str]] = unpack,
    ) -> None:
        """`places` gives a folder on `sys.path`, and its prefix. It is called only once something is installed."""
        self._places, self._unpack = places, unpack
        self.files: dict[str, list[str]] = {}
        """By package, of those that this run has installed."""

    def add(self, wheel: Wheel, content: bytes) -> bool:
        """Gives whether another version had been imported."""
        name, (folder, prefix) = wheel["name"], self._places()
        if not self.files:  # pip compiles what it installs, so natively nobody sees these
            warnings.filterwarnings("ignore", category=SyntaxWarning, module=re.escape(folder))
        self.remove(name)
        target = folder if wheel["install_dir"] == "site" else _SHARED_LIBRARIES
        self.files[name] = self._unpack(wheel, content, target, prefix)
        importlib.invalidate_caches()
        was_imported = self.is_imported(name)
        for path in self.files[name]:
            if path.endswith(".pth") and os.path.dirname(path) == folder:
                site.addpackage(folder, os.path.basename(path), None)
        return was_imported

    def remove(self, name: str) -> None:
        if name not in self.files:
            return
        own = set(self.files.pop(name)).difference(*self.files.values())
        for path in filter(os.path.isfile, own):
            os.unlink(path)
        # An empty folder would import as a namespace package.
        top = os.path.join(self._places()[0], "")
        for folder in sorted({os.path.dirname(path) for path in own}, reverse=True):
            shutil.rmtree(os.path.join(folder, "__pycache__"), ignore_errors=True)
            while folder.startswith(top) and os.path.isdir(folder) and not os.listdir(folder):
                os.rmdir(folder)
                folder = os.path.dirname(folder)
        importlib.invalidate_caches()

    def is_imported(self, name: str) -> bool:
        return any(getattr(sys.modules.get(each), "__file__", None) for each in self._modules(name))

    def _modules(self, name: str) -> Iterator[str]:
        top = os.path.join(self._places()[0], "")
        for path in self.files[name]:
            if found := re.fullmatch(r"(\w+)(/__init__)?\.pyc?", path.removeprefix(top)):
                yield found[1]
