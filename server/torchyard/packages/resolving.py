"""From requirements to a plan. One that cannot be met is named with its reason, and the others go ahead."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from packaging.requirements import InvalidRequirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from resolvelib import BaseReporter, ResolutionImpossible, ResolutionTooDeep, Resolver

from torchyard.db import StoreError
from torchyard.packages import libraries
from torchyard.packages.candidates import Candidate, Finder, Unavailable
from torchyard.packages.index import Index, OutOfReach
from torchyard.packages.listings import Link
from torchyard.packages.provider import Need, Provider, is_met_by
from torchyard.packages.store import BUILT_IN, Packages
from torchyard.packages.targets import BROWSER
from torchyard.packages.wheels import MAX_UNPACKED_BYTES, parse_requirement, read_contents
from torchyard.wire.packages import Plan, Wheel

MAX_ROUNDS = 5000
_VERSIONS_SHOWN = 8


class _Root(NamedTuple):
    line: str | None
    """None for a companion, which may fail unnoticed."""
    need: Need


class Resolution:
    def __init__(self, finder: Finder, index: Index, store: Packages | None) -> None:
        self._finder, self._index, self._store = finder, index, store
        self._wanted = finder.wanted
        self._plan = Plan(wheels=[], satisfied=[], warnings=[], errors={})
        self._provider = Provider(finder, [need for _, need in self._parsed(self._wanted.constraints)])
        self._remarks: list[str] = []

    def plan(self) -> Plan:
        provider, plan = self._provider, self._plan
        asked = [_Root(*each) for each in self._parsed(self._wanted.requirements)]
        provider.upgrades = {root.need.name for root in asked if self._wanted.upgrade}
        asked = [root for root in map(self._as_met_here, asked) if root]
        provider.prefetch(root.need for root in asked)
        roots, offered = [root for root in map(self._if_any_match, asked) if root], set[str]()
        while True:
            provider.needed_by.clear()
            try:
                chosen = self._resolve(roots)
                if companions := [name for name in self._companions(chosen) if name not in offered]:
                    offered.update(companions)
                    roots += [_Root(None, Need(name, SpecifierSet())) for name in companions]
                    continue
                plan["wheels"] = self._wheels(chosen)
                break
            except Unavailable as error:
                root, chain = self._blame(error.name, roots)
                reason = f"It needs {', which needs '.join(chain)}. {error}" if chain else str(error)
            except ResolutionImpossible as error:
                root, reason = self._conflict(error, roots)
            except ResolutionTooDeep:
                root = roots[-1]
                reason = f"No fitting versions were found in {MAX_ROUNDS:,} tries. Pin some of them."
            roots.remove(root)
            self._fail(root, reason)
        plan["warnings"] = list(dict.fromkeys([*plan["warnings"], *self._warnings(roots, chosen)]))
        for line, need in roots:
            if line and (candidate := chosen[need.name]).source == "installed":
                plan["satisfied"].append(f"{need} ({candidate.version})")
        return plan

    def _parsed(self, lines: list[str]) -> Iterator[tuple[str, Need]]:
        for line in dict.fromkeys(lines):
            try:
                requirement = parse_requirement(line)
            except InvalidRequirement as error:
                self._plan["errors"][line] = (
                    f"That is not a requirement such as einops or einops>=0.7. {str(error).splitlines()[0]}."
                )
                continue
            if not self._finder.target.needs(requirement):
                continue
            if requirement.url:
                self._plan["errors"][line] = "Packages come from the index, by name, and not from an address."
            else:
                yield line, Need.of(requirement)

    def _as_met_here(self, root: _Root) -> _Root | None:
        need, warnings = root.need, self._plan["warnings"]
        if reason := self._provider.why_left_out(need.name):
            warnings.append(f"{need.name} is left out: {reason}.")
            return None
        if (own := self._finder.own_version(need.name)) is not None:
            if not is_met_by(need, own):
                warnings.append(f"{need} was asked for, but Torchyard's own {need.name} {own} stays.")
            return root._replace(need=Need(need.name, SpecifierSet()))
        if self._wanted.keep_installed and (installed := self._finder.installed_version(need.name)):
            if not need.specifier.contains(installed, prereleases=True):
                warnings.append(f"{need} was asked for, but the installed {need.name} {installed} stays.")
            return root._replace(need=need.relaxed())
        return root

    def _if_any_match(self, root: _Root) -> _Root | None:
        """A compiled package is in the browser in Pyodide's version or not at all, so a pin of it gives way."""
        need, finder = root.need, self._finder
        try:
            if any(self._provider.candidates(need.name, [need])):
                return root
            source, package = finder.stocked.get(need.name, ("", None))
            listing = finder.listing(need.name)
            is_real = listing is not None and any(need.specifier.filter(listing.releases))
            if package and source == "pyodide" and is_real and not package.file.endswith("-none-any.whl"):
                self._plan["warnings"].append(
                    f"{need} has no wheel for the browser, so Pyodide's {package.version} takes its place."
                )
                return root._replace(need=need._replace(specifier=SpecifierSet(f"=={package.version}")))
            self._fail(root, self._no_match(need))
        except Unavailable as error:
            self._fail(root, str(error))
        return None

    def _resolve(self, roots: list[_Root]) -> dict[str, Candidate]:
        resolver = Resolver(self._provider, BaseReporter())
        result = resolver.resolve([root.need for root in roots], max_rounds=MAX_ROUNDS + 2 * len(roots))
        self._remarks = [line for each in result.mapping.values() for line in self._provider.remarks[each]]
        return {name: candidate for (name, extras), candidate in result.mapping.items() if not extras}

    def _companions(self, chosen: dict[str, Candidate]) -> Iterator[str]:
        if self._finder.target is BROWSER and not self._wanted.no_deps:
            for name in libraries.COMPANIONS.keys() & chosen.keys():
                # Those that we would choose may not suit an older library.
                if chosen[name].source != "installed" and chosen[name].version >= Version(
                    libraries.TESTED[name]
                ):
                    yield from (each for each in libraries.COMPANIONS[name] if each not in chosen)

    def _wheels(self, chosen: dict[str, Candidate]) -> list[Wheel]:
        new = sorted((each for each in chosen.values() if each.origin), key=lambda each: each.name)
        with ThreadPoolExecutor(4) as pool:
            fetched = list(pool.map(self._wheel, new))
        if sum(unpacked for _, unpacked in fetched) > MAX_UNPACKED_BYTES:
            largest = max(fetched, key=lambda each: each[1])[0]["name"]
            limit = f"{MAX_UNPACKED_BYTES // 2**20} MiB"
            raise Unavailable(
                largest, f"With {largest}, the packages unpack to more than the limit of {limit}."
            )
        return [wheel for wheel, _ in fetched]

    def _wheel(self, candidate: Candidate) -> tuple[Wheel, int]:
        name, origin = candidate.name, candidate.origin
        assert origin is not None
        if isinstance(origin, Link):
            try:
                with self._index.wheel(origin, self._finder.asker) as file:
                    size, (_, imports, unpacked) = file.size, read_contents(file.path, origin.file)
            except OutOfReach as error:
                self._finder.outages.setdefault(name, []).append(str(error))
                raise Unavailable(name, str(error)) from None
            except StoreError as error:
                raise Unavailable(name, str(error)) from None
            if taken := BUILT_IN.intersection(imports):
                raise Unavailable(name, f"{name} would replace {min(taken)}, which is part of Torchyard.")
            install_dir, without_extensions = "site", origin.without_extensions
        else:
            assert self._store is not None
            size = unpacked = self._store.path(candidate.source, origin).stat().st_size
            install_dir, without_extensions = origin.install_dir, False
        wheel = Wheel(
            name=name,
            version=str(candidate.version),
            file=origin.file,
            sha256=origin.sha256,
            size=size,
            source=candidate.source,
            install_dir=install_dir,
            without_extensions=without_extensions,
        )
        return wheel, unpacked

    def _blame(self, name: str, roots: list[_Root]) -> tuple[_Root, list[str]]:
        """The root that led to a package, and the packages on the way from it."""
        by_name, chain = {root.need.name: root for root in roots}, list[str]()
        while name not in by_name and name not in chain and name in self._provider.needed_by:
            chain.insert(0, name)
            name = self._provider.needed_by[name].name
        return by_name.get(name, roots[-1]), chain

    def _conflict(
        self, error: ResolutionImpossible[Need, Candidate], roots: list[_Root]
    ) -> tuple[_Root, str]:
        """Of the roots that are involved, the last gives way."""
        involved, sides = [], {}
        for need, parent in sorted(
            error.causes, key=lambda cause: cause.parent.version if cause.parent else Version("0")
        ):
            if parent is None:
                involved += [root for root in roots if root.need == need]
                sides[str(need)] = f"{need} was asked for"
            elif parent.name != need.name:
                involved.append(self._blame(parent.name, roots)[0])
                sides[f"{parent.name} {need.name}"] = f"{parent.name} {parent.version} needs {need}"
        reason = "; ".join(sides.values())[:1000]
        if len(sides) == 1:
            reason = f"{reason}. {self._no_match(next(iter(error.causes)).requirement)}"
        else:
            reason = f"No versions fit together: {reason}."
        return max(involved or roots, key=roots.index), reason

    def _no_match(self, need: Need) -> str:
        finder = self._finder
        if own := finder.own_version(need.name):
            return f"Torchyard has its own {need.name}, {own}."
        listing = finder.listing(need.name)
        versions = (
            {version for version, link in listing.wheels.items() if not link.yanked} if listing else set()
        )
        if need.name in finder.stocked:
            with contextlib.suppress(ValueError):
                versions.add(Version(finder.stocked[need.name][1].version))
        newest = ", ".join(map(str, sorted(versions)[-_VERSIONS_SHOWN:]))
        allowed = " within the constraints" if self._wanted.constraints else ""
        others = f" The newest that have one are {newest}." if newest else ""
        return f"No release that matches {need}{allowed} has a wheel for {finder.target.name}.{others}"

    def _fail(self, root: _Root, reason: str) -> None:
        if root.line is not None:
            self._plan["errors"][root.line] = reason

    def _warnings(self, roots: list[_Root], chosen: dict[str, Candidate]) -> Iterator[str]:
        finder = self._finder
        yield from self._remarks
        for each in chosen.values():
            if isinstance(each.origin, Link) and each.origin.yanked:
                yield f"{each.name} {each.version} has been yanked by its makers."
        for line, need in roots:
            each = chosen[need.name]
            if line and each.source == "index" and str(each.version) != libraries.TESTED.get(need.name):
                listing = finder.listing(need.name)
                newest = next(iter(need.specifier.filter(listing.releases if listing else [])), each.version)
                if listing and newest > each.version and newest not in listing.wheels:
                    yield f"{need.name} {newest} has no wheel for {finder.target.name}, so {each.version} is used."
        replaced = {name for name, each in chosen.items() if each.origin and name in self._wanted.installed}
        for name, installed in self._wanted.installed.items() if replaced else ():
            for line in installed.requires if name not in chosen else ():
                with contextlib.suppress(InvalidRequirement):
                    need = Need.of(requirement := parse_requirement(line))
                    if need.name in replaced and finder.target.needs(requirement):
                        version = chosen[need.name].version
                        if not need.specifier.contains(version, prereleases=True):
                            yield f"{name} {installed.version} needs {need}, and now has {version}."
