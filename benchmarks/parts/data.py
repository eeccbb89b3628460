"""Training from a DataLoader: Fashion-MNIST with augmentation, and a user's own Dataset."""

import gzip
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from benchmarks.checks import EXACTLY, PREPARED_TOLERANCE, BenchmarkError, check_against_native
from benchmarks.report import ratios, spread
from benchmarks.rig.bench import Bench
from benchmarks.rig.peers import Figures, TerminalPeer, in_terminal
from benchmarks.rig.server import TORCHYARD
from benchmarks.rounds import each, interleave, step_milliseconds

_BATCHES_A_SECOND, _MOST_BATCHES = 150, 850
_FASHION = "Fashion-MNIST with `random_split`, crop and flip"
_FILES = [f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")]


def measure(bench: Bench) -> None:
    own = [partial(peer.ask, "loading.own_dataset") for peer in (bench.yard, bench.native)]
    rows = {"a user's own `Dataset`": _compare(bench, "a user's own `Dataset`", own[0], own[1], EXACTLY)}
    with (
        in_terminal([bench.torchvision_python])
        if bench.torchvision_python
        else nullcontext(bench.native) as native
    ):
        if obstacle := _obstacle(bench, native):
            bench.report.row(f"{_FASHION}, time against native", "at most 1.5x", obstacle, None)
        else:
            rows[_FASHION] = _fashion_mnist(bench, native)
    bench.report.table(f"milliseconds a batch of 64, over {_batches(bench)} with the mlp", rows)


def _batches(bench: Bench) -> int:
    return min(_MOST_BATCHES, round(_BATCHES_A_SECOND * bench.seconds))


def _obstacle(bench: Bench, native: TerminalPeer) -> str | None:
    if not all((bench.fashion_mnist / name).is_file() for name in _FILES):
        return "needs `--fashion-mnist`, a folder with its files"
    if native.ask("loading.torchvision_version")["version"] is None:
        return "needs `--torchvision-python`, an interpreter with torchvision"
    return None


def _fashion_mnist(bench: Bench, native: TerminalPeer) -> dict[str, str]:
    add = [
        "datasets",
        "add",
        "fashion-mnist",
        str(bench.fashion_mnist),
        f"--data-dir={bench.server.data_dir}",
    ]
    if subprocess.run([*TORCHYARD, *add], stdout=sys.stderr, check=False).returncode != 0:
        raise BenchmarkError("Could not give Fashion-MNIST to the server.")
    with tempfile.TemporaryDirectory() as root:
        raw = Path(root, "FashionMNIST/raw")
        raw.mkdir(parents=True)
        for name in _FILES:
            content = gzip.decompress((bench.fashion_mnist / name).read_bytes())
            (raw / name.removesuffix(".gz")).write_bytes(content)
        facts, vision = native.ask("meter.describe"), native.ask("loading.torchvision_version")
        bench.report.note(
            f"Fashion-MNIST's native peer is torchvision {vision['version']} on PyTorch {facts['version']}, with "
            f"{facts['threads']} threads. Neither side has loader workers."
        )
        ours = partial(bench.yard.ask, "loading.fashion_mnist", root="data")
        theirs = partial(native.ask, "loading.fashion_mnist", root=root)
        # The peer may have another PyTorch, whose last digits differ.
        same_version = facts["version"] == bench.native.ask("meter.describe")["version"]
        return _compare(bench, _FASHION, ours, theirs, EXACTLY if same_version else PREPARED_TOLERANCE)


def _compare(
    bench: Bench, title: str, ours: Callable[..., Figures], native: Callable[..., Figures], tolerance: float
) -> dict[str, str]:
    peers = {"Torchyard": ours, "native": native}
    for peer in peers.values():
        peer(batches=3)  # imports, and reads the data
    results = interleave(
        bench.rounds, {name: partial(peer, batches=_batches(bench)) for name, peer in peers.items()}
    )
    for figures in results["Torchyard"]:
        check_against_native(title, figures["losses"], results["native"][0]["losses"], tolerance)
    times = {name: step_milliseconds(rounds) for name, rounds in results.items()}
    samples, trips = results["Torchyard"][0]["samples"], max(each(results["Torchyard"], "trips"))
    bench.report.judge(f"{title}, round trips for {samples:,} samples", [trips], "under", samples / 20, "")
    slowdown = ratios(times["Torchyard"], times["native"])
    bench.report.judge(f"{title}, time against native", slowdown, "at most", 1.5, "x")
    return {name: spread(milliseconds) for name, milliseconds in times.items()}
