"""Images, heatmaps, points and polylines: checks what a script gave, and makes the shape's detail."""

import math
import re
from collections.abc import Sequence
from typing import Any

from torchyard_client.stage.grids import grid_of, shape_of
from torchyard_client.stage.shapes import Bulk, Scale, palette

MAX_PIXELS = 1024 * 1024
MAX_SIDE = 4096
MAX_POINTS = 100_000
MAX_STOPS = 256

_IMAGE_TOP = 255
_HEATMAP_TOP = 254  # which leaves a level for NaN
_HEX = re.compile(r"#([0-9a-fA-F]{3,4}|[0-9a-fA-F]{6}|[0-9a-fA-F]{8})")
_STOPS = ("#1b1f4b", "#2c5c9c", "#2aa5a0", "#9fd46a", "#fdf2a8")


def image(values: Any, low: float, high: float | None, smooth: bool) -> Bulk:
    shape = shape_of("ui.image()", values)
    if not (len(shape) == 2 or (len(shape) == 3 and shape[0] in (1, 3, 4))):
        advice = ""
        if len(shape) == 3 and shape[2] in (1, 3, 4):
            advice = " Put the channels first, with .permute(2, 0, 1)."
        elif len(shape) == 4:
            advice = " Draw one image of the batch, such as images[0]."
        raise ValueError(
            f"ui.image() takes shape [H, W], or [C, H, W] with 1, 3 or 4 channels, but got {list(shape)}.{advice}"
        )
    if high is None:
        high = 255 if str(getattr(values, "dtype", "")).endswith("uint8") else 1
    return _pixels("ui.image()", values, shape, Scale(low, high, _IMAGE_TOP), [], smooth)


def heatmap(values: Any, low: float | None, high: float | None, colors: Any, smooth: bool) -> Bulk:
    shape = shape_of("ui.heatmap()", values)
    if len(shape) != 2:
        raise ValueError(
            f"ui.heatmap() takes shape [H, W], but got {list(shape)}. Use .reshape(rows, columns)."
        )
    stops = _STOPS if colors is None else colors
    if not (
        isinstance(stops, list | tuple)
        and 2 <= len(stops) <= MAX_STOPS
        and all(isinstance(stop, str) and _HEX.fullmatch(stop) for stop in stops)
    ):
        raise ValueError(
            f"ui.heatmap() takes 2 to {MAX_STOPS} hex colours, such as ['#000', '#ff8a4c'], but got {colors!r:.100}"
        )
    return _pixels("ui.heatmap()", values, shape, Scale(low, high, _HEATMAP_TOP), list(stops), smooth)


def _pixels(
    call: str, values: Any, shape: Sequence[int], scale: Scale, stops: list[str], smooth: bool
) -> Bulk:
    height, width = shape[-2:]
    if not 0 < height * width <= MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise ValueError(
            f"{call} takes 1 to {MAX_PIXELS:,} pixels, up to {MAX_SIDE} a side, but got {height} by {width}"
        )
    low, high = (None if end is None else _finite(call, end) for end in scale[:2])
    if low is not None and high is not None and low > high:
        raise ValueError(f"{call} needs low to be at most high, but got {low:g} and {high:g}")
    scale = Scale(low, high, scale.top)
    fields = {"kind": "pixels", "width": width, "height": height, "scale": scale, "stops": stops}
    return Bulk(fields | {"smooth": bool(smooth)}, grid_of(call, values, shape, scale), math.prod(shape))


def points(xy: Any, color: Any) -> Bulk | None:
    count = _count("ui.points()", xy)
    colors, uses = [color], b""
    if isinstance(color, list | tuple) and all(issubclass(kind, str) for kind in set(map(type, color))):
        if len(color) != count:
            raise ValueError(f"ui.points() got {count} points but {len(color)} colours")
        colors, uses = palette(color)
    elif not isinstance(color, str):
        raise TypeError(
            f"ui.points() takes a CSS colour, or a list with one for each point, but got {color!r:.50}"
        )
    return (
        Bulk({"kind": "dots", "colors": colors}, grid_of("ui.points()", xy, (count, 2)), 2 * count, uses)
        if count
        else None
    )


def polyline(xy: Any, color: str) -> Bulk | None:
    count = _count("ui.polyline()", xy)
    return (
        Bulk({"kind": "path", "color": color}, grid_of("ui.polyline()", xy, (count, 2)), 2 * count)
        if count
        else None
    )


def _count(call: str, xy: Any) -> int:
    shape = shape_of(call, xy)
    if shape != (0,) and (len(shape) != 2 or shape[1] != 2):
        raise ValueError(
            f"{call} takes (x, y) pairs, shape [N, 2], but got {list(shape)}. torch.stack([x, y], dim=1) makes them."
        )
    if shape[0] > MAX_POINTS:
        raise ValueError(f"{call} takes up to {MAX_POINTS:,} points, but got {shape[0]:,}")
    return shape[0]


def _finite(call: str, end: Any) -> float:
    if not hasattr(end, "__float__"):
        raise TypeError(f"{call} takes numbers for low and high, but got {type(end).__name__}")
    if not math.isfinite(number := float(end)):
        raise ValueError(f"{call} takes a finite low and high, but got {number}")
    return number
