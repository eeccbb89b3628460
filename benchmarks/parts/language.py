"""A pretrained language model through transformers, under `torchyard run`."""

import itertools
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from benchmarks.checks import check_against_native
from benchmarks.report import number, ratios, spread
from benchmarks.rig.bench import Bench
from benchmarks.rig.network import Proxy
from benchmarks.rig.peers import Figures, TerminalPeer, in_terminal
from benchmarks.rounds import each, interleave

_TOKENS = 64
_STEPS = 2
_MOST_MB = 5
_RUN = [sys.executable, "-m", "torchyard", "run"]


def measure(bench: Bench) -> None:
    with (
        in_terminal() as native,
        in_terminal([*_RUN, "--device", "cpu"]) as yard,
    ):
        peers = {"native": native, "Torchyard": yard}
        rows = {}

        def compare(
            title: str, name: str, reach: float, per: int, rounds: Iterator[dict[str, Any]]
        ) -> list[Figures]:
            """The first round warms up, and is not counted."""
            arguments = list(itertools.islice(rounds, bench.rounds + 1))
            turns = {peer: _asking(peers[peer], name, arguments).__next__ for peer in peers}
            results = {peer: figures[1:] for peer, figures in interleave(len(arguments), turns).items()}
            for ours, theirs in zip(results["Torchyard"], results["native"], strict=True):
                check_against_native(title, ours["values"], theirs["values"])
            times = {peer: each(figures, "seconds", 1000 / per) for peer, figures in results.items()}
            against = ratios(times["Torchyard"], times["native"])
            bench.report.judge(f"distilgpt2, {title}, time against native", against, "at most", reach, "x")
            trips = max(each(results["Torchyard"], "trips", 1 / per))
            rows[title] = {peer: spread(ms) for peer, ms in times.items()} | {"round trips": number(trips)}
            return results["Torchyard"]

        loaded = compare("`from_pretrained` from a warm cache", "from_pretrained", 2, 1, itertools.repeat({}))
        title = "distilgpt2, `from_pretrained`, through the client"
        bench.report.judge(title, each(loaded, "bytes", 1e-6), "under", _MOST_MB, " MB")
        rows["`from_pretrained` with `--server`"] = _load_from_a_server(bench, loaded[0]["values"])
        # Each prompt is longer than all that has been written before, so that every length is new.
        prompts = ({"prompt": 8 + n * _TOKENS, "count": _TOKENS} for n in itertools.cycle(range(14)))
        written = compare("a token of `generate`", "generate", 1.5, _TOKENS, prompts)
        trips = each(written, "trips", 1 / _TOKENS)
        bench.report.judge("distilgpt2, a token of `generate`, round trips", trips, "at most", 3, "")
        compare("a fine-tuning step", "fine_tune", 1.2, _STEPS, itertools.repeat({"steps": _STEPS}))
    bench.report.table("distilgpt2, milliseconds", rows)
    bench.report.note(
        f"distilgpt2, a download of 350 MB, runs under `torchyard run`. `generate` writes {_TOKENS} tokens greedily, at "
        "lengths that the run has not met before. A fine-tuning step trains every weight with AdamW on 4 x 64 tokens. "
        "`from_pretrained` is timed up to the first token's scores."
    )


def _load_from_a_server(bench: Bench, expected: list[float]) -> dict[str, str]:
    """The first load finds this machine's cache empty. All that crosses the network for it is counted."""
    with tempfile.TemporaryDirectory() as cache, closing(Proxy(bench.server.port)) as proxy:
        command = [*_RUN, "--server", bench.server.link("/", proxy.port)]
        with in_terminal(command, env=os.environ | {"HF_HUB_CACHE": cache}) as peer:
            peer.ask("meter.describe")
            before = proxy.bytes_fetched + proxy.bytes_sent
            check_against_native("with a server", peer.ask("language.from_pretrained")["values"], expected)
            moved = (proxy.bytes_fetched + proxy.bytes_sent - before) / 1e6
            rounds = [peer.ask("language.from_pretrained") for _ in range(bench.rounds)]
    title = "distilgpt2, a first `from_pretrained` with `--server`, through the client"
    bench.report.judge(title, [moved], "under", _MOST_MB, " MB")
    return {
        "Torchyard": spread(each(rounds, "seconds", 1000)),
        "round trips": number(max(each(rounds, "trips"))),
    }


def _asking(peer: TerminalPeer, name: str, rounds: list[dict[str, Any]]) -> Iterator[Figures]:
    return (peer.ask(f"language.{name}", **arguments) for arguments in rounds)
