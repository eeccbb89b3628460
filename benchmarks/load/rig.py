"""What the parts share: a server of their own, native PyTorch as the oracle, and the form of a finding."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from benchmarks.checks import BenchmarkError
from benchmarks.load.client import Site
from benchmarks.rig.processes import ROOT, descendants, started, wait_for
from benchmarks.rig.server import serve
from torchyard.pool.environment import tuning

MIB = 2**20
SPARE_ENGINES = 2


class Finding(NamedTuple):
    what: str
    value: str
    target: str = ""
    met: bool = True


class Native(NamedTuple):
    rate: float
    losses: list[float]


class Subject(NamedTuple):
    """A server that this process started."""

    link: str
    pid: int

    @property
    def site(self) -> Site:
        return Site(self.link)

    @property
    def engines(self) -> list[int]:
        return descendants(self.pid)[1:]

    def leaked_engines(self) -> int:
        """How many are still there, beyond the spares, well after the last run has ended."""
        try:
            wait_for("engines to end", lambda: len(self.engines) <= SPARE_ENGINES, 20)
        except BenchmarkError:
            return len(self.engines) - SPARE_ENGINES
        return 0


@contextmanager
def subject(device: str = "cpu", **variables: str) -> Iterator[Subject]:
    with mock.patch.dict(os.environ, variables), serve(device) as server:
        yield Subject(server.link("/"), server.pid)


def natively(model: str, device: str, processes: int, *, seconds: float = 0, steps: int = 0) -> list[Native]:
    """Train in several processes at once. Each one's seed is its index."""
    with ExitStack() as stack:
        command = [sys.executable, "-m", "benchmarks.load.models", model, device]
        pipes = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "cwd": ROOT,
            "env": os.environ | tuning(),
        }
        peers = [stack.enter_context(started([*command, str(seed)], **pipes)) for seed in range(processes)]
        for peer in peers:
            if not (peer.stdout and peer.stdout.readline()):
                raise BenchmarkError("Native PyTorch did not start.")
        for peer in peers:
            print(seconds, steps, file=peer.stdin, flush=True)
        return [Native(**json.loads(peer.stdout.readline())) for peer in peers if peer.stdout]


def worst_error(losses: Sequence[float], native: Sequence[float]) -> float:
    """The largest relative difference. It is infinite if anything is left unchecked."""
    if not 0 < len(losses) <= len(native):
        return float("inf")
    errors = [abs(ours - theirs) / abs(theirs) for ours, theirs in zip(losses, native, strict=False)]
    return max(errors) if all(error < float("inf") for error in errors) else float("inf")


def own_bytes(pid: int) -> int:
    """The memory that a process shares with no other."""
    try:
        text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    except OSError:
        return 0
    return 1024 * sum(map(int, re.findall(r"^Private_\w+: +(\d+)", text, re.MULTILINE)))
