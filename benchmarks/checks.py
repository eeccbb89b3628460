"""A figure counts only if the work behind it was right."""

from collections.abc import Mapping, Sequence
from typing import Any

EXACTLY = 0.0
PREPARED_TOLERANCE = 1e-4

FIRST_LOSSES_TOLERANCE = 1e-3
_LAST_LOSS_TOLERANCE = 0.1
"""Both are relative, since a model that learns one batch by heart soon has a loss below any fixed tolerance."""


class BenchmarkError(Exception):
    """The benchmark cannot go on. The message says why."""


def check_against_native(
    what: str, ours: Sequence[float], native: Sequence[float], tolerance: float = EXACTLY
) -> None:
    """Compare as many values as both have: a timed loop goes further on the faster peer."""
    if not (ours and native):
        raise BenchmarkError(f"{what} gave no values to compare with native PyTorch.")
    for number, (value, expected) in enumerate(zip(ours, native, strict=False), 1):
        if not abs(value - expected) <= tolerance:
            raise BenchmarkError(
                f"WRONG RESULT in {what}: value {number} is {value!r}, and native PyTorch gives "
                f"{expected!r} (tolerance {tolerance:g})."
            )


def check_training(
    what: str, ours: Mapping[str, Any], native: Mapping[str, Any], tolerance: float = FIRST_LOSSES_TOLERANCE
) -> None:
    """Two results of `Trainer.timed`, for as many steps. By the last loss, rounding has had time to grow."""
    if (ours["steps"], len(ours["losses"])) != (native["steps"], len(native["losses"])):
        raise BenchmarkError(f"{what} did not take as many steps as native PyTorch.")
    for step, (value, expected) in enumerate(zip(ours["losses"], native["losses"], strict=True), 1):
        check_against_native(f"{what}, step {step}", [value], [expected], tolerance * abs(expected))
    last = native["last"]
    check_against_native(f"{what}, last step", [ours["last"]], [last], _LAST_LOSS_TOLERANCE * abs(last))
