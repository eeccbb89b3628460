"""Reads a wheel's list of files and its metadata, within limits."""

import email.parser
import hashlib
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from torchyard.db import StoreError
from torchyard.packages.targets import BROWSER, INTERPRETER, PLATFORM
from torchyard.wire.packages import MAX_REQUIREMENT_CHARS, MAX_REQUIREMENTS

MAX_WHEEL_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 2**30
MAX_FILES = 50_000
MAX_METADATA_BYTES = 4 * 2**20

_MAX_DIRECTORY_BYTES = 16 * 2**20
_TOP_LEVEL = re.compile(r"([A-Za-z_]\w*)(?:/.*\.(?:py|pyc|so)|\.pyc?|(?:\.[^/]+)?\.so)")


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    file: str
    sha256: str
    imports: list[str]
    depends: list[str]
    install_dir: str = "site"


class Metadata(NamedTuple):
    name: str
    requires: tuple[Requirement, ...] = ()
    requires_python: str = ""
    extras: frozenset[str] = frozenset()


class Contents(NamedTuple):
    metadata: Metadata
    imports: list[str]
    unpacked_bytes: int


def fits_browser(file_name: str) -> bool:
    try:
        return BROWSER.rank(parse_wheel_filename(file_name)[3]) is not None
    except InvalidWheelFilename as error:
        raise StoreError(f"{file_name} is not named as a wheel is: {error}.") from None


def read_wheel(path: Path) -> Package:
    if not fits_browser(path.name):
        raise StoreError(
            f"{path.name} is built for another Python or platform. The browser takes wheels that end in "
            f"py3-none-any.whl or {INTERPRETER}-{PLATFORM}.whl; or add the source package, to have it built."
        )
    metadata, imports, _ = read_contents(path, path.name)
    depends = sorted({canonicalize_name(each.name) for each in metadata.requires if BROWSER.needs(each)})
    name, version, _, _ = parse_wheel_filename(path.name)
    return Package(
        name, str(version), path.name, hashlib.sha256(path.read_bytes()).hexdigest(), imports, list(depends)
    )


def read_contents(path: Path, file_name: str) -> Contents:
    """Python's `zipfile` gives no more of a file than its entry states, so the sizes checked here hold."""
    if path.stat().st_size > MAX_WHEEL_BYTES:
        raise StoreError(f"{file_name} is over the limit of {MAX_WHEEL_BYTES // 2**20} MiB for a wheel.")
    try:
        _check_directory(path, file_name)
        with zipfile.ZipFile(path) as wheel:
            entries = wheel.infolist()
            _check_entries(entries, file_name)
            found = [each for each in entries if re.fullmatch(r"[^/]+\.dist-info/METADATA", each.filename)]
            if len(found) != 1:
                raise zipfile.BadZipFile(f"a wheel has one .dist-info/METADATA, and it has {len(found)}")
            with wheel.open(found[0]) as file:
                metadata = parse_metadata(file.read(MAX_METADATA_BYTES + 1), file_name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise StoreError(f"{file_name} is damaged: {error}.") from None
    imports = sorted({match[1] for each in entries if (match := _TOP_LEVEL.fullmatch(each.filename))})
    return Contents(metadata, imports, sum(each.file_size for each in entries))


def parse_metadata(content: bytes, file_name: str) -> Metadata:
    headers = email.parser.BytesHeaderParser().parsebytes(content)
    lines = [str(line) for line in headers.get_all("Requires-Dist", [])]
    if len(content) > MAX_METADATA_BYTES or len(lines) > MAX_REQUIREMENTS:
        limits = f"{MAX_METADATA_BYTES // 2**20} MiB and {MAX_REQUIREMENTS:,} requirements"
        raise StoreError(f"The metadata of {file_name} is over the limits of {limits}.")
    try:
        # As pip does, this passes over the mistakes in requirements that only an extra has.
        requires = [each for line in lines if (each := _parse_unless_extra(line))]
    except InvalidRequirement as error:
        raise StoreError(f"{file_name} is damaged: {str(error).splitlines()[0]}.") from None
    return Metadata(
        canonicalize_name(str(headers.get("Name", ""))),
        tuple(requires),
        str(headers.get("Requires-Python", "")),
        frozenset(canonicalize_name(str(each)) for each in headers.get_all("Provides-Extra", [])),
    )


def parse_requirement(line: str) -> Requirement:
    """One whose marker can be evaluated. Raises InvalidRequirement."""
    if len(line) > MAX_REQUIREMENT_CHARS:
        raise InvalidRequirement(f"A requirement may have {MAX_REQUIREMENT_CHARS:,} characters")
    try:
        requirement = Requirement(" ".join(line.split()))
        BROWSER.needs(requirement)
    except (ValueError, KeyError, RecursionError) as error:
        raise InvalidRequirement(str(error)) from None
    return requirement


def _parse_unless_extra(line: str) -> Requirement | None:
    try:
        return parse_requirement(line)
    except InvalidRequirement:
        if "extra" not in line.partition(";")[2]:
            raise
        return None


def _check_directory(path: Path, file_name: str) -> None:
    """Before it is opened, since that makes an object for each entry."""
    with path.open("rb") as file:
        end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    if end and end[zipfile._ECD_SIZE] > _MAX_DIRECTORY_BYTES:  # type: ignore[attr-defined]
        raise _too_many_files(file_name)


def _check_entries(entries: list[zipfile.ZipInfo], file_name: str) -> None:
    if len(entries) > MAX_FILES:
        raise _too_many_files(file_name)
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise StoreError(f"{file_name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB.")
    for entry in entries:
        if (name := entry.filename).startswith("/") or ".." in name.split("/"):
            raise StoreError(f"{file_name} holds {name!r}, which would land outside the package's folder.")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("a wheel's files are stored or deflated")  # others inflate without bound


def _too_many_files(file_name: str) -> StoreError:
    return StoreError(f"{file_name} holds more than the limit of {MAX_FILES:,} files.")
