"""A pretrained language model through transformers, under `torchyard run`."""

import itertools
import sys
from collections.abc import Iterator
from typing import Any

from benchmarks.checks import check_against_native
from benchmarks.report import number, ratios, spread
from benchmarks.rig.bench import Bench
from benchmarks.rig.peers import Figures, TerminalPeer, in_terminal
from benchmarks.rounds import each, interleave

_TOKENS = 64
_STEPS = 2


def measure(bench: Bench) -> None:
    with (
        in_terminal() as native,
        in_terminal([sys.executable, "-m", "torchyard", "run", "--device", "cpu"]) as yard,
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

        compare("`from_pretrained` from a warm cache", "from_pretrained", 2, 1, itertools.repeat({}))
        # Each prompt is longer than all that has been written before, so that every length is new.
        prompts = ({"prompt": 8 + n * _TOKENS, "count": _TOKENS} for n in itertools.cycle(range(14)))
        written = compare("a token of `generate`", "generate", 1.5, _TOKENS, prompts)
        trips = each(written, "trips", 1 / _TOKENS)
        bench.report.judge("distilgpt2, a token of `generate`, round trips", trips, "at most", 3, "")
        compare("a fine-tuning step", "fine_tune", 1.2, _STEPS, itertools.repeat({"steps": _STEPS}))
    bench.report.table("distilgpt2, milliseconds", rows)
    bench.report.note(
        f"distilgpt2 runs under `torchyard run`, not in the browser. `generate` writes {_TOKENS} tokens greedily, at "
        "lengths that the run has not met before. A fine-tuning step trains every weight with AdamW on 4 x 64 tokens. "
        "`from_pretrained` is timed up to the first token's scores."
    )


def _asking(peer: TerminalPeer, name: str, rounds: list[dict[str, Any]]) -> Iterator[Figures]:
    return (peer.ask(f"language.{name}", **arguments) for arguments in rounds)
