"""Many runs that train at once, by themselves and beside runs that misbehave."""

import http.client
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import NamedTuple

from benchmarks.checks import PREPARED_TOLERANCE, BenchmarkError
from benchmarks.load.client import Site
from benchmarks.load.models import MODELS, Trainer
from benchmarks.load.nuisances import NUISANCES
from benchmarks.load.rig import Finding, Native, Subject, natively, own_bytes, subject, worst_error
from torchyard.engine.system import host

_CHUNK_STEPS = 10
_HEALTH_PAUSE_SECONDS = 0.02
_GPU_CHECKED_STEPS = 20
_GPU_TOLERANCE = 1e-3
"""cuDNN picks kernels by timing and sums in no fixed order, so on a GPU long runs drift apart."""


class Lesson(NamedTuple):
    model: str
    device: str
    runs: int
    seconds: float


def measure(lesson: Lesson, *, with_nuisances: bool) -> list[Finding]:
    native = natively(lesson.model, lesson.device, min(host.cores(), lesson.runs), seconds=lesson.seconds / 2)
    # Every run takes the same steps: about as many as would fill the time at the native rate.
    fitting = sum(peer.rate for peer in native) * lesson.seconds / lesson.runs
    steps = min(fitting, *(len(peer.losses) for peer in native)) // _CHUNK_STEPS * _CHUNK_STEPS
    seats = str(lesson.runs + len(NUISANCES))
    with subject(lesson.device, TORCHYARD_MAX_RUNS=seats) as server:
        findings = _teach(server, lesson, native, max(int(steps), _CHUNK_STEPS), with_nuisances)
        leaked = server.leaked_engines()
    return [*findings, Finding("engines left over", str(leaked), "0", leaked == 0)]


def _teach(
    server: Subject, lesson: Lesson, native: list[Native], steps: int, with_nuisances: bool
) -> list[Finding]:
    site, done = server.site, threading.Event()
    with ThreadPoolExecutor(lesson.runs + len(NUISANCES) + 1) as threads, ExitStack() as stack:
        stack.callback(done.set)
        clients = [stack.enter_context(site.run()) for _ in range(lesson.runs)]
        trainers = [
            Trainer(client, MODELS[lesson.model], n % len(native)) for n, client in enumerate(clients)
        ]
        ready_bytes = max(map(own_bytes, server.engines))
        fates = {name: threads.submit(act, site, done) for name, act in NUISANCES.items() if with_nuisances}
        health = threads.submit(_time_health, site, done)
        started = time.monotonic()

        def train(trainer: Trainer) -> float:
            while len(trainer.losses) < steps:
                trainer.train(_CHUNK_STEPS)
            return time.monotonic() - started

        durations = list(threads.map(train, trainers))
        used_bytes = 0 if with_nuisances else max(map(own_bytes, server.engines))
        done.set()
        notes = [Finding(name, fate.result()) for name, fate in fates.items()]

    checked, tolerance = (steps, PREPARED_TOLERANCE)
    if lesson.device != "cpu":
        checked, tolerance = _GPU_CHECKED_STEPS, _GPU_TOLERANCE
    error = max(
        worst_error(it.losses[:checked], native[n % len(native)].losses) for n, it in enumerate(trainers)
    )
    slowest = statistics.median(durations) / max(durations)
    rate, native_rate = lesson.runs * steps / max(durations), sum(peer.rate for peer in native)
    waits = health.result()
    late = statistics.quantiles(waits, n=100, method="inclusive")[-1] * 1000
    together = f"{rate / native_rate:.0%} ({rate:,.0f} and {native_rate:,.0f} steps a second)"
    findings = [
        Finding(
            "runs that finished", f"{len(durations)}, of {steps:,} steps each, in {max(durations):.1f} s"
        ),
        Finding(
            "largest relative error in a loss", f"{error:.1g}", f"at most {tolerance:g}", error <= tolerance
        ),
        Finding("slowest run's rate, of the median", f"{slowest:.0%}", "at least 50%", slowest >= 0.5),
        Finding(
            f"all runs' rate, of {len(native)} native processes'",
            together,
            "" if with_nuisances else "at least 70%",
            with_nuisances or rate >= 0.7 * native_rate,
        ),
        Finding(
            "`health`, 99th percentile",
            f"{late:.0f} ms, of {len(waits)} requests",
            "under 200 ms",
            late < 200,
        ),
    ]
    if with_nuisances:
        return findings + notes
    memory = f"{ready_bytes / 1e6:.0f} MB before training, {used_bytes / 1e6:.0f} MB after"
    return [*findings, Finding("an idle engine's own memory", memory, "under 100 MB", used_bytes < 100e6)]


def _time_health(site: Site, done: threading.Event) -> list[float]:
    waits: list[float] = []
    with closing(http.client.HTTPConnection(site.address.removeprefix("http://"), timeout=60)) as connection:
        while len(waits) < 2 or not done.wait(_HEALTH_PAUSE_SECONDS):
            asked = time.monotonic()
            connection.request("GET", "/api/v1/health")
            with connection.getresponse() as response:
                if response.read() and response.status != 200:
                    raise BenchmarkError(f"health answered with status {response.status}.")
            waits.append(time.monotonic() - asked)
    return waits
