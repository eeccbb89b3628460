"""From requirements to a plan. One that cannot be met is named with its reason, and the others go ahead."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from packaging.requirements import InvalidRequirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from resolvelib import BaseReporter, ResolutionImpossible, ResolutionTooDeep, Resolver

from torchyard.db import StoreError
from torchyard.packages import libraries, reasons
from torchyard.packages.candidates import Candidate, Finder, Unavailable
from torchyard.packages.index import Index, OutOfReach
from torchyard.packages.listings import Link
from torchyard.packages.provider import Need, Provider, is_met_by
from torchyard.packages.reasons import Root
from torchyard.packages.store import BUILT_IN, Packages
from torchyard.packages.targets import BROWSER
from torchyard.packages.wheels import MAX_UNPACKED_BYTES, parse_requirement, read_contents
from torchyard.wire.packages import Plan, Wheel

MAX_ROUNDS = 5000


class Resolution:
    def __init__(self, finder: Finder, index: Index, store: Packages | None) -> None:
        self._finder, self._index, self._store = finder, index, store
        self._wanted = finder.wanted
        self._plan = Plan(wheels=[], satisfied=[], warnings=[], errors={})
        self._provider = Provider(finder, [need for _, need in self._parsed(self._wanted.constraints)])

    def plan(self) -> Plan:
        provider, plan = self._provider, self._plan
        asked = [Root(*each) for each in self._parsed(self._wanted.requirements)]
        provider.upgrades = {root.need.name for root in asked if self._wanted.upgrade}
        asked = [root for root in map(self._as_met_here, asked) if root]
        provider.prefetch(root.need for root in asked)
        roots, offered = [root for root in map(self._if_any_match, asked) if root], set[str]()
        while True:
            provider.needed_by.clear()
            try:
                chosen, remarks = self._resolve(roots)
                if companions := [name for name in self._companions(chosen) if name not in offered]:
                    offered.update(companions)
                    roots += [Root(None, Need(name, SpecifierSet())) for name in companions]
                    continue
                plan["wheels"] = self._wheels(chosen)
                break
            except Unavailable as error:
                root, chain = reasons.blame(error.name, roots, provider.needed_by)
                reason = f"It needs {', which needs '.join(chain)}. {error}" if chain else str(error)
            except ResolutionImpossible as error:
                root, reason = reasons.conflict(error, roots, provider.needed_by, self._finder)
            except ResolutionTooDeep:
                root = roots[-1]
                reason = f"No fitting versions were found in {MAX_ROUNDS:,} tries. Pin some of them."
            roots.remove(root)
            self._fail(root, reason)
        plan["warnings"] += [*remarks, *reasons.warnings(roots, chosen, self._finder)]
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

    def _as_met_here(self, root: Root) -> Root | None:
        need, warnings = self._provider.substitute(root.need), self._plan["warnings"]
        if need.name != root.need.name:
            warnings.append(f"In the browser, {need.name} takes the place of {root.need.name}.")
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
            need = need.relaxed()
        return root._replace(need=need)

    def _if_any_match(self, root: Root) -> Root | None:
        """A compiled package is in the browser in Pyodide's version or not at all, so a pin of it gives way."""
        need, finder = root.need, self._finder
        try:
            if any(self._provider.candidates(need.name, [need])):
                return root
            listing, version = finder.listing(need.name), finder.compiled_version(need.name)
            if version and listing and any(need.specifier.filter(listing.releases)):
                self._plan["warnings"].append(
                    f"{need} has no wheel for the browser, so Pyodide's {version} takes its place."
                )
                return root._replace(need=need.pinned(version))
            self._fail(root, reasons.no_match(need, finder))
        except Unavailable as error:
            self._fail(root, str(error))
        return None

    def _resolve(self, roots: list[Root]) -> tuple[dict[str, Candidate], list[str]]:
        resolver = Resolver(self._provider, BaseReporter())
        result = resolver.resolve([root.need for root in roots], max_rounds=MAX_ROUNDS + 2 * len(roots))
        remarks = [line for each in result.mapping.values() for line in self._provider.remarks[each]]
        return {
            name: candidate for (name, extras), candidate in result.mapping.items() if not extras
        }, remarks

    def _companions(self, chosen: dict[str, Candidate]) -> Iterator[str]:
        if self._finder.target is not BROWSER or self._wanted.no_deps:
            return
        for name in libraries.COMPANIONS.keys() & chosen.keys():
            # Those that we would choose may not suit an older library.
            if chosen[name].origin and chosen[name].version.major >= Version(libraries.TESTED[name]).major:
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

    def _fail(self, root: Root, reason: str) -> None:
        if root.line is not None:
            self._plan["errors"][root.line] = reason
