"""The versions of a package that could be installed, best first. Each is fetched only when its turn comes.

The order is: what is installed; an added or bundled wheel; the version that we test; Pyodide's; the index's, newest
first. To upgrade, only the version counts. A source that is out of reach is passed over.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchyard.db import StoreError
from torchyard.packages import libraries
from torchyard.packages.index import Asker, Index, OutOfReach
from torchyard.packages.listings import Link, Listing, suits_python
from torchyard.packages.store import Packages
from torchyard.packages.targets import BROWSER, Target
from torchyard.packages.wanted import Wanted
from torchyard.packages.wheels import Metadata, Package, parse_requirement, read_contents

T = TypeVar("T")

MAX_VERSIONS = 40
"""Of one package, that a resolution fetches."""
_PATIENCE_SECONDS = 3
_POLL_SECONDS = 0.01


class Unavailable(Exception):
    """No version of a package can be had, so trying older versions of what needs it would only mislead."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(reason)
        self.name = name


@dataclass(frozen=True)
class Candidate:
    name: str
    version: Version
    source: str
    """"installed", "index", or one of the store's."""
    metadata: Metadata = field(compare=False)
    origin: Link | Package | None = field(default=None, compare=False)
    extras: frozenset[str] = frozenset()


_Option = tuple[Version, Callable[[], Candidate | None]]


