"""Tells resolvelib what each package needs here.

A package with extras is a node of its own, which needs the same version of the plain one.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version
from resolvelib import AbstractProvider

from torchyard.packages import libraries
from torchyard.packages.candidates import Candidate, Finder, Unavailable
from torchyard.packages.targets import BROWSER

Key = tuple[str, frozenset[str]]

_FETCHES_AT_ONCE = 8


class Need(NamedTuple):
    name: str
    specifier: SpecifierSet
    extras: frozenset[str] = frozenset()

    @classmethod
    def of(cls, requirement: Requirement) -> "Need":
        extras = frozenset(map(canonicalize_name, requirement.extras))
        return cls(canonicalize_name(requirement.name), requirement.specifier, extras)

    def __str__(self) -> str:
        return f"{self.name}{self.specifier}"

    def relaxed(self) -> "Need":
        return self._replace(specifier=SpecifierSet())

    def pinned(self, version: Version) -> "Need":
        return self._replace(specifier=SpecifierSet(f"=={version}"))


class Provider(AbstractProvider[Need, Candidate, Key]):
    def __init__(self, finder: Finder, constraints: Iterable[Need]) -> None:
        self._finder, self._constraints = finder, list(constraints)
        self.upgrades: set[str] = set()
        self.needed_by: dict[str, str] = {}
        """By package, the first that was found to need it."""
        self.remarks: dict[Candidate, list[str]] = {}

    def identify(self, requirement_or_candidate: Need | Candidate) -> Key:
        return requirement_or_candidate.name, requirement_or_candidate.extras

    def get_preference(
        self,
        identifier: Key,
        resolutions: Mapping[Key, Candidate],
        candidates: Mapping[Key, Iterator[Candidate]],
        information: Mapping[Key, Iterator[Any]],
        backtrack_causes: Sequence[Any],
    ) -> tuple[bool, bool, bool, str]:
        """First what has just conflicted, then what is pinned, then what the user named."""
        known = list(information[identifier])
        return (
            all(cause.requirement.name != identifier[0] for cause in backtrack_causes),
            all(each.operator != "==" for need, _ in known for each in need.specifier),
            all(parent is not None for _, parent in known),
            identifier[0],
        )

    def find_matches(
        self,
        identifier: Key,
        requirements: Mapping[Key, Iterator[Need]],
        incompatibilities: Mapping[Key, Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        name, extras = identifier
        needs = [*requirements[identifier], *requirements.get((name, frozenset()), ())]
        refused = set(incompatibilities[identifier])

        def matches() -> Iterator[Candidate]:
            for candidate in self.candidates(name, needs):
                if (candidate := dataclasses.replace(candidate, extras=extras)) not in refused:
                    yield candidate

        return matches

    def is_satisfied_by(self, requirement: Need, candidate: Candidate) -> bool:
        return requirement.specifier.contains(candidate.version, prereleases=True)

    def get_dependencies(self, candidate: Candidate) -> list[Need]:
        self._finder.asker.waiting(f"Finding what {candidate.name} needs")
        remarks = self.remarks[candidate] = []
        needs = [self._as_met_here(need, candidate, remarks) for need in self._declared(candidate, remarks)]
        self.prefetch(needs)
        if candidate.source == "added":  # its owner was told what it lacks, and it may work without
            needs = [need for need in needs if self._can_be_met(need)]
        for need in needs:
            self.needed_by.setdefault(need.name, candidate.name)
        if candidate.extras:
            needs.insert(0, Need(candidate.name, SpecifierSet(f"=={candidate.version}")))
        return needs

    def candidates(self, name: str, needs: Iterable[Need]) -> Iterator[Candidate]:
        self._finder.asker.check()
        is_own = self._finder.own_version(name) is not None
        constraints = [each for each in self._constraints if each.name == name and not is_own]
        specifier = SpecifierSet(",".join(str(need.specifier) for need in (*needs, *constraints)))
        return self._finder.candidates(name, specifier, name in self.upgrades)

    def prefetch(self, needs: Iterable[Need]) -> None:
        """The resolver asks for one package after another, and the network is quicker with several at once."""
        with ThreadPoolExecutor(_FETCHES_AT_ONCE) as pool:
            list(pool.map(self._can_be_met, needs))

    def why_left_out(self, name: str) -> str | None:
        finder = self._finder
        if name in finder.wanted.installed or finder.stocked.get(name, ["pyodide"])[0] != "pyodide":
            return None
        return libraries.why_left_out(name, finder.target is BROWSER)

    def substitute(self, need: Need) -> Need:
        finder, name = self._finder, need.name
        other = libraries.SUBSTITUTES.get(name, "")
        if other not in finder.stocked or name in finder.stocked or name in finder.wanted.installed:
            return need
        return Need(other, SpecifierSet())

    def _can_be_met(self, need: Need) -> bool:
        with contextlib.suppress(Unavailable):
            return any(self.candidates(need.name, [need]))
        return False

    def _declared(self, candidate: Candidate, remarks: list[str]) -> Iterator[Need]:
        target, name = self._finder.target, candidate.name
        if self._finder.wanted.no_deps:
            return
        if candidate.source != "installed":
            unknown = sorted(candidate.extras - candidate.metadata.extras)
            remarks += [f"{name} {candidate.version} has no extra {extra!r}." for extra in unknown]
        unused = libraries.UNUSED.get(name, ()) if target is BROWSER else ()
        for requirement in candidate.metadata.requires:
            need, is_usual = Need.of(requirement), target.needs(requirement)
            is_extra = not is_usual and any(target.needs(requirement, each) for each in candidate.extras)
            if not (is_extra if candidate.extras else is_usual) or need.name in unused:
                continue
            if requirement.url:
                raise Unavailable(name, f"{name} takes {need.name} from an address, and not from the index.")
            if not self.why_left_out(need.name):
                yield self.substitute(need)
        if target is BROWSER and not candidate.extras:
            yield from (Need(each, SpecifierSet()) for each in libraries.UNDECLARED.get(name, ()))

    def _as_met_here(self, need: Need, parent: Candidate, remarks: list[str]) -> Need:
        """Ours will do where an older one is asked for. Where a newer one is, an older `parent` is tried."""
        own = self._finder.own_version(need.name)
        if own is None:
            return self._as_compiled_here(need, parent, remarks)
        if not is_met_by(need, own):
            if _asks_for_newer(need, own) and parent.source == "index":
                return need
            remarks.append(f"{parent.name} {parent.version} asks for {need}, and gets Torchyard's {own}.")
        return need.relaxed()._replace(extras=frozenset())

    def _as_compiled_here(self, need: Need, parent: Candidate, remarks: list[str]) -> Need:
        """The same for Pyodide's, unless it is the parent's own compiled half, as pydantic-core is."""
        version = self._finder.compiled_version(need.name)
        if version is None or is_met_by(need, version) or _asks_for_newer(need, version):
            return need
        if need.name.startswith(f"{parent.name}-") or self._can_be_met(need):
            return need
        remarks.append(f"{parent.name} {parent.version} asks for {need}, and gets Pyodide's {version}.")
        return need.pinned(version)


def is_met_by(need: Need, own: Version) -> bool:
    """Whatever its build, such as `+cpu` or `rc1`."""
    public = SpecifierSet(",".join(str(each).partition("+")[0] for each in need.specifier))
    return any(public.contains(each, prereleases=True) for each in (own, Version(own.base_version)))


def _asks_for_newer(need: Need, own: Version) -> bool:
    floors = [
        each.version.removesuffix(".*") for each in need.specifier if each.operator in (">=", ">", "==", "~=")
    ]
    return any(Version(floor).release > own.release for floor in floors)
