"""The browser's set of packages: Pyodide's distribution, the wheels we bundle, and those the operator added.

A later source takes the place of an earlier one's package of the same name.
"""

import dataclasses
import functools
import json
import os
import shutil
import tempfile
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.utils import canonicalize_name

from torchyard import assets
from torchyard.assets.downloads import Background, download
from torchyard.db import StoreError
from torchyard.packages import libraries
from torchyard.packages.wheels import MAX_WHEEL_BYTES, Package, read_contents, read_wheel

PYODIDE_VERSION = "314.0.8"
DISTRIBUTION = f"https://cdn.jsdelivr.net/pyodide/v{PYODIDE_VERSION}/full/"
BUILT_IN = frozenset({"msgpack", "torch", "torchvision", "torchyard", "ui"})
"""Every run has these already, so nothing may take their place."""

_FORMAT = 1


class Packages:
    def __init__(self, data_dir: Path, mirror: str | None = None) -> None:
        self._downloaded = data_dir / "packages/downloaded"
        self._added = data_dir / "packages/added"
        self._mirror, self.has_mirror = mirror or DISTRIBUTION, mirror is not None
        self._background = Background()
        self._pyodide = _distribution(assets.RUNTIME / "pyodide/pyodide-lock.json")
        self.distribution = frozenset(package.name for package in self._pyodide)
        self.metadata = functools.lru_cache(512)(lambda path, file: read_contents(path, file).metadata)
        self._unanswered_since: float | None = None

    @property
    def silence(self) -> float:
        """For how many seconds the distribution's site has been asked without sending a byte or refusing."""
        return 0 if (since := self._unanswered_since) is None else time.monotonic() - since

    @functools.cached_property
    def _bundled(self) -> list[Package]:
        return [read_wheel(path) for path in sorted(assets.BROWSER_WHEELS.glob("*.whl"))]

    def added(self) -> list[Package]:
        packages = []
        for path in sorted(self._added.glob("*.json")):
            try:
                record = json.loads(path.read_bytes())
                if record["format"] != _FORMAT:
                    raise ValueError(f"it has format {record['format']}, and this version reads {_FORMAT}")
                packages.append(Package(**record["package"]))
            except FileNotFoundError:
                continue  # removed just now
            except (OSError, ValueError, KeyError, TypeError) as error:
                raise StoreError(
                    f"The record of the added package {path.stem} cannot be read ({error}). "
                    f"Run `torchyard packages remove {path.stem}` and add it again."
                ) from None
        return packages

    def all(self) -> dict[str, tuple[str, Package]]:
        """Each package's source and description, by name."""
        sources = {"pyodide": self._pyodide, "bundled": self._bundled, "added": self.added()}
        return {
            package.name: (source, package)
            for source, packages in sources.items()
            for package in packages
            if package.name not in BUILT_IN
        }

    def index(self) -> dict[str, Any]:
        """What the browser needs to get from an import's name to files."""
        everything = self.all()
        added_last = sorted(everything.values(), key=lambda entry: entry[0] == "added")
        return {
            "version": _FORMAT,
            "imports": {name: package.name for _, package in added_last for name in package.imports},
            "libraries": libraries.IMPORTS | libraries.ONCE_STANDARD,
            "packages": {
                package.name: {
                    "version": package.version,
                    "path": f"{package.sha256}/{package.file}",
                    "depends": self.depends(source, package, everything),
                    "install_dir": package.install_dir,
                    "source": source,
                }
                for source, package in everything.values()
            },
        }

    @staticmethod
    def depends(source: str, package: Package, everything: dict[str, tuple[str, Package]]) -> list[str]:
        """A bundled wheel must load with no network, so it has only bundled or added ones."""
        sources = {name: everything[name][0] for name in package.depends if name in everything}
        return [name for name in sources if (source, sources[name]) != ("bundled", "pyodide")]

    def path(self, source: str, package: Package) -> Path:
        """Where the package's file is, or will be once it has been fetched."""
        if source == "bundled":
            return assets.BROWSER_WHEELS / package.file
        return (self._added if source == "added" else self._downloaded) / package.sha256

    def fetch(self, package: Package) -> Future[None]:
        """Download a package of Pyodide's distribution, and check it against the lock file's hash."""
        return self._background.start(package.sha256, lambda: self._download(package))

    def _download(self, package: Package) -> None:
        path = self.path("pyodide", package)
        try:
            if not path.exists():
                url = self._mirror + quote(package.file)
                self._unanswered_since = self._unanswered_since or time.monotonic()
                download(
                    [url], path, sha256=[package.sha256], max_bytes=MAX_WHEEL_BYTES, on_progress=self._hear
                )
        except StoreError as error:
            raise StoreError(
                f"The server could not download {package.name} {package.version} ({error}). Its owner can "
                "set TORCHYARD_PACKAGE_MIRROR, or add a wheel with `torchyard packages add`."
            ) from None
        finally:
            self._hear()

    def _hear(self, done: int = 0) -> None:
        self._unanswered_since = None

    def add(self, wheel: Path) -> Package:
        package = read_wheel(wheel)
        if taken := BUILT_IN.intersection([package.name, *package.imports]):
            raise StoreError(
                f"{wheel.name} would replace {min(taken)}, which is part of Torchyard's runtime."
            )
        self._added.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".adding-", dir=self._added) as scratch:
            record = Path(scratch, "record")
            record.write_text(json.dumps({"format": _FORMAT, "package": dataclasses.asdict(package)}))
            os.replace(shutil.copyfile(wheel, Path(scratch, "wheel")), self.path("added", package))
            os.replace(record, self._added / f"{package.name}.json")
        self._drop_unlisted_wheels()
        return package

    def remove(self, name: str) -> None:
        records = {path.stem: path for path in self._added.glob("*.json")}
        if canonicalize_name(name) not in records:
            raise StoreError(
                f"{name} is not an added package. Those are: {', '.join(sorted(records)) or 'none'}."
            )
        records[canonicalize_name(name)].unlink()
        self._drop_unlisted_wheels()

    def _drop_unlisted_wheels(self) -> None:
        listed = "".join(path.read_text(errors="replace") for path in self._added.glob("*.json"))
        for path in self._added.glob("[0-9a-f]" * 64):
            if path.name not in listed:
                path.unlink()


def _distribution(lock_file: Path) -> list[Package]:
    entries = json.loads(lock_file.read_bytes())["packages"] if lock_file.exists() else {}
    return [
        Package(
            canonicalize_name(name),
            entry["version"],
            entry["file_name"],
            entry["sha256"],
            entry["imports"],
            [canonicalize_name(each) for each in entry["depends"]],
            entry["install_dir"],
        )
        for name, entry in entries.items()
    ]
