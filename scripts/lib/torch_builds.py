"""Which builds of the pinned PyTorch this machine's NVIDIA driver and cards can run. Standard library only."""

import platform
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

CPU = "cpu"
USUAL = "cu130"
"""The one on PyPI."""


class _Needs(NamedTuple):
    driver: int
    capabilities: range
    """Compute capabilities, times ten."""
    on_arm: range


# In order of preference. `torch.cuda.PYTORCH_RELEASES_CODE_CC` has the capabilities, and a test compares them.
BUILDS = {
    USUAL: _Needs(580, range(75, 130), range(80, 130)),
    "cu126": _Needs(525, range(50, 100), range(80, 100)),
    "cu129": _Needs(525, range(75, 130), range(80, 130)),
}


class Installed(NamedTuple):
    pin: str
    build: str


def installed(venv: Path) -> Installed | None:
    for path in venv.glob("lib/*/site-packages/torch/version.py"):
        text = path.read_text()
        if version := re.search(r"^__version__ = ['\"]([\d.]+)", text, re.MULTILINE):
            cuda = re.search(r"^cuda\b.*= ['\"](\d+)\.(\d+)", text, re.MULTILINE)
            return Installed(f"torch=={version[1]}", f"cu{cuda[1]}{cuda[2]}" if cuda else CPU)
    return None


def fitting() -> tuple[list[str], str]:
    """The builds that fit, the best first, and what decides that."""
    cards = re.findall(r"^(\d+)[\d.]*, (\d+)\.(\d)$", _ask("driver_version,compute_cap"), re.MULTILINE)
    if not cards:
        # A driver that knows no `compute_cap` is too old for every build.
        if old := re.match(r"[1-4]\d\d\.", _ask("driver_version")):
            return [CPU], f"NVIDIA's driver {old[0][:-1]} is too old for CUDA builds, which need 525 or later"
        if any(Path("/dev").glob("nvidia[0-9]*")):
            return list(BUILDS), "there is an NVIDIA GPU"
        return [CPU], "there is no NVIDIA GPU"
    driver = int(cards[0][0])
    capabilities = {int(major + minor) for _, major, minor in cards}
    newest = max(capabilities)  # CUDA puts the fastest card first, and runs use only that one
    facts = f"NVIDIA's driver {driver} and a card of compute capability {newest / 10}"
    for wanted in (capabilities, {newest}):
        if builds := [name for name, needs in BUILDS.items() if _fits(needs, driver, wanted)]:
            return builds, f"this machine has {facts}"
    return [CPU], f"no CUDA build fits {facts}"


def _fits(needs: _Needs, driver: int, capabilities: set[int]) -> bool:
    known = needs.on_arm if platform.machine() == "aarch64" else needs.capabilities
    return driver >= needs.driver and capabilities <= set(known)


def _ask(fields: str) -> str:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
