"""Loads a package from the server when it is first imported.

The finder is the last that Python asks, so it sees only names that nothing else has. Its requests are
synchronous, which works at any depth of the stack and without JSPI. Packages try many optional imports as
they are imported themselves; those load nothing, since all that a package needs comes with it.
"""

import importlib
import io
import json
import os
import sys
import sysconfig
import zipfile
from collections.abc import Callable, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any
from urllib.parse import quote

from torchyard_client.interpreter import importer, javascript

_FOLDERS = {"site": os.path.realpath(sysconfig.get_path("purelib")), "dynlib": "/usr/lib"}
_INDEX_VERSION = 1


class _Unavailable(Exception):
    pass


def _fetch(url: str) -> bytes:
    try:
        status, content = javascript.request("GET", url)
    except ConnectionError:
        raise _Unavailable("The server did not answer.") from None
    if status == 200:
        return content
    try:
        detail = json.loads(content)["detail"]
    except (ValueError, LookupError, TypeError):
        detail = f"The server answered with status {status}."
    raise _Unavailable(detail)


def _unpack(content: bytes, folder: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for entry in archive.infolist():
            top, _, rest = entry.filename.partition("/")
            scheme, _, inner = rest.partition("/")
            target = folder
            if top.endswith(".data"):  # a wheel's files for other places
                if not inner or scheme not in ("purelib", "platlib", "data"):
                    continue
                entry.filename, target = inner, sys.prefix if scheme == "data" else folder
            archive.extract(entry, target)


def fetch_sources(url: str) -> None:
    """Add an archive of the server's to PyTorch's sources."""
    try:
        _unpack(_fetch(url), importer.torch_sources())
    except _Unavailable as reason:
        raise ImportError(f"Could not load {url.rpartition('/')[2]}. {reason}") from None


def _is_a_library_being_imported() -> bool:
    """Whether the innermost module whose own lines are running is a package's or PyTorch's."""
    libraries = (os.path.join(importer.torch_sources(), ""), os.path.join(sys.prefix, "lib", "python"))
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame is not None and str(frame.f_globals.get("__file__")).startswith(libraries)


class Packages(Loader):
    def __init__(self, url: str, show_status: Callable[[str], None]) -> None:
        self._url, self._show_status = url, show_status
        self._index: dict[str, Any] | None = None
        self._loaded: set[str] = set()

    def _catalog(self) -> dict[str, Any]:
        if self._index is None:
            index = json.loads(_fetch(f"{self._url}index.json"))
            if index.get("version") != _INDEX_VERSION:
                raise _Unavailable("The server was updated after this page loaded. Reload the page.")
            self._index = index
        return self._index

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Downloads no package, so that asking whether there is one stays cheap."""
        if path is not None or _is_a_library_being_imported():
            return None
        try:
            package = self._catalog()["imports"].get(name)
        except _Unavailable as reason:
            raise ModuleNotFoundError(f"Could not look for {name}. {reason}") from None
        return None if package is None or package in self._loaded else ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        """Unpack the package, and import it in place of the empty module that Python has made."""
        name = module.__name__
        try:
            self._load(self._catalog()["imports"][name])
            self._show_status(f"Importing {name}")
            sys.modules.pop(name, None)
            importlib.import_module(name)
        except _Unavailable as reason:
            raise ModuleNotFoundError(f"Could not load {name}. {reason}") from None
        finally:
            sys.modules.setdefault(name, module)  # which Python removes after a failure
            self._show_status("")

    def _load(self, wanted: str) -> None:
        packages, needed = self._catalog()["packages"], [wanted]
        for name in needed:
            needed += [other for other in packages[name]["depends"] if other not in (*needed, *self._loaded)]
        # The package itself comes last, so that it is never found without what it needs.
        for count, name in enumerate(reversed(needed), 1):
            self._show_status(f"Loading {name}" + (f" ({count} of {len(needed)})" if len(needed) > 1 else ""))
            package = packages[name]
            _unpack(_fetch(self._url + quote(package["path"])), _FOLDERS[package["install_dir"]])
            self._loaded.add(name)
            importlib.invalidate_caches()

    def explain(self, error: BaseException) -> None:
        """Say what to do about a package that is missing."""
        name = error.name if isinstance(error, ModuleNotFoundError) else None
        if not name or "." in name or name in sys.stdlib_module_names or self._index is None:
            return
        if name not in self._index["imports"]:
            error.add_note(
                f"{name} is not among this server's packages for the browser. If it is your own module, add "
                f"{name}.py to the project. Otherwise the server's owner can add it with "
                "`torchyard packages add`."
            )
        elif self._index["imports"][name] not in self._loaded:
            error.add_note(
                f"A package uses {name} without declaring it. Put `import {name}` before that package."
            )
