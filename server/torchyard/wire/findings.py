"""What the engine has found out about a loss that is not finite. The client adds the lines, and the words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

REMEMBERED_CALLS = 10_000
"""The engine can repeat this many of the latest calls, and the client knows their lines."""


class Place(NamedTuple):
    """A call, or one operation of the prepared step that it ran."""

    operation: str
    position: int
    signature: int
    program: int | None = None  # its handle
    step_index: int | None = None  # among the program's operations


class Range(NamedTuple):
    """Of a tensor or a number. `low` and `high` leave out what is not finite."""

    low: float | None
    high: float | None
    size: int
    nans: int = 0
    infinities: int = 0
    zeros: int = 0


class Finding(NamedTuple):
    """`kind` is one of these, and says what `place` is:

    - `forward`: the operation that made the first value which was not finite, and which reached the loss
    - `backward`: the operation whose gradient was not finite, though the loss was
    - `mask`: the operation that could not bear a mask of infinities, made at `source`
    - `data`, `weights`: the operation that was given such values, made at `source`
    - `update`: what last wrote to the weights that are not finite
    - `loss`, `gradient`: the backward pass or the read, where repeating the calls did not show a cause
    """

    kind: str
    place: Place
    inputs: Sequence[Range] = ()
    source: Place | None = None
    made: Range | None = None  # the result or gradient, or the data or weights
    dtype: str = "float32"
    largest_weight: float = 0.0
    is_masked: bool = False  # `backward`: its forward result was not finite either, and was masked away
    is_exact: bool = True  # or else some input had been overwritten, and its present value stood in


class Report(NamedTuple):
    finding: Finding
    value: float
    position: int
    is_loss: bool  # or else it is any number that the script read, and matters only if that is logged


def read_report(data: Sequence[Any]) -> Report:
    kind, place, inputs, source, made, *rest = data[0]
    ranges = [Range(*each) for each in inputs]
    finding = Finding(kind, Place(*place), ranges, source and Place(*source), made and Range(*made), *rest)
    return Report(finding, *data[1:])
