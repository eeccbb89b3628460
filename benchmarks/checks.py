"""A figure counts only if the work behind it was right."""

from collections.abc import Sequence

EXACTLY = 0.0
PREPARED_TOLERANCE = 1e-4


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
