"""Show a model learning: draw on the canvas, steer with controls, chart numbers, and inspect.

The origin is the top left corner and y grows downwards. Colours are CSS strings, such as "tomato",
"#4f8cff" or "rgb(0 0 0 / 50%)". Without a browser nothing is shown and no input arrives.
"""

import struct as _struct
import sys as _sys
from collections.abc import Callable as _Callable
from collections.abc import Iterable as _Iterable
from collections.abc import Mapping as _Mapping
from collections.abc import Sequence as _Sequence
from contextlib import AbstractContextManager as _Context
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any
from typing import SupportsFloat as _Number

from torchyard_client.stage import controls as _controls
from torchyard_client.stage import screen as _screens
from torchyard_client.stage import shapes as _shapes
from torchyard_client.stage.screen import screen as _screen
from torchyard_client.transport import stepping as _stepping
from torchyard_client.transport.session import session as _session

if _TYPE_CHECKING:
    from torchyard_client.rewinding.history import History as _History

__all__ = [
    "action",
    "button",
    "canvas",
    "checkbox",
    "circle",
    "clear",
    "clicked",
    "describe",
    "font",
    "heatmap",
    "height",
    "history",
    "image",
    "inspect",
    "key",
    "line",
    "log",
    "mouse",
    "points",
    "polyline",
    "record",
    "rect",
    "select",
    "slider",
    "text",
    "time_step",
    "width",
]

_MAX_SIDE = 4096
_MAX_FONT_SIZE = 512
_INK = "#e6e9ef"
_LINE_WIDTH = 1.5

# `rect`, `circle` and `line` are called thousands of times a frame, so they do `_screen.add`'s work themselves.
_pack = _shapes.GEOMETRY.pack
_RECT, _CIRCLE, _LINE = _shapes.RECT, _shapes.CIRCLE, _shapes.LINE
_queue = _screen.shapes
_extend = _queue.extend
_FULL = 2 * _screens.MAX_BATCH_SHAPES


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
    _screen.start_picture(_color("clear", color))


def rect(x: _Number, y: _Number, w: _Number, h: _Number, color: str = _INK) -> None:
    """Fill a rectangle whose top left corner is (x, y)."""
    try:
        _extend((_pack(_RECT, x, y, w, h), color if type(color) is str else _color("rect", color)))
    except _struct.error:
        _extend((_geometry("rect", _RECT, x, y, w, h), _color("rect", color)))
    if not 2 < len(_queue) < _FULL:
        _screen.mind_batch()


def circle(x: _Number, y: _Number, r: _Number, color: str = _INK) -> None:
    """Fill a circle around (x, y)."""
    try:
        _extend((_pack(_CIRCLE, x, y, r, 0.0), color if type(color) is str else _color("circle", color)))
    except _struct.error:
        _extend((_geometry("circle", _CIRCLE, x, y, r, 0), _color("circle", color)))
    if not 2 < len(_queue) < _FULL:
        _screen.mind_batch()


def line(
    x1: _Number, y1: _Number, x2: _Number, y2: _Number, color: str = _INK, width: _Number = _LINE_WIDTH
) -> None:
    """Draw a line from (x1, y1) to (x2, y2)."""
    pen: _shapes.Detail = color
    if width is not _LINE_WIDTH or type(color) is not str:
        thickness = _number("line", width)
        if not thickness > 0:  # or NaN, as when it comes from a model that has diverged
            return
        pen = ("pen", _color("line", color), min(thickness, _MAX_SIDE))
    try:
        _extend((_pack(_LINE, x1, y1, x2, y2), pen))
    except _struct.error:
        _extend((_geometry("line", _LINE, x1, y1, x2, y2), pen))
    if not 2 < len(_queue) < _FULL:
        _screen.mind_batch()


def text(
    x: _Number, y: _Number, text: object, color: str = _INK, *, align: str = "left", mono: bool = False
) -> None:
    """Write one line of text on the baseline y. `align` says whether x is its "left", "center" or "right"."""
    if align not in ("left", "center", "right"):
        raise ValueError(f"ui.text() aligns 'left', 'center' or 'right', but got {align!r:.50}")
    label = ("label", _color("text", color), str(text), align, bool(mono))
    _screen.add(_geometry("text", _shapes.TEXT, x, y, _screen.font_size, 0), label)


