"""Logged numbers. Whatever shows them live, a script too, hears of each through `listeners`, in order."""

from collections.abc import Callable
from typing import NamedTuple


class Scalar(NamedTuple):
    run: str  # a SummaryWriter's folder, or nothing for `ui.log`
    tag: str
    step: int
    value: float
    walltime: float


listeners: list[Callable[[Scalar], None]] = []


def announce(scalar: Scalar) -> None:
    for listener in listeners:
        listener(scalar)
