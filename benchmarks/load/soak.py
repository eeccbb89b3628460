"""A light, steady load for a long time, to see whether any process keeps growing."""

import os
import statistics
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

from benchmarks.load.cutter import Cutter
from benchmarks.load.models import MODELS, Trainer
from benchmarks.load.rig import Finding, Subject, own_bytes
from benchmarks.rig.processes import descendants
from torchyard.engine.system import host

_ROUND_SECONDS = 0.2
_ROUNDS_A_VISIT = 10
_STEPS = 5
_FLAT_BYTES = 5e6


def soak(server: Subject, seconds: float) -> list[Finding]:
    """Three runs train throughout. Every two seconds their connections are cut, and a fourth comes and goes."""
    site, rounds = server.site, 0
    with closing(Cutter(urlsplit(site.address).port or 0)) as cutter, ExitStack() as stack:
        clients = [stack.enter_context(site.run(way, cutter.address)) for way in ("socket", "socket", "http")]
        trainers = [Trainer(client, MODELS["tiny"], 0) for client in clients]
        groups = {
            "the server": [server.pid],
            "the engines' parent": descendants(server.pid)[:1],
            "the three lasting engines": sorted(server.engines, key=own_bytes)[-len(clients) :],
        }
        samples: dict[str, list[int]] = {name: [] for name in groups}
        files: list[int] = []
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for trainer in trainers:
                trainer.train(_STEPS)
                trainer.losses.clear()
            rounds += 1
            if rounds % _ROUNDS_A_VISIT == 0:
                cutter.cut_now()
                with site.run() as visitor:
                    Trainer(visitor, MODELS["tiny"], 0).train(_STEPS)
            for name, pids in groups.items():
                samples[name].append(sum(map(_resident, pids)))
            files.append(len(os.listdir(f"/proc/{server.pid}/fd")))
            time.sleep(_ROUND_SECONDS)
    work = (
        f"{rounds * _STEPS * len(clients):,} steps, {rounds // _ROUNDS_A_VISIT} short runs and as many cuts"
    )
    findings = [Finding(f"in {seconds:g} seconds", work)]
    for name, series in samples.items():
        early, late = _early_and_late(series)
        change = f"{early / 1e6:.1f} MB, then {late / 1e6:.1f} MB"
        findings.append(Finding(f"memory of {name}", change, "grows under 5 MB", late - early < _FLAT_BYTES))
    early, late = _early_and_late(files)
    leaked = server.leaked_engines()
    return [
        *findings,
        Finding("the server's open files", f"{early}, then {late}", "no more", late <= early),
        Finding("engines left over", str(leaked), "0", not leaked),
    ]


def _resident(pid: int) -> int:
    return memory.resident if (memory := host.memory_of(pid)) else 0


def _early_and_late(series: list[int]) -> tuple[int, int]:
    """The medians of the third tenth, by when caches have filled, and of the last."""
    tenth = max(len(series) // 10, 1)
    return statistics.median_low(series[2 * tenth : 3 * tenth]), statistics.median_low(series[-tenth:])
