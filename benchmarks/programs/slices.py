"""Measures what a feature costs, in slices with and without it that are so short that both meet the same machine."""

import statistics
from collections.abc import Callable

from benchmarks.programs.meter import Figures


def alternate(take: Callable[[bool], Figures], is_enough: Callable[[int], bool]) -> Figures:
    """`take` times one slice, with the feature or without. `is_enough` is given the number of pairs so far."""
    pairs: list[dict[bool, Figures]] = []
    while not is_enough(len(pairs)):
        order = (True, False) if len(pairs) % 2 else (False, True)
        pairs.append({is_on: take(is_on) for is_on in order})
    return {
        "ratio": statistics.median(pair[True]["seconds"] / pair[False]["seconds"] for pair in pairs),
        "trips": statistics.median(pair[True]["trips"] - pair[False]["trips"] for pair in pairs),
    }
