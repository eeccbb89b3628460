"""Peers take turns, so that they all meet the same machine."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from benchmarks.rig.peers import Figures

T = TypeVar("T")


def interleave(rounds: int, turns: Mapping[str, Callable[[], T]]) -> dict[str, list[T]]:
    """Each turn's result in each round. Every other round goes backwards, so that none is always first."""
    results: dict[str, list[T]] = {name: [] for name in turns}
    for number in range(rounds):
        for name in list(turns)[:: -1 if number % 2 else 1]:
            results[name].append(turns[name]())
    return results


def step_milliseconds(results: Iterable[Figures], clock: str = "seconds") -> list[float]:
    return [1000 * figures[clock] / figures["steps"] for figures in results]


def each(results: Iterable[Figures], name: str, scale: float = 1) -> list[float]:
    return [scale * figures[name] for figures in results]


def steps_for(seconds: float, run: Callable[..., Figures]) -> int:
    """How many steps `run` takes in about this long."""
    steps = 20
    while (took := run(steps=steps)["seconds"]) < 0.1:
        steps *= 4
    return max(20, round(float(steps * seconds / took)))


def describe_tier(results: Iterable[Figures]) -> str:
    """The tier in which a prepared step's timed runs ended, and why where that is not the compiled one."""
    tiers = (
        ": ".join(filter(None, [stats["tier"], stats["tier_reason"]]))
        for stats in (figures["stats"] for figures in results)
    )
    return ", then ".join(dict.fromkeys(tiers))


def describe_rounds(rounds: int) -> str:
    if rounds == 1:
        return "One round only."
    return f"Medians of {rounds} rounds."
