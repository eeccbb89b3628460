"""Spells each argument of a transform in the one way that the engine reads, or raises if it cannot."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from torchvision._fast.steps import Step

_PILLOW_NUMBERS = dict(enumerate(("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")))
_INTERPOLATIONS = (*_PILLOW_NUMBERS.values(), "nearest-exact")


def described(describe: Callable[..., list[Step] | None], *args: Any, **kwargs: Any) -> list[Step] | None:
    """The steps, or None if the arguments are unusual or wrong, and so are torchvision's to deal with."""
    try:
        return describe(*args, **kwargs)
    except (TypeError, ValueError):
        return None


def require(condition: Any) -> None:
    if not condition:
        raise ValueError


def interpolation(mode: Any) -> str:
    name = _PILLOW_NUMBERS.get(mode) or getattr(mode, "value", mode)
    require(name in _INTERPOLATIONS)
    return str(name)


def floats(values: Any) -> Any:
    """A number, a sequence, an array or a tensor, as Python's floats. None stays."""
    if hasattr(values, "tolist"):
        require(not getattr(values, "requires_grad", False))
        values = values.tolist()
    if isinstance(values, list | tuple):
        return [floats(value) for value in values]
    return None if values is None else float(values)


def ints(values: Any, lengths: Sequence[int]) -> list[int]:
    items = list(values) if isinstance(values, Sequence) else [values]
    require(len(items) in lengths)
    return [operator.index(item) for item in items]


def pair(size: Any) -> tuple[int, int]:
    values = ints(size, (1, 2))
    require(min(values) > 0)
    return values[0], values[-1]


def interval(values: Any) -> list[float]:
    low, high = floats(values)
    require(low <= high)
    return [low, high]


def padding(amounts: Any, fill: Any, mode: str) -> dict[str, Any]:
    """The amounts become left, top, right, bottom."""
    require(mode in ("constant", "edge", "reflect", "symmetric"))
    values = ints(amounts, (1, 2, 4))
    return {"padding": values * (4 // len(values)), "fill": floats(fill), "mode": mode}


def resizing(size: Any, mode: Any, antialias: Any, v2: bool) -> dict[str, Any]:
    sides = ints(size, (1, 2))
    return {"size": sides, "interpolation": interpolation(mode), "antialias": bool(antialias), "v2": v2}


def sampling(mode: Any, center: Any, fill: Any) -> dict[str, Any]:
    """The keywords that rotations and affine transforms share."""
    require(center is None or len(center) == 2)
    return {"interpolation": interpolation(mode), "center": floats(center), "fill": floats(fill)}
