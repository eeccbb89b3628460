"""Events, timed on the engine, and streams. All work is in one order, so every stream is the same one."""

import contextlib
from typing import Any, Self

from torchyard_client.core.dispatch import query, tell
from torchyard_client.core.handle import Remote, new_remote
from torchyard_client.core.internals import id_of
from torchyard_client.core.keys import Loose
from torchyard_client.core.machine import synchronize


class Event:
    def __init__(
        self,
        enable_timing: Any = False,
        blocking: bool = False,
        interprocess: bool = False,
        device: Any = None,
    ) -> None:
        self.enable_timing = bool(enable_timing)
        self._recorded: Remote | None = None

    def record(self, stream: Any = None) -> None:
        self._recorded = new_remote()
        tell("keep_event", Loose(id_of(self._recorded)))

    def elapsed_time(self, end_event: "Event") -> float:
        """Milliseconds on the engine between this event and `end_event`."""
        if not (self.enable_timing and end_event.enable_timing):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if self._recorded is None or end_event._recorded is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return float(query("elapsed_time", self._recorded, end_event._recorded))

    def synchronize(self) -> None:
        synchronize()

    def query(self) -> bool:
        synchronize()
        return True

    def wait(self, stream: Any = None) -> None:
        """Later work follows this event in any case."""


class Stream:
    def __init__(self, device: Any = None, priority: int = 0) -> None:
        self.priority = priority

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def synchronize(self) -> None:
        synchronize()

    def wait_stream(self, other: Any) -> None:
        """Later work follows the other's in any case."""

    wait_event = wait_stream

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def is_capturing(self) -> bool:
        return False


_only = Stream()


def current_stream(device: Any = None) -> Stream:
    return _only


default_stream = current_stream


class StreamContext(contextlib.nullcontext[None]):
    def __init__(self, stream: Stream | None) -> None:
        super().__init__()


stream = StreamContext
