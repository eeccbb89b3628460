"""Draw on the playground's canvas, and read the pointer and the keys.

The origin is the top left corner and y grows downwards. Colours are CSS strings, such as "tomato",
"#4f8cff" or "rgb(0 0 0 / 50%)". Without a browser nothing is shown and no input arrives.
"""

import struct as _struct
from typing import SupportsFloat as _Number

from torchyard_client import screen as _shapes
from torchyard_client.screen import screen as _screen

__all__ = [
    "button",
    "canvas",
    "circle",
    "clear",
    "clicked",
    "font",
    "height",
    "key",
    "line",
    "mouse",
    "rect",
    "text",
    "width",
]

_MAX_SIDE = 4096
_MAX_FONT_SIZE = 512
_INK = "#e6e9ef"
_pack = _shapes.GEOMETRY.pack


def canvas(w: _Number, h: _Number) -> None:
    """Set the canvas's size, 1 to 4096 a side. A new size empties it."""
    size = (_number("canvas", w), _number("canvas", h))
    if not all(1 <= side <= _MAX_SIDE for side in size):
        raise ValueError(f"ui.canvas() takes sides from 1 to {_MAX_SIDE}, but got {size[0]:g} by {size[1]:g}")
    _screen.resize(int(size[0]), int(size[1]))


def width() -> int:
    """The canvas's width."""
    return _screen.width


def height() -> int:
    """The canvas's height."""
    return _screen.height


def clear(color: str = "transparent") -> None:
    """Replace everything on the canvas with one colour."""
    if not isinstance(color, str):
        raise _color_error("clear", color)
    _screen.start_picture(color)


def rect(x: _Number, y: _Number, w: _Number, h: _Number, color: str = _INK) -> None:
    """Fill a rectangle whose top left corner is (x, y)."""
    _draw("rect", _shapes.RECT, x, y, w, h, color, "")


def circle(x: _Number, y: _Number, r: _Number, color: str = _INK) -> None:
    """Fill a circle around (x, y)."""
    _draw("circle", _shapes.CIRCLE, x, y, r, 0, color, "")


def line(x1: _Number, y1: _Number, x2: _Number, y2: _Number, color: str = _INK) -> None:
    """Draw a thin line from (x1, y1) to (x2, y2)."""
    _draw("line", _shapes.LINE, x1, y1, x2, y2, color, "")


def text(x: _Number, y: _Number, text: object, color: str = _INK) -> None:
    """Write one line of text that starts at x and stands on the baseline y."""
    _draw("text", _shapes.TEXT, x, y, _screen.font_size, 0, color, str(text))


def font(size: _Number) -> None:
    """Set the size of the text that follows, 1 to 512."""
    points = _number("font", size)
    if not 1 <= points <= _MAX_FONT_SIZE:
        raise ValueError(f"ui.font() takes a size from 1 to {_MAX_FONT_SIZE}, but got {points:g}")
    _screen.font_size = points


def button(x: _Number, y: _Number, w: _Number, h: _Number, label: object) -> bool:
    """Draw a button. True in the frame in which it was clicked."""
    left, top, across, down = (_number("button", value) for value in (x, y, w, h))

    def covers(point: tuple[float, float]) -> bool:
        return left <= point[0] < left + across and top <= point[1] < top + down

    was_clicked = _screen.was_clicked(covers)
    color = "#2a3140"
    if covers(_screen.pointer):
        color = "#4a5670" if _screen.pointer_down else "#363f52"
    _draw("button", _shapes.BUTTON, left, top, across, down, color, str(label))
    return was_clicked


def mouse() -> tuple[float, float, bool]:
    """Where the pointer or finger is, and whether it is down: (x, y, down)."""
    _screen.refresh_input()
    return (*_screen.pointer, _screen.pointer_down)


def clicked() -> bool:
    """True in a frame in which the canvas was clicked or touched."""
    return _screen.was_clicked(lambda point: True)


def key(name: str) -> bool:
    """Whether a key is held. Names are the browser's, in either case: "a", "ArrowLeft", "Enter", "Space"."""
    if not isinstance(name, str):
        raise TypeError(f"ui.key() takes a key's name, such as 'ArrowLeft', but got {type(name).__name__}")
    _screen.refresh_input()
    return _shapes.key_name(name) in _screen.keys


def _draw(
    name: str, kind: int, a: _Number, b: _Number, c: _Number, d: _Number, color: str, label: str
) -> None:
    if not isinstance(color, str):
        raise _color_error(name, color)
    try:
        geometry = _pack(kind, a, b, c, d)
    except _struct.error:
        geometry = b""
    # `struct` hides which argument it could not take, and why.
    _screen.add((geometry or _pack(kind, *(_number(name, value) for value in (a, b, c, d))), color, label))


def _number(name: str, value: _Number) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"ui.{name}() takes numbers for positions and sizes, but got {type(value).__name__}")
    return float(value)


def _color_error(name: str, color: object) -> TypeError:
    return TypeError(
        f"ui.{name}() takes a CSS colour, such as 'tomato' or '#4f8cff', but got {type(color).__name__}"
    )
