"""Installs a package when it is first imported.

The finder is the last that Python asks, so it sees only names that nothing else has. Libraries look for many
optional packages. To them only what is installed is there, so that `find_spec` and `importlib.metadata` agree and
nothing loads needlessly. To the script, all that an import would bring is there.
"""

import contextlib
import importlib
import importlib.util
import json
import os
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from itertools import filterfalse, takewhile
from types import FrameType, ModuleType
from typing import Any

from torchyard.wire.packages import Wheel
from torchyard_client.browser.bytecode import KeptBytecode
from torchyard_client.browser.kept import KeptWheels
from torchyard_client.browser.package_source import ServedWheels, fetch
from torchyard_client.browser.unpacking import Unpacker
from torchyard_client.installing.installer import InstallError, installer
from torchyard_client.installing.site import Site, canonical, distributions
from torchyard_client.interpreter import importer
from torchyard_client.interpreter.handlers import caught_at

_INDEX_VERSION = 1
_MACHINERY = ("importlib", "_frozen_importlib", "torchyard_client.interpreter", __name__)
_IMPORT_ERRORS = {(), ("ImportError",), ("ModuleNotFoundError",), ("Exception",), ("BaseException",)}
_REWORDING = ("pandas.plotting._core",)
"""These catch the error of a missing package only to raise it in other words."""


class Stock:
    """What a worker has installed, and its ways to what the page keeps. It is made before any import needs it."""

    def __init__(self, js_kept: Any, runtime_url: str) -> None:
        self.runtime_url, self.wheels = runtime_url, KeptWheels(js_kept)
        self.unpack = Unpacker(js_kept, KeptBytecode(js_kept, runtime_url))
        self.site = Site(lambda: (os.path.realpath(sysconfig.get_path("purelib")), sys.prefix), self.unpack)


def preload(stock: Stock, modules: Iterable[str]) -> None:
    """Import bundled packages while the worker waits for a run, which will report any failure when it imports them."""
    finder = Packages(ServedWheels(stock.runtime_url, stock.wheels), stock, lambda text: None, lambda: None)
    sys.meta_path.append(finder)
    try:
        with contextlib.suppress(ImportError):
            for name in modules:
                importlib.import_module(name)
    finally:
        sys.meta_path.remove(finder)


def _served(name: str, version: str, file: str, sha256: str, source: str) -> Wheel:
    return Wheel(
        name=name,
        version=version,
        file=file,
        sha256=sha256,
        size=0,
        source=source,
        install_dir="site",
        without_extensions=False,
    )


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _is_machinery(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_MACHINERY)


def _is_library(frame: FrameType) -> bool:
    libraries = (os.path.join(importer.torch_sources(), ""), os.path.join(sys.prefix, "lib", "python"))
    return str(frame.f_globals.get("__file__")).startswith(libraries)


def _library_callers() -> list[FrameType]:
    """From whoever asks, outward to the script. Empty if the script asks itself."""
    return list(takewhile(_is_library, filterfalse(_is_machinery, _stack())))


def _is_probe() -> bool:
    return any(
        each.f_code is importlib.util.find_spec.__code__ for each in takewhile(_is_machinery, _stack())
    )


def _is_a_library_being_imported() -> bool:
    """Whether the innermost module whose own lines are running is a package's or PyTorch's."""
    frame = next((each for each in _stack() if each.f_code.co_name == "<module>"), None)
    return frame is not None and _is_library(frame)


def _can_do_without(callers: list[FrameType]) -> bool:
    callers = list(takewhile(lambda each: each.f_globals.get("__name__") not in _REWORDING, callers))
    return any(_IMPORT_ERRORS.intersection(caught_at(each.f_code, each.f_lasti)) for each in callers)


