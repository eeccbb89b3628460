"""Logged values on their way to the page's charts."""

import operator
import time
from array import array
from typing import Any

from torchyard_client import scalars
from torchyard_client.stage.pending import pending, when_known

MAX_NAME_CHARS = 200
MAX_STEP = 10**15

Series = dict[tuple[str, str], "array[float]"]
"""For each writer's folder and name: a step, its value, the next step, and so on."""


class ScalarLog:
    def __init__(self) -> None:
        self.next_steps: dict[str, int] = {}

    def log(self, name: str, value: Any, step: Any) -> None:
        if not isinstance(name, str):
            raise TypeError(f"ui.log() takes a name first, such as 'loss', but got {type(name).__name__}")
        if not 0 < len(name) <= MAX_NAME_CHARS:
            raise ValueError(f"ui.log() takes a name of 1 to {MAX_NAME_CHARS} characters, not {len(name)}")
        at = self.next_steps.get(name, 0) if step is None else _whole(step)
        now = time.time()
        if type(value) is float and not pending.actions:
            scalars.announce(scalars.Scalar("", name, at, value, now))
        else:
            _check_number(name, value)
            when_known(value, lambda known: scalars.announce(scalars.Scalar("", name, at, known, now)))
        self.next_steps[name] = at + 1


def _whole(step: Any) -> int:
    try:
        number = int(step) if isinstance(step, float) and step.is_integer() else operator.index(step)
    except TypeError:
        raise TypeError(f"ui.log() takes a whole number as its step, but got {step!r:.50}") from None
    if abs(number) > MAX_STEP:
        raise ValueError(f"ui.log() takes steps up to {MAX_STEP:.0e}")
    return number


def _check_number(name: str, value: Any) -> None:
    if not hasattr(value, "__float__"):
        raise TypeError(f"ui.log({name!r}) takes a number or a tensor, but got {type(value).__name__}")
    shape = list(getattr(value, "shape", ()))
    if any(size != 1 for size in shape):
        raise ValueError(
            f"ui.log({name!r}) takes one value, but got shape {shape}. Log its .mean(), perhaps."
        )


def gather(logged: list[scalars.Scalar]) -> Series:
    series: Series = {}
    for run, tag, step, value, _ in logged:
        if (run, tag) not in series:
            series[run, tag] = array("d")
        series[run, tag].extend((step, value))
    return series
