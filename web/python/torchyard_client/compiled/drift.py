"""Notices Python state that a step advances, which a replay would leave standing still."""

import gc
import os
import random
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from torchyard_client.core.errors import is_library

Gauge = tuple[str, Callable[[], Any]]


def _gauges() -> list[Gauge]:
    """For each generator and scheduler in existence, what advancing it is called and how to read it."""
    kinds: list[tuple[type, str, Callable[[Any], Any]]] = [
        (
            random.Random,
            "draws from Python's `random`; use torch.rand or torch.randint",
            random.Random.getstate,
        )
    ]
    if "numpy.random" in sys.modules:
        advice = "draws from NumPy's generator; use torch.rand or torch.randint"
        kinds.append((sys.modules["numpy.random"].BitGenerator, advice, _numpy_state))
    if "torch.optim.lr_scheduler" in sys.modules:
        advice = "steps a scheduler; step it between submissions, or pass it to run(scheduler=...)"
        scheduler = sys.modules["torch.optim.lr_scheduler"].LRScheduler
        kinds.append((scheduler, advice, lambda each: getattr(each, "last_epoch", None)))
    watched = tuple(kind for kind, _, _ in kinds)
    found = [each for each in gc.get_objects() if issubclass(type(each), watched)]
    return [
        (advice, lambda each=each, read=read: read(each))  # type: ignore[misc]
        for each in found
        for kind, advice, read in kinds
        if isinstance(each, kind)
    ]


def _numpy_state(generator: Any) -> Any:
    state = generator.state["state"]
    return [value.tobytes() if hasattr(value, "tobytes") else value for value in state.values()]


class DriftWatch:
    """While entered, compares every gauge after each line of the script and notes the first to move."""

    def __init__(self) -> None:
        self.found: tuple[str, str] | None = None  # what the step does, and where
        self._gauges = _gauges()
        self._readings = [read() for _, read in self._gauges]
        self._place = "its first line"

    def __enter__(self) -> "DriftWatch":
        self._outer = sys.gettrace()
        sys.settrace(self._enter_frame)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._outer)
        self._compare()

    def _enter_frame(self, frame: FrameType, event: str, argument: Any) -> Any:
        path = frame.f_code.co_filename
        ours = is_library[path] or path.startswith(os.path.dirname(random.__file__)) or "numpy" in path
        return None if ours or self.found else self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._compare()
        at = frame.f_back if event == "return" else frame
        while at is not None and is_library[at.f_code.co_filename]:
            at = at.f_back
        if at is not None:
            self._place = f"{os.path.basename(at.f_code.co_filename)}, line {at.f_lineno}"
        return self._on_line

    def _compare(self) -> None:
        for (advice, read), before in zip(self._gauges, self._readings, strict=True):
            if self.found is None and read() != before:
                self.found = (advice, self._place)
