"""Which cell of a notebook is being written to, and the events that make its outputs.

web/src/protocol/cells.ts lists the events. What is printed does not pass through here: the host sends it to the cell
that has the focus.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from torchyard_client.stage.screen import screen

Event = dict[str, Any]


class Sink(Protocol):
    def focus(self, key: str | None) -> None: ...

    def publish(self, event: Event) -> None: ...


def cell_of(key: str | None) -> str | None:
    return key and key.partition(" ")[0]


def area_of(key: str | None, name: str) -> str | None:
    """The key of a part of that cell's outputs which is cleared and added to by itself, as a widget's is."""
    return key and f"{cell_of(key)} {name}"


class Outputs:
    def __init__(self) -> None:
        self.sink: Sink | None = None
        self._key: str | None = None
        self._threads_keys: dict[int, str | None] = {}
        """Of the threads other than the main one, while they write to a place of their own."""
        self._sinks_key: str | None = None
        self._lock = threading.RLock()

    @property
    def key(self) -> str | None:
        """The cell, or the area of one, that has the focus. Without one, output is text on the console."""
        return self._threads_keys.get(threading.get_ident(), self._key)

    def focus(self, key: str | None) -> None:
        if key != self._key and self.sink is not None:
            screen.settle()  # what was drawn belongs to the cell before
            screen.turn_to(cell_of(key))
            self._key = key
            self.align()

    def focused(self, key: str | None) -> AbstractContextManager[None]:
        """A thread other than the main one moves only its own focus."""
        is_main = threading.current_thread() is threading.main_thread()
        return self._focused(key) if is_main else self._focused_in_thread(key)

    @contextmanager
    def _focused(self, key: str | None) -> Iterator[None]:
        before = self._key
        self.focus(key)
        try:
            yield
        finally:
            self.focus(before)

    @contextmanager
    def _focused_in_thread(self, key: str | None) -> Iterator[None]:
        thread = threading.get_ident()
        before, is_nested = self.key, thread in self._threads_keys
        self._threads_keys[thread] = key
        try:
            self.align()
            yield
        finally:
            self._threads_keys[thread] = before
            if not is_nested:
                del self._threads_keys[thread]
            self.align()

    def align(self) -> None:
        """Give the sink the focus of the thread that is running."""
        with self._lock:
            if (key := self.key) != self._sinks_key and self.sink is not None:
                self._sinks_key = key
                self.sink.focus(key)

    def close(self) -> None:
        """From now on, output is text on the console."""
        with self._lock:
            self.sink = self._key = None

    def publish(self, kind: str, **fields: Any) -> None:
        with self._lock:
            if self.key is not None and self.sink is not None:
                self.align()
                self.sink.publish({"kind": kind, **fields})

    def add(self, output_type: str, **fields: Any) -> None:
        self.publish("output", output={"output_type": output_type, **fields})


outputs = Outputs()
