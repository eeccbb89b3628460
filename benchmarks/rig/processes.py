"""Starting and ending our own processes, and watching their CPU time and memory through /proc."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.checks import BenchmarkError
from benchmarks.command import say

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path.home() / ".cache/torchyard-benchmark"
"""What the compilers have made, on both sides. It is kept, so that only the first measurement waits for them."""
HAS_PROC = Path("/proc/self/stat").exists()

_QUIET_WINDOW_SECONDS = 0.2
_QUIET_CORES = 0.15
_QUIET_PATIENCE_SECONDS = 30
_SAMPLE_SECONDS = 0.02

T = TypeVar("T")


@contextmanager
def started(command: Sequence[str | Path], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """A process in a group of its own, all of which ends with the block."""
    process = subprocess.Popen(command, text=True, start_new_session=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(what: str, condition: Callable[[], T | None], seconds: float = 180) -> T:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise BenchmarkError(f"Waited {seconds} s in vain for {what}.")
        time.sleep(0.02)
    return value


def _stat(pid: int) -> list[str]:
    """The fields that follow the name, or none for a process that has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def descendants(root: int) -> list[int]:
    pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
    parents = {pid: int(fields[1]) for pid in pids if (fields := _stat(pid))}
    family = [root]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return family[1:]


def wait_until_quiet(patience: float = _QUIET_PATIENCE_SECONDS) -> None:
    """Wait until what we started is idle. After Run, for one, the page boots its next Python."""
    if not HAS_PROC:
        time.sleep(3)
        return

    def ticks(pids: list[int]) -> dict[int, int]:
        return {pid: int(fields[11]) + int(fields[12]) for pid in pids if (fields := _stat(pid))}

    def is_quiet() -> bool:
        before = ticks(descendants(os.getpid()))
        time.sleep(_QUIET_WINDOW_SECONDS)
        spent = sum(now - before.get(pid, 0) for pid, now in ticks(descendants(os.getpid())).items())
        return spent / os.sysconf("SC_CLK_TCK") <= _QUIET_CORES * _QUIET_WINDOW_SECONDS

    deadline = time.monotonic() + patience
    while not is_quiet():
        if time.monotonic() > deadline:
            return say("warning: the browser or the server stays busy, which may spoil the next figures")


class MemoryWatch:
    """The most that each group of processes has grown since the watch was made, sampled while it is on."""

    def __init__(self, groups: dict[str, list[int]]) -> None:
        self._groups = groups
        self._start = {pid: self._resident(pid) for pids in groups.values() for pid in pids}
        self.growth = dict.fromkeys(groups, 0)

    @contextmanager
    def on(self) -> Iterator[None]:
        done = threading.Event()
        sampler = threading.Thread(target=self._sample, args=[done])
        sampler.start()
        try:
            yield
        finally:
            done.set()
            sampler.join()

    def _sample(self, done: threading.Event) -> None:
        while not done.wait(_SAMPLE_SECONDS):
            for name, pids in self._groups.items():
                # A process that shrinks or ends, as an earlier run's does, must not hide one that grows.
                grown = sum(max(0, self._resident(pid) - self._start[pid]) for pid in pids)
                self.growth[name] = max(self.growth[name], grown)

    @staticmethod
    def _resident(pid: int) -> int:
        fields = _stat(pid)
        return int(fields[21]) * os.sysconf("SC_PAGE_SIZE") if fields else 0
