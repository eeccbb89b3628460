"""The v2 functions: v1's, and these."""

from typing import Any

import torch
from torch._refusals import missing_from
from torchvision.transforms import _conversions, _geometry
from torchvision.transforms._arguments import InterpolationMode
from torchvision.transforms.functional import *  # noqa: F403
from torchvision.transforms.functional import get_dimensions, hflip, vflip

horizontal_flip, vertical_flip = hflip, vflip


def get_size(inpt: Any) -> list[int]:
    return get_dimensions(inpt)[1:]


def to_image(inpt: Any) -> Any:
    return _conversions.ToImage()(inpt)


def to_dtype(inpt: Any, dtype: Any = torch.float32, scale: bool = False) -> Any:
    return _conversions.ToDtype(dtype, scale)(inpt)


def resize(  # type: ignore[no-redef]
    inpt: Any,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:
    transform = _geometry.Resize(size, interpolation, max_size, antialias)
    transform._v2 = True
    return transform(inpt)


__getattr__ = missing_from(__name__)
