"""Steps that draw random numbers. What is drawn, and in which order, decides whether a seed gives
torchvision's batches, so no draw here may be skipped, added or moved.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch

from torchyard.engine.vision import colours, geometry
from torchyard.engine.vision.images import Fill, Image, per_channel, step

Range = Sequence[float]
_ATTEMPTS = 10


def happens(probability: float) -> bool:
    return bool(torch.rand(1) < probability)


def _between(low: float, high: float) -> float:
    return torch.empty(1).uniform_(low, high).item()


def up_to(highest: int) -> int:
    return int(torch.randint(highest + 1, ()))


def _patch(image: Image, scale: Range, ratio: Range) -> tuple[int, int]:
    """Two sides whose product is a part of the image's area, the first `ratio` times the second."""
    area = math.prod(image.size) * _between(*scale)
    aspect = torch.empty(1).uniform_(*torch.tensor(ratio).log().tolist()).exp().item()
    return round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))


@step
def random_flip(image: Image, dim: int, p: float) -> Image:
    return geometry.flip(image, dim) if happens(p) else image


@step
def random_crop(
    image: Image,
    size: Sequence[int],
    padding: Sequence[int],
    if_needed: bool,
    fill: Fill,
    mode: str,
    v2: bool,
) -> Image:
    if any(padding):
        image = geometry.pad(image, padding, fill, mode)
    spare = [have - want for have, want in zip(image.size, size, strict=True)]
    if min(spare) < 0:
        if not if_needed:
            raise ValueError(f"Required crop size {tuple(size)} is larger than input image size {image.size}")
        rows, columns = (max(0, -each) for each in spare)
        image = geometry.pad(image, (columns, rows, columns, rows), fill, mode)
        spare = list(map(abs, spare))
    top, left = (up_to(each) if (each if v2 else any(spare)) else 0 for each in spare)
    return geometry.crop(image, top, left, size)


@step
def random_resized_crop(image: Image, scale: Range, ratio: Range, **resizing: Any) -> Image:
    rows, columns = image.size
    for _ in range(_ATTEMPTS):
        width, height = _patch(image, scale, ratio)
        if 0 < height <= rows and 0 < width <= columns:
            top, left = up_to(rows - height), up_to(columns - width)
            break
    else:  # the largest central patch of an allowed shape
        height = round(columns / min(ratio)) if columns / rows < min(ratio) else rows
        width = round(rows * max(ratio)) if columns / rows > max(ratio) else columns
        top, left = (rows - height) // 2, (columns - width) // 2
    return geometry.resize(geometry.crop(image, top, left, (height, width)), **resizing)


@step
def random_rotation(image: Image, degrees: Range, **options: Any) -> Image:
    return geometry.rotate(image, _between(*degrees), **options)


@step
def random_affine(
    image: Image,
    degrees: Range,
    translate: Range | None,
    scale: Range | None,
    shear: Range | None,
    **options: Any,
) -> Image:
    angle, shift, lean = _between(*degrees), [0, 0], [0.0, 0.0]
    if translate is not None:
        reaches = (translate[0] * image.size[1], translate[1] * image.size[0])
        shift = [round(_between(-reach, reach)) for reach in reaches]
    zoom = 1.0 if scale is None else _between(*scale)
    if shear is not None:
        lean = [_between(*shear[:2]), _between(*shear[2:]) if len(shear) == 4 else 0.0]
    return geometry.affine(image, angle, shift, zoom, lean, **options)


@step
def color_jitter(image: Image, ranges: Sequence[Range | None], v2: bool = False) -> Image:
    changes = (colours.brightness, colours.contrast, colours.saturation, colours.hue)
    order = torch.randperm(4).tolist()
    factors = [None if each is None else _between(*each) for each in ranges]
    for index in order:
        if (factor := factors[index]) is not None:
            image = changes[index](image, factor, v2)
    return image


@step
def random_grayscale(image: Image, p: float) -> Image:
    return colours.grayscale(image, image.channels) if happens(p) else image


@step
def random_blur(image: Image, kernel_size: Sequence[int], sigma: Range) -> Image:
    return colours.blur(image, kernel_size, [_between(*sigma)] * 2)


@step
def random_erasing(image: Image, p: float, scale: Range, ratio: Range, value: Fill, v2: bool) -> Image:
    """A `value` of None erases with noise."""
    if image.pil and not v2:
        raise TypeError("RandomErasing takes a tensor, and got a PIL image. Put it after ToTensor().")
    rows, columns = image.size
    for _ in range(_ATTEMPTS if happens(p) else 0):
        height, width = _patch(image, scale, ratio)
        if height < rows and width < columns:
            if value is None:
                patch = torch.empty(image.channels, height, width, dtype=torch.float32).normal_()
            else:
                patch = torch.tensor(per_channel(value, image.channels)).view(-1, 1, 1)
            top, left = up_to(rows - height), up_to(columns - width)
            pixels = image.pixels.clone()
            pixels[..., top : top + height, left : left + width] = patch.to(pixels.device)
            return image.but(pixels)
    return image