def image(
    x: _Number,
    y: _Number,
    w: _Number,
    h: _Number,
    tensor: _Any,
    *,
    low: float = 0.0,
    high: float | None = None,
    smooth: bool = False,
) -> None:
    """Draw a tensor of shape [H, W], or [C, H, W] with 1, 3 or 4 channels, in a rectangle. Never waits.

    `low` is black and `high` is white. `high` is 1, or 255 for bytes, unless given.
    """
    from torchyard_client.stage import pictures

    geometry = _geometry("image", _shapes.IMAGE, x, y, w, h)
    _screen.add_bulk(geometry, pictures.image(tensor, low, high, smooth))


def heatmap(
    x: _Number,
    y: _Number,
    w: _Number,
    h: _Number,
    tensor: _Any,
    *,
    low: float | None = None,
    high: float | None = None,
    colors: _Sequence[str] | None = None,
    smooth: bool = True,
) -> None:
    """Colour a rectangle by a tensor of shape [H, W], with row 0 on top. Never waits.

    `colors` lists hex colours from `low` to `high`, which are the tensor's own range unless given.
    """
    from torchyard_client.stage import pictures

    geometry = _geometry("heatmap", _shapes.IMAGE, x, y, w, h)
    _screen.add_bulk(geometry, pictures.heatmap(tensor, low, high, colors, smooth))


def points(xy: _Any, r: _Number, color: str | _Sequence[str] = _INK) -> None:
    """Fill a circle at each row of an [N, 2] tensor or list of pairs, in one colour or one each. Never waits."""
    from torchyard_client.stage import pictures

    geometry = _geometry("points", _shapes.POINTS, 0, 0, r, 0)
    if bulk := pictures.points(xy, color):
        _screen.add_bulk(geometry, bulk)


def polyline(xy: _Any, color: str = _INK, width: _Number = _LINE_WIDTH) -> None:
    """Draw a line through the rows of an [N, 2] tensor or list of pairs. NaN breaks it. Never waits."""
    from torchyard_client.stage import pictures

    geometry = _geometry("polyline", _shapes.POLYLINE, 0, 0, width, 0)
    if bulk := pictures.polyline(xy, _color("polyline", color)):
        _screen.add_bulk(geometry, bulk)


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
    _screen.add(_pack(_shapes.BUTTON, left, top, across, down), ("label", color, str(label), "center", False))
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
    return _screens.key_name(name) in _screen.keys


def slider(
    label: str,
    low: float,
    high: float,
    value: float | None = None,
    *,
    step: float | None = None,
    log: bool = False,
    group: str | None = None,
    shown: bool = True,
) -> _Any:
    """Show a slider and give its value: an int if `low`, `high`, `value` and `step` are ints."""
    return _control("slider", label, group, shown, _controls.slider, low, high, value, step, log).value


def select(
    label: str, options: _Iterable[_Any], value: _Any = None, *, group: str | None = None, shown: bool = True
) -> _Any:
    """Show a menu and give the option that is chosen. It starts at `value`, or the first."""
    choices = _controls.listed(options)
    texts = list(map(_controls.text_of, choices))
    default = None if value is None else _controls.text_among(value, choices)
    chosen = _control("select", label, group, shown, _controls.select, texts, default).value
    option = choices[texts.index(str(chosen))]
    if _session.recorder is None and isinstance(option, float):
        return _screen.controls.own_number(label, option)
    return option


def checkbox(label: str, value: bool = False, *, group: str | None = None, shown: bool = True) -> bool:
    """Show a checkbox and give whether it is ticked."""
    return bool(_control("checkbox", label, group, shown, _controls.switch, bool(value)).value)


def action(label: str, *, group: str | None = None, shown: bool = True) -> bool:
    """Show a push button among the controls. True once for each press."""
    control = _control("action", label, group, shown, _controls.switch, False)
    was_pressed = control.presses > 0
    control.presses -= was_pressed
    return was_pressed


