"""The load command's client and tools, which tests use too."""

import sys

from support.server import ROOT

sys.path.append(str(ROOT))
try:
    from benchmarks.load import client, cutter, faults, fuzz, models, nuisances, rig
finally:
    sys.path.remove(str(ROOT))

__all__ = ["client", "cutter", "faults", "fuzz", "models", "nuisances", "rig"]
