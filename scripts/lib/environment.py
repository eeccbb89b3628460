"""Makes `.venv`, and installs the pinned packages and this checkout into it."""

import re
import sys
from pathlib import Path

import torch_builds
from steps import ROOT, SetupError, attempt, run, say, when_changed

VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"

_SERVE_PINS = ROOT / "requirements/serve.txt"
_TEST_PINS = ROOT / "requirements/test.txt"
_RAY_PINS = ROOT / "requirements/ray.txt"
_TORCH_INDEXES = "https://download.pytorch.org/whl"
_PIP: tuple[str | Path, ...] = (PYTHON, "-m", "pip", "--disable-pip-version-check")
_INSTALL = (*_PIP, "install", "--no-compile")  # see compile_packages


def install_for_serving() -> None:
    if not (PYTHON.exists() and (VENV / "bin/pip").exists()):
        say("Creating .venv")
        if not attempt(sys.executable, "-m", "venv", VENV):
            raise SetupError("Could not create .venv. On Debian and Ubuntu, install python3-venv first.")
    # On Linux the usual build brings gigabytes of CUDA libraries, and needs a new driver. Elsewhere there is only one.
    if sys.platform == "linux" and _fit_torch():
        for stamp in (".serve-stamp", ".bytecode-stamp"):
            (VENV / stamp).unlink(missing_ok=True)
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
    say("Installing the server's packages")
    run(*_INSTALL, "--quiet", "--requirement", _SERVE_PINS)


def _fit_torch() -> bool:
    """Sees that the pinned packages will find, or bring, a PyTorch that fits. True if it changed what is installed."""
    (pin,) = re.findall(r"^torch==\S+", _SERVE_PINS.read_text(), re.MULTILINE)
    installed = torch_builds.installed(VENV)
    builds, why = torch_builds.fitting()
    # With no GPU in sight any build will do, so one is not thrown away while a driver is being updated.
    if installed and installed.pin == pin and (installed.build in builds or builds == [torch_builds.CPU]):
        return False
    if (build := builds[0]) != torch_builds.USUAL:
        say(f"Installing PyTorch's {build} build, since {why}")
        wanted = ("--no-deps", pin if build == torch_builds.CPU else f"{pin}+{build}")
        index = ("--retries=0", "--timeout=8", "--index-url", f"{_TORCH_INDEXES}/{build}")
        # It may be among the files that pip is set up to look at.
        if not (attempt(*_INSTALL, "--no-index", *wanted, quiet=True) or attempt(*_INSTALL, *index, *wanted)):
            instead = (
                "Keeping the build that is installed"
                if installed
                else "Taking your usual index's, of several GB"
            )
            say(f"PyTorch's {build} index is out of reach. {instead}")
            return False
    # Two versions of CUDA have packages with different names and the same files.
    stale = [path.name.partition("-")[0] for path in VENV.glob("lib/*/site-packages/nvidia_*.dist-info")]
    if stale := stale + ["torch"] * (installed is not None and build == torch_builds.USUAL):
        say(f"Removing the packages of PyTorch's former build, since {why}")
        run(*_PIP, "uninstall", "--quiet", "--yes", *stale)
    return True


def _install_checkout() -> None:
    run(*_INSTALL, "--quiet", "--no-deps", "--no-build-isolation", "--editable", ROOT)


def _install_test_packages() -> None:
    say("Installing the checks' packages")
    run(*_INSTALL, "--quiet", "--requirement", _TEST_PINS)


def _install_ray() -> None:
    say("Installing Ray")
    kept = ("--constraint", _SERVE_PINS, "--constraint", _TEST_PINS)
    run(*_INSTALL, "--quiet", "--requirement", _RAY_PINS, *kept)
