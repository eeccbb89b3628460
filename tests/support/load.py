"""The load command's client and tools, which tests use too."""

import sys

from support.server import ROOT

sys.path.append(str(ROOT))
try:
    from benchmarks.load import client, cutter, faults, fuzz, models, nuisances, rig, term
    from benchmarks.rig import network, postgresql
finally:
    sys.path.remove(str(ROOT))

__all__ = [
    "client",
    "cutter",
    "faults",
    "fuzz",
    "models",
    "network",
    "nuisances",
    "postgresql",
    "rig",
    "term",
]


def keep_busy(joined):
    run = client.Client(joined)
    trainer = models.Trainer(run, models.MODELS["tiny"], 0)
    joined.send(run.message(*trainer.commands(10**8)))
