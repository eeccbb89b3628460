"""What this machine has, and what one of its processes uses. Only Linux tells the latter."""

import contextlib
import itertools
import math
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

_CGROUP = Path("/sys/fs/cgroup")
_PROCESSOR = ("vendor_id", "model name", "flags", "Features", "CPU part")


class Memory(NamedTuple):
    resident: int
    mapped: int
    """Private and writable address space, which is what RLIMIT_DATA bounds."""


def cores() -> int:
    """Those that this process may use, within a container's quota."""
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, (_CGROUP / "cpu.max").read_text().split())
        count = min(count, math.ceil(quota / period))
    return count


def processor() -> str:
    """Its maker, model and instruction sets."""
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        return "".join(line for line in itertools.takewhile(str.strip, lines) if line.startswith(_PROCESSOR))
    return ""


def memory_bytes() -> int:
    """All of it, within a container's limit."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            total = min(total, int((_CGROUP / name).read_text()))
    return total


def memory_of(pid: int) -> Memory | None:
    try:
        fields = dict(line.split(b":", 1) for line in _read(pid, "status").splitlines())
        private, shared, mapped = (
            1024 * int(fields[name].split()[0]) for name in (b"RssAnon", b"RssShmem", b"VmData")
        )
    except (OSError, KeyError, ValueError):
        return None
    return Memory(private + shared, mapped)


def memory_of_family(pid: int) -> int:
    """What is resident in a process and in all that its main thread has started."""
    memory = memory_of(pid)
    try:
        children = _read(pid, f"task/{pid}/children").split()
    except OSError:
        children = []
    return (memory.resident if memory else 0) + sum(memory_of_family(int(child)) for child in children)


def cpu_seconds_of(pid: int) -> float | None:
    """Of all its threads."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return time.clock_gettime(~pid << 3 | 2)  # the clock that `clock_getcpuclockid` would name
    return None


def main_thread_seconds_of(pid: int) -> float | None:
    try:
        return int(_read(pid, "schedstat").split()[0]) / 1e9
    except (OSError, IndexError):
        return None


def _read(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.read(8192)
