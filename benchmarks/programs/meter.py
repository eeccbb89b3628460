"""Times a section of a script, and counts its round trips where there are any."""

from time import perf_counter
from typing import Any

import torch

Figures = dict[str, Any]

_yard: Any = getattr(torch, "yard", None)


def _count(name: str) -> int:
    return int(_yard.stats()[name]) if _yard else 0


def catch_up() -> None:
    """Wait for everything that is queued, so that the next section does not pay for it."""
    torch.ones(1).add(1).item()


def _traffic() -> int:
    return _count("bytes_sent") + _count("bytes_received")


class Meter:
    """Starts when made. End the section with a read, so that queued work is counted."""

    def __init__(self) -> None:
        self._trips, self._waited = _count("round_trips"), _count("waited_ms")
        self._bytes = _traffic()
        self._started = perf_counter()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._started

    def stop(self, **more: Any) -> Figures:
        """`busy` is the part of `seconds` that the script's own Python took, rather than waiting."""
        seconds, trips = self.seconds, _count("round_trips") - self._trips
        busy = seconds - (_count("waited_ms") - self._waited) / 1000
        return {"seconds": seconds, "busy": busy, "trips": trips, "bytes": _traffic() - self._bytes, **more}


def describe() -> Figures:
    return {"version": torch.__version__, "threads": torch.get_num_threads(), "yard": _yard is not None}


def gpu() -> Figures:
    return {"name": torch.cuda.get_device_name() if torch.cuda.is_available() else None}
