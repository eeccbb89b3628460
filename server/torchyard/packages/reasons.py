"""Says why a requirement failed, and what a user should know about those that did not."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from packaging.requirements import InvalidRequirement
from packaging.version import Version
from resolvelib import ResolutionImpossible

from torchyard.packages import libraries
from torchyard.packages.candidates import Candidate, Finder
from torchyard.packages.listings import Link
from torchyard.packages.provider import Need
from torchyard.packages.targets import BROWSER
from torchyard.packages.wheels import parse_requirement

_VERSIONS_SHOWN = 8


class Root(NamedTuple):
    """A requirement that no package made."""

    line: str | None
    """As the user wrote it. None for a companion, which may fail unnoticed."""
    need: Need


def blame(name: str, roots: list[Root], needed_by: Mapping[str, str]) -> tuple[Root, list[str]]:
    """The root that led to a package, and the packages on the way from it."""
    by_name, chain = {root.need.name: root for root in roots}, list[str]()
    while name not in by_name and name not in chain and name in needed_by:
        chain.insert(0, name)
        name = needed_by[name]
    return by_name.get(name, roots[-1]), chain


def conflict(
    error: ResolutionImpossible[Need, Candidate],
    roots: list[Root],
    needed_by: Mapping[str, str],
    finder: Finder,
) -> tuple[Root, str]:
    """Of the roots that are involved, the last gives way. Of a package's versions, the newest speaks for all."""
    causes = sorted(error.causes, key=lambda cause: cause.parent.version if cause.parent else Version("0"))
    involved, sides = [], {}
    for need, parent in causes:
        if parent is None:
            involved += [root for root in roots if root.need == need]
            sides[str(need)] = f"{need} was asked for"
        elif parent.name != need.name:
            involved.append(blame(parent.name, roots, needed_by)[0])
            sides[f"{parent.name} {need.name}"] = f"{parent.name} {parent.version} needs {need}"
    said = "; ".join(sides.values())[:1000]
    is_alone = len(sides) == 1
    reason = (
        f"{said}. {no_match(causes[-1].requirement, finder)}"
        if is_alone
        else f"No versions fit together: {said}."
    )
    return max(involved or roots, key=roots.index), reason


def no_match(need: Need, finder: Finder) -> str:
    if own := finder.own_version(need.name):
        return f"Torchyard has its own {need.name}, {own}."
    listing = finder.listing(need.name)
    versions = {version for version, link in listing.wheels.items() if not link.yanked} if listing else set()
    if need.name in finder.stocked:
        with contextlib.suppress(ValueError):
            versions.add(Version(finder.stocked[need.name][1].version))
    newest = ", ".join(map(str, sorted(versions)[-_VERSIONS_SHOWN:]))
    allowed = " within the constraints" if finder.wanted.constraints else ""
    others = f" The newest that have one are {newest}." if newest else ""
    return f"No release that matches {need}{allowed} has a wheel for {finder.target.name}.{others}"


def warnings(roots: list[Root], chosen: Mapping[str, Candidate], finder: Finder) -> Iterator[str]:
    asked = {need.name: need for line, need in roots if line}
    for name, each in chosen.items():
        if name in asked and finder.wanted.upgrade and name in finder.outages:
            yield f"{name} {each.version} may not be the newest. {finder.outages[name][0]}"
        if not isinstance(each.origin, Link) or (listing := finder.listing(name)) is None:
            continue
        if each.origin.yanked:
            yield f"{name} {each.version} has been yanked by its makers."
        releases = asked[name].specifier.filter(listing.releases) if name in asked else listing.releases
        newer = [version for version in releases if version > each.version and not version.is_prerelease]
        if not newer or (name not in asked and finder.target is not BROWSER):
            continue
        if listing.wheels.keys().isdisjoint(newer):
            yield f"{name} {newer[0]} has no wheel for {finder.target.name}, so {each.version} is used."
        elif (
            name in asked
            and not finder.wanted.constraints
            and str(each.version) != libraries.TESTED.get(name)
        ):
            yield f"{name} {each.version} is used, since newer releases cannot be installed here."
    yield from _broken(chosen, finder)


def _broken(chosen: Mapping[str, Candidate], finder: Finder) -> Iterator[str]:
    """As with pip, what is installed does not hold back what is asked for now."""
    installed = finder.wanted.installed
    replaced = {name: each.version for name, each in chosen.items() if each.origin and name in installed}
    for name in installed.keys() - chosen.keys() if replaced else ():
        for line in installed[name].requires:
            with contextlib.suppress(InvalidRequirement):
                need = Need.of(requirement := parse_requirement(line))
                version = replaced.get(need.name) if finder.target.needs(requirement) else None
                if version and not need.specifier.contains(version, prereleases=True):
                    yield f"{name} {installed[name].version} needs {need}, and now has {version}."
