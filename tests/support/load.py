"""The tools of the load command and the benchmark, which tests use too."""

import sys

from support.server import ROOT

sys.path.append(str(ROOT))
try:
    from benchmarks import checks, page, report
    from benchmarks.load import client, cutter, faults, fuzz, models, nuisances, rig, term
    from benchmarks.rig import network, postgresql
finally:
    sys.path.remove(str(ROOT))

__all__ = [
    "checks",
    "client",
    "cutter",
    "faults",
    "fuzz",
    "models",
    "network",
    "nuisances",
    "page",
    "postgresql",
    "report",
    "rig",
    "term",
]


def keep_busy(joined):
    run = client.Client(joined)
    trainer = models.Trainer(run, models.MODELS["tiny"], 0)
    joined.send(run.message(*trainer.commands(10**8)))
