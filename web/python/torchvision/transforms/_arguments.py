"""Checks the arguments of transforms, and spells each in the one way that the engine reads."""

import enum
import numbers
import operator
from collections.abc import Sequence
from typing import Any


class InterpolationMode(enum.Enum):
    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


_PILLOW_NUMBERS = dict(enumerate(("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")))
_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


def interpolation(mode: Any) -> InterpolationMode:
    try:
        return InterpolationMode(_PILLOW_NUMBERS.get(mode, mode))
    except (ValueError, TypeError):
        raise TypeError(
            f"interpolation should be an InterpolationMode or one of Pillow's numbers, not {mode!r}"
        ) from None


def floats(values: Any) -> Any:
    """A number, a sequence, an array or a tensor, as Python's floats. None stays."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    if isinstance(values, list | tuple):
        return [floats(value) for value in values]
    return None if values is None else float(values)


def ints(values: Any, name: str, lengths: Sequence[int]) -> list[int]:
    items = list(values) if isinstance(values, Sequence) else [values]
    if len(items) not in lengths:
        raise ValueError(f"{name} should have {' or '.join(map(str, lengths))} values, and has {len(items)}")
    try:
        return [operator.index(item) for item in items]
    except TypeError:
        raise TypeError(f"{name} should be a whole number or a sequence of them, not {values!r}") from None


def pair(size: Any, name: str = "size") -> tuple[int, int]:
    values = ints(int(size) if isinstance(size, float) else size, name, (1, 2))
    if min(values) <= 0:
        raise ValueError(f"{name} should be above zero, not {size!r}")
    return values[0], values[-1]


def padding(amounts: Any) -> list[int]:
    """Left, top, right, bottom."""
    values = ints(amounts, "padding", (1, 2, 4))
    return values * (4 // len(values))


def padding_mode(mode: str) -> str:
    if mode not in _PADDING_MODES:
        raise ValueError(f"padding_mode should be one of {', '.join(_PADDING_MODES)}, not {mode!r}")
    return mode


def interval(values: Any, name: str, lengths: Sequence[int] = (2,)) -> list[float]:
    """One number stands for as far below zero as above."""
    if isinstance(values, numbers.Real):
        if values < 0:
            raise ValueError(f"If {name} is a single number, it must be positive.")
        return [-float(values), float(values)]
    if not isinstance(values, Sequence) or len(values) not in lengths:
        raise ValueError(
            f"{name} should be a sequence of length {' or '.join(map(str, lengths))}, not {values!r}"
        )
    if any(low > high for low, high in zip(values[::2], values[1::2], strict=True)):
        raise ValueError(f"{name} should go from low to high, not {values!r}")
    return list(map(float, values))


def probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"p is a probability, from 0 to 1, not {p!r}")
    return float(p)


def kernel(kernel_size: Any) -> tuple[int, int]:
    sides = pair(kernel_size, "kernel_size")
    if not all(side % 2 for side in sides):
        raise ValueError(f"kernel_size should be odd, not {kernel_size!r}")
    return sides
