"""Which cell of a notebook is being written to, and the events that make its outputs.

web/src/protocol/cells.ts lists the events. What is printed does not pass through here: the host sends it to the cell
that has the focus.
"""

from collections.abc import Iterator
from contextlib import contextmanager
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
        self.key: str | None = None
        """The cell, or the area of one, that has the focus. Without one, output is text on the console."""

    def focus(self, key: str | None) -> None:
        if key != self.key and self.sink is not None:
            screen.settle()  # what was drawn belongs to the cell before
            screen.turn_to(cell_of(key))
            self.key = key
            self.sink.focus(key)

    @contextmanager
    def focused(self, key: str | None) -> Iterator[None]:
        before = self.key
        self.focus(key)
        try:
            yield
        finally:
            self.focus(before)

    def publish(self, kind: str, **fields: Any) -> None:
        if self.key is not None and self.sink is not None:
            self.sink.publish({"kind": kind, **fields})

    def add(self, output_type: str, **fields: Any) -> None:
        self.publish("output", output={"output_type": output_type, **fields})


outputs = Outputs()
