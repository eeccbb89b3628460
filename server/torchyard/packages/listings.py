"""Reads a project's page on a simple index, in HTML (PEP 503) or JSON (PEP 691)."""

import contextlib
import json
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any, NamedTuple
from urllib.parse import urldefrag, urljoin

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from torchyard.packages.libraries import OPTIONAL_EXTENSIONS
from torchyard.packages.targets import BROWSER, Target

_FOREIGN_RANK = 10**6


class Link(NamedTuple):
    file: str
    url: str
    sha256: str
    requires_python: str
    yanked: bool
    metadata_sha256: str
    """Of the wheel's metadata as a file of its own (PEP 658), if the index has that."""
    without_extensions: bool = False


class Listing(NamedTuple):
    wheels: dict[Version, Link]
    """The best of each release that has one for the target, newest first."""
    releases: list[Version]
    """All that are not yanked, newest first."""
    has_unhashed: bool
    other_python: str
    """The `Requires-Python` of a wheel that would otherwise do."""


def read_listing(name: str, content: bytes, is_json: bool, url: str, target: Target) -> Listing:
    """Raises ValueError."""
    best: dict[Version, tuple[tuple[bool, int], Link]] = {}
    releases, has_unhashed, other_python = set(), False, ""
    for link in _json_links(content) if is_json else _html_links(content):
        with contextlib.suppress(ValueError):  # old files have all sorts of names
            if not link.file.endswith(".whl"):
                project, version = parse_sdist_filename(link.file)
                rank = None
            else:
                project, version, _, tags = parse_wheel_filename(link.file)
                rank = target.rank(tags)
                if rank is None and target is BROWSER and name in OPTIONAL_EXTENSIONS:
                    is_usual = any(re.fullmatch(r"cp3\d+-\w+-manylinux\w+x86_64", str(tag)) for tag in tags)
                    rank, link = _FOREIGN_RANK if is_usual else None, link._replace(without_extensions=True)
            if project != name:
                continue
            if not link.yanked:
                releases.add(version)
            if rank is None:
                continue
            if not suits_python(link.requires_python, target):
                other_python = link.requires_python
            elif not link.sha256:
                has_unhashed = True
            elif version not in best or (link.yanked, rank) <= best[version][0]:
                best[version] = (link.yanked, rank), link._replace(url=urljoin(url, link.url))
    wheels = {version: best[version][1] for version in sorted(best, reverse=True)}
    return Listing(wheels, sorted(releases, reverse=True), has_unhashed, other_python)


def suits_python(requires_python: str, target: Target) -> bool:
    try:
        return SpecifierSet(requires_python).contains(target.markers["python_full_version"], prereleases=True)
    except InvalidSpecifier:
        return True  # as for pip


def _json_links(content: bytes) -> Iterator[Link]:
    try:
        for file in json.loads(content)["files"]:
            metadata = file.get("core-metadata", file.get("dist-info-metadata"))
            yield Link(
                str(file["filename"]),
                urldefrag(str(file["url"])).url,
                _sha256(file["hashes"].get("sha256")),
                str(file.get("requires-python") or ""),
                bool(file.get("yanked")),
                _sha256(metadata.get("sha256")) if isinstance(metadata, dict) else "",
            )
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise ValueError("its list of files is malformed") from None


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, Any]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))


def _html_links(content: bytes) -> Iterator[Link]:
    anchors = _Anchors()
    anchors.feed(content.decode(errors="replace"))
    for anchor in anchors.found:
        url, _, fragment = (anchor.get("href") or "").partition("#")
        metadata = anchor.get("data-core-metadata") or anchor.get("data-dist-info-metadata") or ""
        yield Link(
            url.partition("?")[0].rpartition("/")[2].replace("%2B", "+").replace("%21", "!"),
            url,
            _sha256(fragment.removeprefix("sha256=")),
            anchor.get("data-requires-python") or "",
            "data-yanked" in anchor,
            _sha256(metadata.removeprefix("sha256=")),
        )


def _sha256(stated: object) -> str:
    """Empty for anything else, since a hash names a file in the cache."""
    return str(stated).lower() if re.fullmatch("[0-9a-fA-F]{64}", str(stated)) else ""
