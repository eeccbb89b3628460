"""Turns what the operator names into a wheel for the browser, with pip and pyodide-build."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from torchyard.db import StoreError
from torchyard.packages.store import PYODIDE_VERSION
from torchyard.packages.targets import PLATFORM, PYTHON
from torchyard.packages.wheels import fits_browser

_PYTHON = "{}.{}".format(*PYTHON)
_ARCHIVES = (".tar.gz", ".tgz", ".zip")


class ToolMissing(StoreError):
    """pyodide-build is not installed, or runs on another Python than the browser's."""


def wheel_for(source: str, scratch: Path) -> Path:
    """The wheel itself, one built from a source package, or one downloaded by its name."""
    path = Path(source)
    if not path.exists():
        return _download(source, scratch / "downloaded")
    if path.is_dir():
        return _build(path, scratch / "built")
    if source.endswith(_ARCHIVES):
        return _build(_unpack(path, scratch / "source"), scratch / "built")
    if path.suffix != ".whl":
        raise StoreError(
            f"{path} is neither a wheel, a source archive ({', '.join(_ARCHIVES)}) nor a folder."
        )
    return path


def compiled(wheel: Path, scratch: Path) -> Path:
    """The wheel with bytecode in place of its sources, which imports faster."""
    folder = scratch / "compiled"
    folder.mkdir()
    copy = Path(shutil.copy(wheel, folder))
    _run([_pyodide("Compiling"), "py-compile", "--silent", str(copy)], "pyodide py-compile")
    result = next((path for path in folder.glob("*.whl") if path != copy), copy)
    if not fits_browser(result.name):
        raise ToolMissing(f"Compiling needs pyodide-build to run on Python {_PYTHON}, as the browser does.")
    return result


def _download(source: str, folder: Path) -> Path:
    try:
        is_name = not source.endswith((".whl", *_ARCHIVES)) and Requirement(source).url is None
    except InvalidRequirement:
        is_name = False
    if not is_name:
        raise StoreError(f"There is no file or folder {source}.")
    target = [f"--platform={PLATFORM}", f"--python-version={_PYTHON}", "--only-binary=:all:"]
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *target]
    _run([*command, "--dest", str(folder), source], f"Finding a wheel of {source} for the browser with pip")
    return next(folder.glob("*.whl"))


def _unpack(archive: Path, folder: Path) -> Path:
    try:
        shutil.unpack_archive(archive, folder, filter=None if archive.suffix == ".zip" else "data")
    except Exception as error:  # each format has errors of its own
        raise StoreError(f"{archive} cannot be unpacked: {error}.") from None
    entries = list(folder.glob("*"))
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _build(project: Path, folder: Path) -> Path:
    if not any((project / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise StoreError(f"{project.name} is no source package: it has neither pyproject.toml nor setup.py.")
    pyodide = _pyodide("Building a source package")
    _run([pyodide, "xbuildenv", "install", PYODIDE_VERSION], "pyodide xbuildenv install")
    _run([pyodide, "build", "--outdir", str(folder), str(project.resolve())], "pyodide build")
    wheels = list(folder.glob("*.whl"))
    if len(wheels) != 1:
        raise StoreError(f"pyodide build made {len(wheels)} wheels of {project.name}, and one was expected.")
    return wheels[0]


def _pyodide(purpose: str) -> str:
    places = os.pathsep.join([os.environ.get("PATH", ""), sysconfig.get_path("scripts")])
    if command := shutil.which("pyodide", path=places):
        return command
    raise ToolMissing(
        f"{purpose} needs pyodide-build on Python {_PYTHON}. "
        "Install Torchyard with its extra `packages`, or put the `pyodide` command on PATH."
    )


def _run(command: list[str], title: str) -> None:
    status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.__stderr__, check=False).returncode
    if status != 0:
        raise StoreError(f"{title} failed with status {status}. Its own message is above.")
