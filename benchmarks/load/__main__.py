"""Loads a server that it starts on loopback, and checks the outcome. Each part stops by itself."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.checks import BenchmarkError
from benchmarks.command import _between, names_among, run_command, say
from benchmarks.load import crowd, faults, fuzz, soak, term
from benchmarks.load.models import MODELS
from benchmarks.load.rig import Finding, natively, subject
from benchmarks.machine import describe_machine
from benchmarks.rig.processes import HAS_PROC, ROOT

_PAGE = ROOT / "docs/host/capacity.md"
_PIECE = 50_000

Options = argparse.Namespace


def _class(options: Options, *, with_nuisances: bool = False) -> list[Finding]:
    lesson = crowd.Lesson(options.model, "cpu", options.runs, options.seconds)
    return crowd.measure(lesson, with_nuisances=with_nuisances)


def _gpu(options: Options) -> list[Finding]:
    import torch

    if not torch.cuda.is_available():
        return []
    lesson = crowd.Lesson("cnn", "cuda", options.runs, options.seconds)
    beside = crowd.measure(lesson, with_nuisances=True)
    return [
        Finding("device", torch.cuda.get_device_name()),
        *crowd.measure(lesson, with_nuisances=False),
        *(finding._replace(what=f"beside nuisances: {finding.what}") for finding in beside),
    ]


def _faults(options: Options) -> list[Finding]:
    (native,) = natively("tiny", "cpu", 1, steps=faults.STEPS_A_FAULT * (options.faults + 5))
    with subject() as server:
        return faults.inject(server, native.losses, options.faults, options.seed)


def _fuzz(options: Options) -> list[Finding]:
    kept: Path | None = options.tally
    tally = Counter[str](json.loads(kept.read_text()) if kept and kept.exists() else {})
    with subject(**fuzz.LIMITS) as server:
        while (left := options.messages - fuzz.answered(tally)) > 0:
            tally += fuzz.piece(server, min(left, _PIECE), options.seed + tally["pieces"]) + Counter(pieces=1)
            say(f"{fuzz.answered(tally):,} answered")
            if kept:
                kept.write_text(json.dumps(tally))
    return fuzz.findings(tally)


def _soak(options: Options) -> list[Finding]:
    with subject() as server:
        return soak.soak(server, options.soak_seconds)


def _term(options: Options, database: str) -> list[Finding]:
    return term.play(database, options.students, options.weeks, options.seed)


_PARTS: dict[str, Callable[[Options], list[Finding]]] = {
    "class": _class,
    "nuisances": lambda options: _class(options, with_nuisances=True),
    "faults": _faults,
    "term": lambda options: _term(options, "sqlite"),
    "term-postgresql": lambda options: _term(options, "postgresql"),
    "gpu": _gpu,
    "fuzz": _fuzz,
    "soak": _soak,
}


def _options() -> Options:
    parser = argparse.ArgumentParser(prog="scripts/load", description=__doc__)
    add, default = parser.add_argument, " (default: %(default)s)"
    add("--parts", type=names_among(_PARTS), default=list(_PARTS), help=f"some of {','.join(_PARTS)}")
    add("--write", action="store_true", help="put each part's table into docs/host/capacity.md")
    add("--runs", type=_between(1, 200), default=30, help="in the class" + default)
    add("--model", choices=list(MODELS), default="mlp", help="that the class trains on the CPU" + default)
    add("--seconds", type=_between(1.0, 300.0), default=20.0, help="for which it trains, roughly" + default)
    add("--faults", type=_between(1, 10_000), default=200, help="to inject" + default)
    add("--students", type=_between(30, 1000), default=300, help="in the term" + default)
    add("--weeks", type=_between(5, 52), default=12, help="of the term" + default)
    add("--messages", type=_between(1, 10**8), default=10**6, help="to fuzz with" + default)
    add(
        "--tally", type=Path, help="a file in which the fuzzer keeps its count, so that it can stop and go on"
    )
    add("--soak-seconds", type=_between(5.0, 86_400.0), default=600.0, help="of the soak" + default)
    add("--seed", type=int, default=0, help="of the faults, the term and the fuzz" + default)
    return parser.parse_args()


def _table(findings: list[Finding], machine: str) -> str:
    if not findings:
        return "Not run: there was no GPU.\n"
    rows = [
        f"| {it.what} | {it.value} | {it.target}{'' if it.met else ': **missed**'} |\n" for it in findings
    ]
    return "".join(["| what | measured | target |\n| --- | --- | --- |\n", *rows, f"\n{machine}\n"])


def main() -> None:
    options, missed = _options(), []
    if not HAS_PROC:
        raise BenchmarkError("The load command watches processes through /proc, which only Linux has.")
    for name in options.parts:
        say(name)
        machine = describe_machine()
        findings = _PARTS[name](options)
        missed += [f"{name}: {finding.what}" for finding in findings if not finding.met]
        print(f"## {name}\n\n{(table := _table(findings, machine))}", flush=True)
        if options.write:
            before, start, rest = _PAGE.read_text().partition(f"<!-- {name} -->\n")
            _PAGE.write_text(before + start + table + rest[rest.index("<!-- end -->") :])
    if missed:
        sys.exit("Missed: " + "; ".join(missed))


run_command(main)