class Packages(Loader):
    def __init__(
        self,
        source: ServedWheels,
        stock: Stock,
        show_status: Callable[[str], None],
        pause: Callable[[], None],
    ) -> None:
        self._source, self._stock, self._show_status = source, stock, show_status
        self._index: dict[str, Any] | None = None
        installer.connect(source, stock.site, show_status, pause)
        installer.on_import = self._bundled_versions

    def _catalog(self) -> dict[str, Any]:
        if self._index is None:
            try:
                index = json.loads(fetch(f"{self._source.url}index.json"))
            except OSError as error:
                raise InstallError(str(error)) from None
            if index.get("version") != _INDEX_VERSION:
                raise InstallError("The server was updated after this page loaded. Reload the page.")
            self._index = index | {"imports": index["libraries"] | index["imports"]}
        return self._index

    def load_torchvision(self) -> None:
        """Add its sources to PyTorch's."""
        try:
            wheel = _served("torchvision", "", "torchvision.zip", self._catalog()["torchvision"], "runtime")
            self._stock.unpack(wheel, self._source.read(wheel), importer.torch_sources(), sys.prefix)
        except (InstallError, OSError) as reason:
            raise ImportError(f"Could not load torchvision.zip. {reason}") from None

    def _bundled_versions(self) -> dict[str, str]:
        packages = self._catalog()["packages"]
        return {name: each["version"] for name, each in packages.items() if each["source"] != "pyodide"}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Downloads no package, so that asking whether there is one stays cheap."""
        if path is not None:
            return None
        callers, is_importing = _library_callers(), _is_a_library_being_imported()
        if (callers and _is_probe()) or (is_importing and not installer.site.files):
            return None
        try:
            package = self._catalog()["imports"].get(name)
        except InstallError as reason:
            raise ModuleNotFoundError(f"Could not look for {name}. {reason}") from None
        if package is None or package in installer.site.files:
            return None
        if is_importing and _can_do_without(callers or [next(filterfalse(_is_machinery, _stack()))]):
            return None
        if callers and package in installer.failures:  # a library may try at every step
            return None
        return ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        """Unpack the package, and import it in place of the empty module that Python has made."""
        name = module.__name__
        try:
            self._load(self._catalog()["imports"][name])
            self._show_status(f"Importing {name}")
            sys.modules.pop(name, None)
            importlib.import_module(name)
        except InstallError as reason:
            raise ModuleNotFoundError(f"Could not load {name}. {reason}") from None
        finally:
            sys.modules.setdefault(name, module)  # which Python removes after a failure
            self._show_status("")

    def find_distributions(self, context: Any) -> Iterable[Any]:
        """For `importlib.metadata`, when the script asks about a package that it has yet to import."""
        from importlib.metadata import MetadataPathFinder

        name = canonical(context.name or "")
        if not name or context.path is not sys.path or name in installer.site.files or _library_callers():
            return ()
        with contextlib.suppress(InstallError):
            if name in self._catalog()["imports"].values():
                self._load(name)
                return MetadataPathFinder.find_distributions(context)
        return ()

    def _load(self, package: str) -> None:
        if (wheels := self._bundled_wheels(package)) is None:
            # An import takes a version that suits what the run has installed, if there is one.
            found = distributions()
            pins = [f"{name}=={found[name].version}" for name in found.keys() & installer.site.files.keys()]
            plan = installer.plan([package], for_import=True, constraints=sorted(pins))
            if plan["errors"] and pins:
                plan = installer.plan([package], for_import=True)
            if plan["errors"]:
                raise InstallError(plan["errors"][package])
            if not plan["wheels"] and not plan["satisfied"]:
                raise InstallError(" ".join(plan["warnings"]))
            wheels = plan["wheels"]
        if not wheels:  # it is there by other means, and lacks the module
            installer.site.files[package] = []
        for warning in installer.install(wheels):
            print(f"WARNING: {warning}", file=sys.stderr)

    def _bundled_wheels(self, wanted: str) -> list[Wheel] | None:
        """If all that it needs is bundled, there is nothing to resolve."""
        packages, needed, wheels = self._catalog()["packages"], [wanted], []
        for name in needed:
            if name not in packages or (package := packages[name])["source"] != "bundled":
                return None
            needed += [each for each in package["depends"] if each not in (*needed, *installer.site.files)]
            sha256, _, file = package["path"].partition("/")
            wheels.append(_served(name, package["version"], file, sha256, "bundled"))
        return wheels

    def explain(self, error: BaseException) -> None:
        """Say what to do about a package that is missing."""
        name = error.name if isinstance(error, ModuleNotFoundError) else None
        if not name or "." in name or name in sys.stdlib_module_names or self._index is None:
            return
        package = self._index["imports"].get(name)
        if reason := installer.failures.get(package or canonical(name)):
            error.add_note(f"It could not be installed. {reason}")
        elif package is None:
            error.add_note(
                f"If {name} is your own module, add {name}.py to the project. If it is a package's, name that "
                "package in requirements.txt, or put a line `%pip install PACKAGE` before the import."
            )
        elif package not in installer.site.files:
            error.add_note(
                f"A package uses {name} without declaring it. Put `import {name}` before that package."
            )