class Finder:
    """For one resolution. Several threads may use it."""

    def __init__(
        self, wanted: Wanted, target: Target, index: Index, store: Packages | None, asker: Asker
    ) -> None:
        self.wanted, self.target, self.asker = wanted, target, asker
        self.stocked = store.all() if store else {}
        self.outages: dict[str, list[str]] = {}
        """By package, why some of its versions were passed over."""
        self._index, self._store = index, store
        self._known: dict[tuple[object, ...], Any] = {}

    def own_version(self, name: str) -> Version | None:
        """Of a package that nothing may replace."""
        source, package = self.stocked.get(name, ("", None))
        # Our 64-bit integers fit only this NumPy, and notebooks only this IPython and what it needs.
        if package and (name == "numpy" or (source == "bundled" and name != "tqdm")):
            return Version(package.version)
        installed = self.wanted.installed.get(name)
        return self.installed_version(name) if installed and installed.fixed else None

    def compiled_version(self, name: str) -> Version | None:
        """Of a compiled package of Pyodide's, which the browser seldom has in any other."""
        source, package = self.stocked.get(name, ("", None))
        is_compiled = package and source == "pyodide" and not package.file.endswith("-none-any.whl")
        return _version_of(package) if is_compiled else None

    def installed_version(self, name: str) -> Version | None:
        with contextlib.suppress(KeyError, InvalidVersion):
            return Version(self.wanted.installed[name].version)
        return None

    def candidates(self, name: str, specifier: SpecifierSet, upgrade: bool = False) -> Iterator[Candidate]:
        """Raises Unavailable, or yields nothing if only the specifier stands in the way."""
        seen: set[Version] = set()
        options = self._options(name, specifier, upgrade)
        if upgrade:
            options = iter(sorted(options, key=lambda option: option[0], reverse=True))
        try:
            for version, obtain in options:
                if version not in seen and (candidate := obtain()):
                    seen.add(version)
                    yield candidate
        except StoreError as error:
            raise Unavailable(name, str(error)) from None
        if not seen and self.own_version(name) is None and (reason := self._why_none(name, specifier)):
            raise Unavailable(name, reason)

    def listing(self, name: str) -> Listing | None:
        if self.wanted.no_index:
            return None
        return self._once(name, "page", partial(self._index.listing, name, self.target, self.asker))

    def _options(self, name: str, specifier: SpecifierSet, upgrade: bool) -> Iterator[_Option]:
        installed = self.installed_version(name)
        if installed is not None and specifier.contains(installed, prereleases=True):
            yield installed, partial(self._installed, name, installed)
        if self.own_version(name) is not None and installed is not None:
            return
        if self.target is BROWSER and (reason := libraries.why_impossible_in_browser(name)):
            raise Unavailable(name, reason)
        source, package = self.stocked.get(name, ("", None))
        stocked = _version_of(package)
        if package and not specifier.contains(stocked, prereleases=True):
            package = None
        if package and source != "pyodide":
            yield stocked, partial(self._stocked, source, package)
        if self.own_version(name) is not None:
            return
        tested = None if upgrade or name not in libraries.TESTED else Version(libraries.TESTED[name])
        if tested and tested in specifier:
            yield from (each for each in self._from_index(name, specifier) if each[0] == tested)
        if package and source == "pyodide":
            yield stocked, partial(self._from_pyodide, package, _PATIENCE_SECONDS)
        yield from self._from_index(name, specifier)
        if package and source == "pyodide":
            yield stocked, partial(self._from_pyodide, package, None)

    def _from_index(self, name: str, specifier: SpecifierSet) -> Iterator[_Option]:
        if (listing := self.listing(name)) is None:
            return
        is_pinned = any(each.operator in ("==", "===") and "*" not in each.version for each in specifier)
        has_final = any(not each.is_prerelease for each in specifier.filter(listing.releases))
        pre = self.wanted.pre or bool(specifier.prereleases) or not has_final
        for version, link in listing.wheels.items():
            if specifier.contains(version, prereleases=pre) and (is_pinned or not link.yanked):
                yield version, partial(self._linked, name, version, link)

    def _installed(self, name: str, version: Version) -> Candidate:
        requires = []
        for line in self.wanted.installed[name].requires:
            with contextlib.suppress(InvalidRequirement):
                requires.append(parse_requirement(line))
        source, package = self.stocked.get(name, ("", None))
        if package and _version_of(package) == version and source != "added":
            # It came with what its source says it needs, which may be less than it declares.
            requires = [each for each in requires if not self.target.needs(each)]
        return Candidate(name, version, "installed", Metadata(name, tuple(requires)))

    def _linked(self, name: str, version: Version, link: Link) -> Candidate | None:
        if (name, link) not in self._known and not self._index.has(link.sha256):
            # Rather than ask again and again, or take an older version because of a passing fault.
            tried = [
                value for key, value in list(self._known.items()) if key[0] == name and key[1] != "pyodide"
            ]
            if None in tried or len(tried) > MAX_VERSIONS:
                return None
        metadata = self._once(name, link, partial(self._metadata, link))
        if metadata is None or not suits_python(metadata.requires_python, self.target):
            return None
        if metadata.name != name:
            raise StoreError(f"{link.file} is damaged: its metadata is that of {metadata.name[:100]!r}.")
        return Candidate(name, version, "index", metadata, link)

    def _metadata(self, link: Link) -> Metadata:
        is_apart = not self._index.has(link.sha256) and not self._index.refusal_for(self.asker.person)
        if is_apart and (metadata := self._index.metadata(link, self.asker)):
            return metadata
        with self._index.wheel(link, self.asker) as file:
            return read_contents(file.path, link.file).metadata

    def _from_pyodide(self, package: Package, patience: float | None) -> Candidate | None:
        """With `patience`, None if not a byte has come after so many seconds."""
        with contextlib.suppress(TimeoutError):
            return self._once(package.name, "pyodide", partial(self._download, package, patience))
        return None

    def _download(self, package: Package, patience: float | None) -> Candidate:
        assert self._store is not None
        if not self._store.path("pyodide", package).exists():
            if not self._store.has_mirror and (refusal := self._index.refusal_for(self.asker.person)):
                raise OutOfReach(str(refusal))
            if patience is not None and self._store.silence > patience:
                raise TimeoutError
            download = self._store.fetch(package)
            while not download.done():
                if patience is not None and self._store.silence > patience:
                    raise TimeoutError
                self.asker.waiting(f"Downloading {package.name}")
                time.sleep(_POLL_SECONDS)
            if error := download.exception():
                raise OutOfReach(str(error))
        return self._stocked("pyodide", package)

    def _stocked(self, source: str, package: Package) -> Candidate:
        assert self._store is not None
        try:
            metadata = self._store.metadata(self._store.path(source, package), package.file)
        except StoreError:  # one of Pyodide's shared libraries, which has none
            metadata = Metadata(package.name)
        if source != "added":
            # These were put together as a set, in which each has what it needs.
            usual = {
                canonicalize_name(each.name): each for each in metadata.requires if self.target.needs(each)
            }
            for_extras = [each for each in metadata.requires if not self.target.needs(each)]
            needed = [
                self._within_set(name, usual) for name in self._store.depends(source, package, self.stocked)
            ]
            metadata = metadata._replace(requires=(*needed, *for_extras))
        return Candidate(package.name, _version_of(package), source, metadata, package)

    def _within_set(self, name: str, declared: dict[Any, Requirement]) -> Requirement:
        specifier = declared[name].specifier if name in declared else SpecifierSet()
        is_met = specifier.contains(_version_of(self.stocked[name][1]), prereleases=True)
        return Requirement(f"{name}{specifier if is_met else ''}")

    def _once(self, name: str, key: object, get: Callable[[], T]) -> T | None:
        if (name, key) not in self._known:
            try:
                self._known[name, key] = get()
            except OutOfReach as error:
                self._known[name, key] = None
                self.outages.setdefault(name, []).append(str(error))
        found: T | None = self._known[name, key]
        return found

    def _why_none(self, name: str, specifier: SpecifierSet) -> str | None:
        if name in self.outages:
            return " ".join(dict.fromkeys(self.outages[name]))
        listing = self.listing(name)
        if name in self.stocked or name in self.wanted.installed or (listing and listing.wheels):
            return None
        if self.wanted.no_index:
            return f"{name} is not installed, and the package index was not to be used."
        if listing is None or not (listing.releases or listing.has_unhashed):
            return f"The package index has no package named {name}."
        if listing.has_unhashed:
            return f"The package index states no SHA-256 for the wheels of {name}, so they cannot be checked."
        if listing.other_python:
            version = self.target.markers["python_full_version"]
            return f"{name} needs Python {listing.other_python[:100]}, and {self.target.name} has {version}."
        if self.target is not BROWSER:
            return (
                f"{name} has no wheel for this machine, and Torchyard builds none. "
                "Install it yourself, with pip, beside Torchyard."
            )
        return (
            f"{name} has no wheel that the browser can use: none in pure Python, and none built for Pyodide. "
            "Use `torchyard run`, or ask the server's owner to build it with `torchyard packages add`."
        )


def _version_of(package: Package | None) -> Version:
    """A few of Pyodide's shared libraries have versions of their own kind."""
    with contextlib.suppress(InvalidVersion):
        return Version(package.version if package else "")
    return Version("0")
