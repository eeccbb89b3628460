"""`torchyard check`: whether this machine can serve a class. It needs only PyTorch and msgpack.

It starts engines as `serve` does, runs scripts on them through the real client, and holds their numbers against
those of PyTorch itself on the CPU.
"""

import asyncio
import os
import shutil
import tempfile
import textwrap
import time

from torchyard.check import rig
from torchyard.check.trials import MODELS, Reference, trials
from torchyard.engine.process.probe import Findings
from torchyard.engine.system.builds import CompilerOptions
from torchyard.engine.system.limits import size
from torchyard.pool.base import EngineUnavailable, engine_options
from torchyard.pool.local import LocalPool
from torchyard.runs.policy import Policy


class _Report:
    def __init__(self) -> None:
        self.failed: list[str] = []

    def say(self, mark: str, name: str, text: str) -> None:
        head = f"{mark:<8}{name:<18}"
        lines = textwrap.wrap(text, 92, break_long_words=False, break_on_hyphens=False)
        print(head + f"\n{'':{len(head)}}".join(lines), flush=True)

    def fail(self, name: str, seen: object, advice: str = "") -> None:
        self.failed.append(name)
        self.say("FAILED", name, str(seen))
        if advice:
            self.say("", "  what to do", advice)


def run_check(device: str, policy: Policy) -> int:
    """Prints as it goes, and gives the exit status."""
    started, report = time.monotonic(), _Report()
    pool = LocalPool(engine_options(device))
    print("Loading PyTorch...", flush=True)
    with tempfile.TemporaryDirectory(prefix="torchyard-check-") as sources:
        asyncio.run(_check(pool, policy, sources, report))
    verdict = f"Failed: {', '.join(report.failed)}." if report.failed else "This machine works."
    print(f"{verdict} The check took {time.monotonic() - started:.0f} s.")
    return 1 if report.failed else 0


async def _check(pool: LocalPool, policy: Policy, sources: str, report: _Report) -> None:
    preparing = asyncio.create_task(_prepare(sources))
    try:
        await pool.start()
        assert pool.findings is not None
        _describe(pool, pool.findings, report)
        report.say("", "seats", policy.describe_seats(pool.capacity))
        reference = await preparing
        for trial in trials(pool.findings.device):
            try:
                outcome = await rig.on_engine(pool, trial.limits, sources, *trial.arguments)
                report.say("ok", trial.name, trial.judge(outcome.results, reference))
            except rig.Failed as error:
                report.fail(trial.name, error, trial.advice)
            else:
                for warning in dict.fromkeys(outcome.warnings):
                    report.say("warning", trial.name, f"Scripts will be warned: {warning}")
    except EngineUnavailable as error:
        report.fail("device", error)
    except rig.Failed as error:
        report.fail("PyTorch", error, "PyTorch itself does not work on the CPU. Reinstall it.")
    finally:
        preparing.cancel()
        await asyncio.gather(preparing, pool.close(), return_exceptions=True)


async def _prepare(sources: str) -> Reference:
    await rig.write_torch_sources(sources)
    reference: Reference = (await rig.natively("reference", "cpu", *MODELS)).results["cpu"]
    return reference


def _describe(pool: LocalPool, findings: Findings, report: _Report) -> None:
    if findings.fallback:
        report.fail("GPU", findings.fallback, "Mend that, or pass --device cpu to serve without the GPU.")
    report.say("ok", "device", pool.backend)
    if findings.card:
        how = "measured" if findings.measured else "assumed, since it could not be measured"
        memory = f"{size(findings.free_bytes)} of {size(findings.total_bytes)} are free"
        report.say(
            "ok",
            "GPU",
            f"{findings.card}. {memory}, and a context takes {size(findings.context_bytes)} ({how}).",
        )
    if gaps := pool.confinement_gaps:
        advice = "Only this machine may connect, unless you trust everyone and pass --allow-unconfined."
        report.say("warning", "confinement", f"{' '.join(gaps)} {advice}")
    else:
        report.say("ok", "confinement", "engines are kept from files, the network and other processes")
    if command := shutil.which(os.environ.get("CXX") or CompilerOptions.command):
        report.say("", "compiler", f"{command} is there to compile prepared steps; this check builds none")
    else:
        report.say("", "compiler", f"none, so prepared steps are slower. Install {CompilerOptions.command}.")
