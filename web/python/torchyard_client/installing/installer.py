"""Asks for a plan, and carries it out. See `torchyard.wire.packages`."""

import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from torchyard.wire.packages import Plan, Wheel
from torchyard_client.installing.site import Site, distributions, name_in
from torchyard_client.interpreter.importer import OURS, torch_sources
from torchyard_client.interpreter.origins import is_within

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_IN_USE = ("msgpack", "numpy")
"""The client's own tensors pass through these."""


class InstallError(Exception):
    """The message is for the user."""


class Source(Protocol):
    """A server, or the same resolver in this process. Both methods may raise OSError."""

    def ask(self, wanted: dict[str, Any]) -> dict[str, Any]: ...
    def read(self, wheel: Wheel) -> bytes: ...


class Installer:
    def __init__(self) -> None:
        self._source: Source | None = None
        self._show: Callable[[str], None] = lambda text: None
        self._pause: Callable[[], None] = lambda: None
        self.site = Site(lambda: ("", ""))
        self.on_import: Callable[[], Mapping[str, str]] = dict
        """The versions of the packages that are as good as installed."""
        self.failures: dict[str, str] = {}
        """By package, why it was last not installed."""

    def connect(
        self, source: Source, site: Site, show: Callable[[str], None], pause: Callable[[], None]
    ) -> None:
        """`show` gets lines of progress, and then an empty one. `pause` is called where Stop may raise."""
        self._source, self.site, self._show, self._pause = source, site, show, pause

    def plan(self, requirements: Sequence[str], *, for_import: bool = False, **options: object) -> Plan:
        installed = {
            name: {
                "version": each.version or "",
                "requires": [] if for_import else each.requires or [],
                "fixed": is_fixed(name, each),
            }
            for name, each in distributions().items()
        }
        wanted = {"requirements": list(requirements), "installed": installed, **options}
        if self._source is None:
            raise InstallError("This run has no server to get packages from.")
        try:
            while (state := self._source.ask(wanted))["state"] not in ("ready", "failed"):
                self._show(state.get("progress", "Waiting for your answer about the package index"))
                self._pause()
        except OSError as error:
            raise InstallError(str(error)) from None
        finally:
            self._show("")
        if state["state"] == "failed":
            raise InstallError(state["detail"])
        plan: Plan = state["plan"]
        for line, reason in plan["errors"].items():
            self.failures[name_in(line)] = reason
        return plan

    def install(self, wheels: Sequence[Wheel]) -> list[str]:
        """Gives warnings. Nothing is unpacked until all has arrived, so no package is found without its needs."""
        assert self._source is not None
        contents, warnings = [], []
        try:
            for count, wheel in enumerate(wheels, 1):
                self._show(f"Loading {wheel['name']}" + f" ({count} of {len(wheels)})" * (len(wheels) > 1))
                contents.append(self._source.read(wheel))
            for wheel in wheels:
                warnings += self.unpack(wheel, contents.pop(0))
        except OSError as error:
            raise InstallError(str(error)) from None
        finally:
            self._show("")
        return warnings

    def unpack(self, wheel: Wheel, content: bytes) -> list[str]:
        name = wheel["name"]
        try:
            was_imported = self.site.add(wheel, content)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InstallError(f"{wheel['file']} is damaged: {error}.") from None
        self.failures.pop(name, None)
        if not was_imported:
            return []
        return [
            f"{name} is already imported, so this run goes on with the earlier version. To use "
            f"{wheel['version']}, install it before anything imports it, or name it in requirements.txt, "
            "and run afresh."
        ]


installer = Installer()


def is_fixed(name: str, distribution: "Distribution") -> bool:
    place = os.path.join(os.path.abspath(str(distribution.locate_file(""))), "")
    return name in _IN_USE or is_within(place, OURS, torch_sources())


def in_browser() -> bool:
    return sys.platform == "emscripten"
