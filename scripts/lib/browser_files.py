"""Makes what the browser loads and git does not hold: the page, Pyodide, bytecode, wheels and torchvision's source."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from steps import ROOT, SetupError, run, say, when_changed

WEB = ROOT / "web"

_PINS = ROOT / "requirements/browser.txt"
_PYODIDE = ("--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14")
_TORCHVISION_PIN = ROOT / "requirements/torchvision.txt"
_TORCHVISION_PLATFORM = ("--platform=manylinux_2_28_x86_64", "--python-version=3.11")
_COMPILED = re.compile(r"\.so$|\.libs/")
_NODE = (20, 19)
_NOT_PAGE_SOURCES = {"node_modules", "dist", "python", "scripts", "tests", "wheels"}


def build(python: str | Path = sys.executable) -> None:
    """Bring them all up to date. `python` must have pip."""
    fetch_wheels(python)
    build_page()
    compile_python(python)


def fetch_wheels(python: str | Path) -> None:
    when_changed(WEB / "wheels/.stamp", [_PINS, _TORCHVISION_PIN], lambda: _download_wheels(python))


def build_page() -> None:
    when_changed(WEB / "dist/.stamp", _page_sources(), _build_page)


def compile_python(python: str | Path) -> None:
    """Ours, and PyTorch's if `python` has it. That counts even while pip hides it from a wheel's build."""
    ask = [python, "-c", "import sysconfig; print(sysconfig.get_path('platlib'))"]
    installed = Path(subprocess.run(ask, capture_output=True, text=True, check=True).stdout.strip())
    inputs = [
        WEB / "package-lock.json",
        *WEB.glob("scripts/bytecode.*"),
        *WEB.glob("python/**/*.py"),
        *ROOT.glob("server/torchyard/wire/*.py"),
        *installed.glob("torch/version.py"),
        *installed.glob("typing_extensions.py"),
    ]
    when_changed(WEB / "dist/bytecode/.stamp", inputs, lambda: _compile_python(installed))


def install_node_packages() -> None:
    when_changed(WEB / "node_modules/.stamp", [WEB / "package.json", WEB / "package-lock.json"], _npm_ci)


def _download_wheels(python: str | Path) -> None:
    say("Fetching the browser's Python packages")
    shutil.rmtree(WEB / "wheels", ignore_errors=True)
    download = (
        python,
        "-m",
        "pip",
        "download",
        "--quiet",
        "--no-deps",
        "--require-hashes",
        "--only-binary=:all:",
    )
    run(*download, *_PYODIDE, "--requirement", _PINS, "--dest", WEB / "wheels")
    # Installing torchvision would have pip replace any PyTorch but the one that it was compiled for.
    run(
        *download,
        *_TORCHVISION_PLATFORM,
        "--requirement",
        _TORCHVISION_PIN,
        "--dest",
        WEB / "wheels/unpacked",
    )
    (wheel,) = (WEB / "wheels/unpacked").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(wheel.parent, [name for name in archive.namelist() if not _COMPILED.search(name)])
    wheel.unlink()


def _page_sources() -> Iterator[Path]:
    for folder, subfolders, names in os.walk(WEB):
        if Path(folder) == WEB:
            subfolders[:] = set(subfolders) - _NOT_PAGE_SOURCES
        yield from (Path(folder, name) for name in names)


def _build_page() -> None:
    install_node_packages()
    say("Building the page")
    run("npm", "run", "--silent", "build", cwd=WEB)


def _compile_python(installed: Path) -> None:
    install_node_packages()
    say("Compiling the browser's Python")
    run("node", "scripts/bytecode.js", *([installed] if installed.is_dir() else []), cwd=WEB)


def _npm_ci() -> None:
    _require_node()
    say("Installing the page's packages")
    run("npm", "ci", "--include=dev", "--prefer-offline", "--no-audit", "--no-fund", cwd=WEB)


def _require_node() -> None:
    need = f"Building the page needs Node.js {_NODE[0]}.{_NODE[1]} or later, with npm"
    if not (shutil.which("node") and shutil.which("npm")):
        raise SetupError(f"{need}, and there is none on PATH. A built wheel needs neither.")
    version = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True).stdout.strip()
    if tuple(map(int, version.lstrip("v").split(".")[:2])) < _NODE:
        raise SetupError(f"{need}, and this is {version}.")