def log(name: str, value: _Any, step: int | None = None) -> None:
    """Chart a number or a one-element tensor, without waiting for it.

    "loss/train" and "loss/test" share the chart "loss". `step` counts on from the name's last.
    """
    _screen.scalar_log.log(name, value, step)
    _screen.exchange()
    if _stepping.follower is not None:
        _stepping.follower.logged(name)


def history(*things: _Any, every: int | None = None, keep: int = 64) -> "_History":
    """Keep snapshots as training goes on, so that the scrubber under the charts, or the script, can go back.

    Give it the model, the optimizer, and whatever else changes: anything with a `state_dict`, tensors, lists, dicts,
    and the names of global variables, such as "step". A snapshot is taken `every` so many steps, and up to `keep` stay.
    By default that is 10 steps, or 200 for a model of more than about 130,000 weights.
    """
    from torchyard_client.rewinding.history import History

    return History(things, every, keep, _sys._getframe(1))


def record() -> _Context[None]:
    """Inside `with ui.record():`, every tensor's value and gradient is kept for `inspect` and `describe`."""
    from torchyard_client.inspecting.tape import Tape

    return Tape()


def inspect(
    thing: _Any,
    name: str | None = None,
    *,
    names: _Mapping[str, _Any] | None = None,
    args: _Any = None,
    label: str = "",
) -> None:
    """Show a tensor's graph, a module's layers, or a compiled or prepared step's program in the Inspector.

    The same `name` again adds a version, which `label` describes. `names` adds to the caller's variables.
    `args` are a compiled step's arguments, or a module's if its layers' output shapes are wanted.
    """
    from torchyard_client.inspecting import inspector

    message = inspector.report(thing, args, names, _sys._getframe(1)).message(name, label)
    inspector.remember(thing, args, message["name"])
    _screen.show_inspection(message)


def describe(thing: _Any, *, names: _Mapping[str, _Any] | None = None, args: _Any = None) -> str:
    """What `inspect` shows, as text."""
    from torchyard_client.inspecting import inspector

    return str(inspector.report(thing, args, names, _sys._getframe(1)))


def time_step(
    model: _Any,
    loss_fn: _Callable[..., _Any],
    optimizer: _Any,
    x: _Any,
    y: _Any,
    *,
    steps: int = 20,
    name: str | None = None,
) -> dict[str, float]:
    """Time training on `loss_fn(model(x), y)`, show that in the Inspector, and undo it.

    Gives the milliseconds of "forward", "loss", "backward" and "update", as medians of `steps` steps.
    """
    from torchyard_client.inspecting import timing

    medians, report = timing.time_step(model, loss_fn, optimizer, x, y, steps)
    _screen.show_inspection(report.message(name, ""))
    return medians


def _control(*arguments: _Any) -> _controls.Control:
    if _session.recorder is not None and arguments[0] != "action":
        reading: _controls.Control = _session.recorder.read_control(_declared, arguments)
        return reading
    return _declared(*arguments)


def _declared(*arguments: _Any) -> _controls.Control:
    _screen.exchange()
    control = _screen.controls.call(*arguments)
    if _screen.controls.changed:
        _screen.keep_watch()
    return control


def _geometry(name: str, kind: int, *numbers: _Number) -> bytes:
    try:
        return _pack(kind, *numbers)
    except _struct.error:
        pass  # `struct` hides which argument it could not take, and why
    return _pack(kind, *(_number(name, value) for value in numbers))


def _number(name: str, value: _Number) -> float:
    if not hasattr(value, "__float__"):
        kind = type(value).__name__
        raise TypeError(f"ui.{name}() takes numbers for positions and sizes, but got {kind}") from None
    return float(value)


def _color(name: str, color: object) -> str:
    if not isinstance(color, str):
        raise TypeError(
            f"ui.{name}() takes a CSS colour, such as 'tomato' or '#4f8cff', but got {type(color).__name__}"
        )
    return color
