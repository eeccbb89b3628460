"""`make_grid` and `save_image`. torchvision's would wait for the engine at each image, and need Pillow for a PNG."""

import math
from typing import Any

import torch
from torchvision.image import Image


def make_grid(
    tensor: Any,
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Any:
    """One image, C x H x W, of a batch or a list of images, `nrow` of them to a row."""
    if not all(map(torch.is_tensor, tensor if isinstance(tensor, list) else [tensor])):
        raise TypeError(f"tensor or list of tensors expected, got {type(tensor)}")
    if value_range is not None and not isinstance(value_range, tuple):
        raise TypeError("value_range has to be a tuple (min, max) if specified. min and max are numbers")
    with torch.no_grad():
        images = torch.stack(tensor) if isinstance(tensor, list) else tensor
        if not 2 <= images.ndim <= 4:
            raise ValueError(f"make_grid takes N x C x H x W, C x H x W or H x W, not {list(images.shape)}")
        images = images[(None,) * (4 - images.ndim)]
        if images.shape[1] == 1:
            images = images.repeat(1, 3, 1, 1)
        if normalize:
            images = _normalized(images, value_range, scale_each)
        return images[0] if len(images) == 1 else _tiled(images, min(nrow, len(images)), padding, pad_value)


def _normalized(images: Any, value_range: tuple[float, float] | None, scale_each: bool) -> Any:
    if value_range is not None:
        low, high = value_range
        return (images.clamp(low, high) - low) / max(high - low, 1e-5)
    dims = (1, 2, 3) if scale_each else (0, 1, 2, 3)
    low, high = images.amin(dims, keepdim=True), images.amax(dims, keepdim=True)
    return (images - low) / (high - low).clamp(min=1e-5)


def _tiled(images: Any, columns: int, padding: int, pad_value: float) -> Any:
    pad = torch.nn.functional.pad
    rows = math.ceil(len(images) / columns)
    cells = pad(images, (padding, 0, padding, 0, 0, 0, 0, rows * columns - len(images)), value=pad_value)
    _, channels, height, width = cells.shape
    grid = cells.reshape(rows, columns, channels, height, width).permute(2, 0, 3, 1, 4)
    return pad(
        grid.reshape(channels, rows * height, columns * width), (0, padding, 0, padding), value=pad_value
    )


def save_image(tensor: Any, fp: Any, format: str | None = None, **kwargs: Any) -> None:
    """Save values from 0 to 1 as a picture. The keywords are those of `make_grid`."""
    grid = make_grid(tensor, **kwargs).detach()
    Image(grid.mul(255).add(0.5).clamp(0, 255).to("cpu", torch.uint8)).save(fp, format)


def patch(module: Any) -> None:
    module.make_grid, module.save_image = make_grid, save_image
