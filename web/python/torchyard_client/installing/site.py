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


def unpack(content: bytes, folder: str, prefix: str, without_extensions: bool = False) -> list[str]:
    """Gives the paths that it wrote. A wheel's data files go under `prefix`."""
    paths = []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for entry in archive.infolist():
            top, _, rest = entry.filename.partition("/")
            scheme, _, inner = rest.partition("/")
            target = folder
            if entry.is_dir() or (without_extensions and _EXTENSION.search(entry.filename)):
                continue
            if top.endswith(".data"):  # a wheel's files for other places
                if not inner or scheme not in ("purelib", "platlib", "data"):
                    continue
                entry.filename, target = inner, prefix if scheme == "data" else folder
            paths.append(archive.extract(entry, target))
            if entry.external_attr >> 16 & 0o100:
                os.chmod(paths[-1], 0o755)
    return paths


class Site:
    def __init__(self, places: Callable[[], tuple[str, str]]) -> None:
        """`places` gives a folder on `sys.path`, and its prefix. It is called only once something is installed."""
        self._places = places
        self.files: dict[str, list[str]] = {}
        """By package, of those that this run has installed."""

    def add(
        self, name: str, content: bytes, install_dir: str = "site", without_extensions: bool = False
    ) -> bool:
        """Gives whether another version had been imported."""
        folder, prefix = self._places()
        if not self.files:  # pip compiles what it installs, so natively nobody sees these
            warnings.filterwarnings("ignore", category=SyntaxWarning, module=re.escape(folder))
        self.remove(name)
        target = folder if install_dir == "site" else _SHARED_LIBRARIES
        self.files[name] = unpack(content, target, prefix, without_extensions)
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
