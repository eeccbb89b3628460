"""Reads a wheel, and decides whether the browser's Python can load it."""

import email.parser
import hashlib
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from packaging import tags
from torchyard.db import StoreError

PYTHON = (3, 14)
PLATFORM = "pyemscripten_2026_0_wasm32"
MAX_WHEEL_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 2**30

_PLATFORMS = [PLATFORM, PLATFORM.replace("pyemscripten", "pyodide")]
_INTERPRETER = "cp{}{}".format(*PYTHON)
_TAGS = {
    *tags.cpython_tags(PYTHON, [_INTERPRETER], _PLATFORMS),
    *tags.compatible_tags(PYTHON, _INTERPRETER, _PLATFORMS),
}
_MARKERS = {
    "extra": "",
    "implementation_name": "cpython",
    "os_name": "posix",
    "platform_machine": "wasm32",
    "platform_python_implementation": "CPython",
    "platform_system": "Emscripten",
    "python_full_version": "{}.{}.0".format(*PYTHON),
    "python_version": "{}.{}".format(*PYTHON),
    "sys_platform": "emscripten",
}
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


def fits_browser(file_name: str) -> bool:
    try:
        return not _TAGS.isdisjoint(parse_wheel_filename(file_name)[3])
    except InvalidWheelFilename as error:
        raise StoreError(f"{file_name} is not named as a wheel is: {error}.") from None


def read_wheel(path: Path) -> Package:
    if not fits_browser(path.name):
        raise StoreError(
            f"{path.name} is built for another Python or platform. The browser takes wheels that end in "
            f"py3-none-any.whl or {_INTERPRETER}-{PLATFORM}.whl; or add the source package, to have it built."
        )
    if path.stat().st_size > MAX_WHEEL_BYTES:
        raise StoreError(f"{path.name} is over the limit of {MAX_WHEEL_BYTES // 2**20} MiB for a wheel.")
    try:
        with zipfile.ZipFile(path) as wheel:
            _check_contents(wheel, path.name)
            files, depends = wheel.namelist(), _dependencies(wheel, path.name)
    except (zipfile.BadZipFile, InvalidRequirement, EOFError) as error:
        raise StoreError(f"{path.name} is damaged: {error}.") from None
    name, version, _, _ = parse_wheel_filename(path.name)
    imports = sorted({match[1] for file in files if (match := _TOP_LEVEL.fullmatch(file))})
    return Package(
        name, str(version), path.name, hashlib.sha256(path.read_bytes()).hexdigest(), imports, depends
    )


def _check_contents(wheel: zipfile.ZipFile, file_name: str) -> None:
    if sum(entry.file_size for entry in wheel.infolist()) > MAX_UNPACKED_BYTES:
        raise StoreError(f"{file_name} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB.")
    for name in wheel.namelist():
        if name.startswith("/") or ".." in name.split("/"):
            raise StoreError(f"{file_name} holds {name!r}, which would land outside the package's folder.")


def _dependencies(wheel: zipfile.ZipFile, file_name: str) -> list[str]:
    found = [name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
    if len(found) != 1:
        raise StoreError(
            f"{file_name} is damaged: a wheel has one .dist-info/METADATA, and it has {len(found)}."
        )
    metadata = email.parser.BytesHeaderParser().parsebytes(wheel.read(found[0]))
    requirements = [Requirement(str(line)) for line in metadata.get_all("Requires-Dist", [])]
    needed = [each for each in requirements if each.marker is None or each.marker.evaluate(_MARKERS)]
    return sorted({canonicalize_name(each.name) for each in needed})
