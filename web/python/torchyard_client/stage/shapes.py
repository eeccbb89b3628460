"""How a shape is written down: its kind and four numbers, packed, and then its detail.

Most shapes' detail is just a colour. web/src/worker/display.ts and web/src/protocol/drawing.ts read all this.
"""

import struct
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torchyard_client.transport.session import Request

CLEAR, RECT, CIRCLE, LINE, TEXT, BUTTON, IMAGE, POINTS, POLYLINE = range(9)
GEOMETRY = struct.Struct("<5d")


class Scale(NamedTuple):
    """Maps `low` to level 0 and `high` to level `top`. None stands for the least or greatest finite value."""

    low: float | None
    high: float | None
    top: int


class Grid:
    """Numbers in row-major order, as float32 or as levels. They may still be on their way from the engine."""

    def __init__(self, source: bytes | Request, are_levels: bool = False) -> None:
        self.request = source if isinstance(source, Request) else None
        self.are_levels = are_levels
        self._data = source if isinstance(source, bytes) else None

    @property
    def data(self) -> bytes | None:
        """None if the call that should have made the tensor failed, which the script hears of elsewhere."""
        return self._data if self.request is None or self.request.result is None else self.request.result[0]


@dataclass(eq=False)
class Bulk:
    """The detail of a shape that has many numbers."""

    fields: dict[str, Any]
    grid: Grid
    count: int
    uses: bytes = b""  # for points, an index into their colours for each


Detail = str | tuple[str, str, float] | tuple[str, str, str, str, bool] | Bulk
"""A colour, ("pen", colour, width), ("label", colour, text, align, mono), or a `Bulk`."""


def palette(items: Sequence[Any]) -> tuple[list[Any], bytes]:
    """The distinct items, and for each item its index among them as a uint32."""
    distinct = list(dict.fromkeys(items))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, array("I", map(places.__getitem__, items)).tobytes()


class Batch:
    """Shapes that are painted together."""

    def __init__(self, width: int, height: int, shapes: list[Any], requests: list[Request]) -> None:
        self.width, self.height = width, height
        self.geometry: list[bytes] = shapes[0::2]
        self.details: list[Detail] = shapes[1::2]
        self.requests = requests
        self.is_repeat = False
        """Whether it is a frame's whole picture, and the same as the batch before it."""

    @property
    def is_ready(self) -> bool:
        return all(request.done for request in self.requests)

    def repeats(self, other: "Batch") -> bool:
        """Both must be ready."""
        return (
            (self.width, self.height, self.geometry) == (other.width, other.height, other.geometry)
            and GEOMETRY.unpack(self.geometry[0])[0] == CLEAR
            and all(map(_is_same, self.details, other.details))
        )


def _is_same(a: Detail, b: Detail) -> bool:
    if not (isinstance(a, Bulk) and isinstance(b, Bulk)):
        return a == b
    return (a.grid.data, a.grid.are_levels, a.uses, a.fields) == (
        b.grid.data,
        b.grid.are_levels,
        b.uses,
        b.fields,
    )
