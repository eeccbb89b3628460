"""What the figures were measured on."""

import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path

_SETTINGS = ("OMP_", "GOMP_", "MKL_", "KMP_", "MALLOC_")


def describe_machine() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    settings = [f"`{name}={value}`" for name, value in os.environ.items() if name.startswith(_SETTINGS)]
    return (
        f"{_processor()}, {cores} cores, {memory:.0f} GiB, {platform.system()} on {platform.machine()}, "
        f"Python {platform.python_version()}, PyTorch {version('torch')}, load {os.getloadavg()[0]:.1f} at the start."
        + (f" Set for every peer: {', '.join(settings)}." if settings else "")
    )


def _processor() -> str:
    if platform.system() == "Darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    name = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return name[1] if name else "An unnamed processor"
