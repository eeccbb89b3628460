"""Makes `.venv`, and installs the pinned packages and this checkout into it."""

import re
import shutil
import sys
from pathlib import Path

from steps import ROOT, SetupError, attempt, run, say, when_changed

VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"

_SERVE_PINS = ROOT / "requirements/serve.txt"
_TEST_PINS = ROOT / "requirements/test.txt"
_RAY_PINS = ROOT / "requirements/ray.txt"
_TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
_PIP: tuple[str | Path, ...] = (PYTHON, "-m", "pip", "--disable-pip-version-check")
_INSTALL = (*_PIP, "install", "--no-compile")  # see compile_packages


def install_for_serving() -> None:
    if not (PYTHON.exists() and (VENV / "bin/pip").exists()):
        say("Creating .venv")
        if not attempt(sys.executable, "-m", "venv", VENV):
            raise SetupError("Could not create .venv. On Debian and Ubuntu, install python3-venv first.")
    when_changed(VENV / ".serve-stamp", [_SERVE_PINS], _install_server_packages)
    when_changed(VENV / ".checkout-stamp", [ROOT / "pyproject.toml"], _install_checkout)


def install_for_testing() -> None:
    when_changed(VENV / ".test-stamp", [_TEST_PINS], _install_test_packages)


def install_for_long_tests() -> None:
    if sys.platform == "linux":  # the cluster's tests run nowhere else
        when_changed(VENV / ".ray-stamp", [_RAY_PINS], _install_ray)


def compile_packages() -> None:
    """Write the bytecode, which a confined engine cannot. pip would take one core, and the packages' own tests."""
    installed = [path for path in VENV.glob(".*-stamp") if path.name != ".bytecode-stamp"]
    when_changed(VENV / ".bytecode-stamp", installed, _compile)


def _compile() -> None:
    say("Compiling the packages")
    # It reports failure for any template or sample that is not valid Python, which does no harm.
    attempt(
        PYTHON, "-m", "compileall", "-qq", "-j0", "-x", "/site-packages/.*/tests/", VENV / "lib", quiet=True
    )


def _install_server_packages() -> None:
    # On Linux the usual build brings several gigabytes of CUDA libraries. Elsewhere it is already small.
    if sys.platform == "linux" and not _has_nvidia_gpu():
        _install_cpu_torch()
    say("Installing the server's packages")
    run(*_INSTALL, "--quiet", "--requirement", _SERVE_PINS)


def _has_nvidia_gpu() -> bool:
    if shutil.which("nvidia-smi"):
        return attempt("nvidia-smi", "--list-gpus", quiet=True)
    return any(Path("/dev").glob("nvidia[0-9]*"))


def _install_cpu_torch() -> None:
    (pin,) = re.findall(r"^torch==\S+", _SERVE_PINS.read_text(), re.MULTILINE)
    if attempt(*_INSTALL, "--no-deps", "--no-index", pin, quiet=True):
        return  # installed already, or among the files that pip is set up to look at
    say("Installing PyTorch's CPU build, since there is no NVIDIA GPU")
    if not attempt(
        *_INSTALL, "--no-deps", "--retries=0", "--timeout=8", "--index-url", _TORCH_CPU_INDEX, pin
    ):
        say("PyTorch's CPU index is out of reach. Taking your usual index's build, which can be several GB")


def _install_checkout() -> None:
    run(*_INSTALL, "--quiet", "--no-deps", "--no-build-isolation", "--editable", ROOT)


def _install_test_packages() -> None:
    say("Installing the checks' packages")
    run(*_INSTALL, "--quiet", "--requirement", _TEST_PINS)


def _install_ray() -> None:
    say("Installing Ray")
    kept = ("--constraint", _SERVE_PINS, "--constraint", _TEST_PINS)
    run(*_INSTALL, "--quiet", "--requirement", _RAY_PINS, *kept)
