"""Runs entries natively and through the client, and gives each a verdict."""

import pickle
import random
import tempfile
import warnings
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from support.scripts import in_fork, start_client
from support.second_device import opened

_REFUSALS = ("not available in Torchyard", "not on the engine's list")
_BATCH = 1500


@dataclass
class Verdict:
    kind: str
    name: str
    samples: int = 0
    vacuous: int = 0  # samples that native PyTorch itself rejected as we had written them down
    refusals: list = field(default_factory=list)
    wordings: list = field(default_factory=list)  # the same exception type with another message
    faults: list = field(default_factory=list)

    @property
    def word(self):
        return "wrong" if self.faults else "refused" if self.refusals else "passes"


def _difference(ours, native, path=""):
    if isinstance(ours, dict) and isinstance(native, dict) and ours.keys() == native.keys():
        pairs = [(f"{path}.{name}", ours[name], native[name]) for name in ours]
    elif isinstance(ours, list) and isinstance(native, list) and len(ours) == len(native):
        pairs = [(f"{path}[{index}]", *pair) for index, pair in enumerate(zip(ours, native, strict=True))]
    else:
        return path, ours, native
    return next(_difference(a, b, where) for where, a, b in pairs if a != b)


def _is_refusal(outcome):
    return isinstance(outcome, dict) and any(words in outcome.get("message", "") for words in _REFUSALS)


def _judge(verdict, case, ours, native):
    verdict.samples += not case.get("extra")
    verdict.vacuous += "raised" in native[0] and not case.get("extra")
    for call, mine, theirs in zip(("first", "streamed", "other values"), ours, native, strict=True):
        if mine != theirs:
            path, got, expected = _difference(mine, theirs)
            text = f"{case['function']} ({call}){path}: {got!s:.400} instead of {expected!s:.400}"
            refusal = next((each for each in (mine, got) if _is_refusal(each)), None)
            if refusal is not None:
                verdict.refusals.append(refusal["message"])
            else:
                (verdict.wordings if path.endswith(".message") else verdict.faults).append(text)
            return


def _serve(entry, sources, device):
    from torchyard.engine.process.service import serve

    client, connection = start_client(entry, sources)
    serve(connection, opened(device))
    assert client.wait() == 0


def _through_client(cases, sources, device):
    with tempfile.TemporaryDirectory() as scratch:
        source, target, entry = (Path(scratch, name) for name in ("cases", "outcomes", "main.py"))
        source.write_bytes(pickle.dumps(cases))
        entry.write_text(
            f"from conformance.probe import run_file\nrun_file({str(source)!r}, {str(target)!r})\n"
        )
        if device == "cpu":
            _serve(entry, sources, device)
        else:  # the native runs must not see it
            assert in_fork(_serve, entry, sources, device) == 0
        return pickle.loads(target.read_bytes())


def verdicts(sources, wanted=lambda kind, name: True, most=None, seed=0, device="cpu"):
    """`most` limits each entry to that many samples, drawn with `seed`."""
    warnings.simplefilter("ignore")
    import torch

    from conformance import probe, samples

    def pick(items):
        return items if most is None or len(items) <= most else random.Random(seed).sample(items, most)

    found, waiting = [], []

    def settle():
        cases = [case for _, case in waiting]
        for (verdict, case), ours in zip(waiting, _through_client(cases, sources, device), strict=True):
            _judge(verdict, case, ours, probe.outcomes(case))
        waiting.clear()

    for (kind, name), cases_of in samples.entries().items():
        if wanted(kind, name):
            torch.manual_seed(seed)
            found.append(Verdict(kind, name))
            waiting += [(found[-1], case | {"exact": device == "cpu"}) for case in cases_of(pick)]
            if len(waiting) > _BATCH:
                settle()
    settle()
    return found


def save_slice(sources, target, most, seed, device):
    """The verdicts on every optimizer and a quarter of the other entries, for a test in another process."""

    def wanted(kind, name):
        return kind == "optimizer" or (zlib.crc32(name.encode()) + seed) % 4 == 0

    target.write_bytes(pickle.dumps(verdicts(sources, wanted, most, seed, device)))
