"""Steps that move pixels."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F

from torchyard.engine.vision.images import Fill, Image, as_floats, check_size, per_channel, step, with_pillow

_PILLOW_FILTERS = {
    "nearest": 0, "nearest-exact": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3, "box": 4, "hamming": 5,
}  # fmt: skip


@step
def flip(image: Image, dim: int) -> Image:
    return image.but(image.pixels.flip(dim))


@step
def pad(image: Image, padding: Sequence[int], fill: Fill = 0, mode: str = "constant") -> Image:
    """`padding` is left, top, right, bottom. Negative amounts crop."""
    left, top, right, bottom = padding
    height, width = image.size
    check_size(height + top + bottom, width + left + right)
    if mode != "constant":
        rows = _sources(height, top, bottom, mode).to(image.pixels.device)
        columns = _sources(width, left, right, mode).to(image.pixels.device)
        return image.but(image.pixels.index_select(-2, rows).index_select(-1, columns))
    sides, colour = (left, right, top, bottom), per_channel(fill, image.channels)
    if len(set(colour)) == 1:
        return image.but(F.pad(image.pixels, sides, value=colour[0]))
    planes = [
        F.pad(plane, sides, value=value) for plane, value in zip(image.pixels.unbind(-3), colour, strict=True)
    ]
    return image.but(torch.stack(planes, -3))


def _sources(length: int, before: int, after: int, mode: str) -> torch.Tensor:
    """For each place along a padded axis, the place that it is copied from."""
    places = torch.arange(-before, length + after)
    if mode == "edge" or length == 1:
        return places.clamp(0, length - 1)
    repeats_edge = mode == "symmetric"
    period = 2 * length if repeats_edge else 2 * length - 2
    places = places % period
    return torch.where(places < length, places, period - places - int(repeats_edge))


@step
def crop(image: Image, top: int, left: int, size: Sequence[int]) -> Image:
    """What lies outside the image is black."""
    height, width = image.size
    outside = [max(0, gap) for gap in (-left, -top, left + size[1] - width, top + size[0] - height)]
    if any(outside):
        image, left, top = pad(image, outside), max(left, 0), max(top, 0)
    return image.but(image.pixels[..., top : top + size[0], left : left + size[1]])


@step
def center_crop(image: Image, size: Sequence[int]) -> Image:
    spare = (have - want for have, want in zip(image.size, size, strict=True))
    top, left = (round(each / 2) if each >= 0 else -(-each // 2) for each in spare)
    return crop(image, top, left, size)


@step
def resize(
    image: Image,
    size: Sequence[int],
    interpolation: str,
    antialias: bool,
    v2: bool,
    max_size: int | None = None,
) -> Image:
    """One number is the length of the shorter side."""
    height, width = size if len(size) == 2 else _keeping_shape(image, size[0], max_size)
    check_size(height, width)
    if (height, width) == image.size:
        return image
    if image.pil:
        return with_pillow(image, lambda pil: pil.resize((width, height), _PILLOW_FILTERS[interpolation]))
    smooth = interpolation in ("bilinear", "bicubic")

    def interpolate(batch: torch.Tensor) -> torch.Tensor:
        options: dict[str, Any] = {"align_corners": False, "antialias": antialias} if smooth else {}
        return F.interpolate(batch, (height, width), mode=interpolation, **options)

    pixels = image.pixels
    if v2 and pixels.dtype is torch.uint8 and pixels.is_cpu:  # PyTorch has quicker kernels for these
        resized = interpolate(pixels.reshape(-1, image.channels, *image.size))
        return image.but(resized.reshape(*pixels.shape[:-2], height, width))
    return as_floats(image, interpolate)


def _keeping_shape(image: Image, short: int, max_size: int | None) -> tuple[int, int]:
    long = int(short * max(image.size) / min(image.size))
    if max_size is not None and max_size <= short:
        raise ValueError(f"max_size = {max_size} must be greater than the shorter side's size, {short}")
    if max_size is not None and long > max_size:
        short, long = int(max_size * short / long), max_size
    return (long, short) if image.size[1] <= image.size[0] else (short, long)


@step
def rotate(
    image: Image, angle: float, interpolation: str, expand: bool, center: Sequence[float] | None, fill: Fill
) -> Image:
    """Counter-clockwise, in degrees."""
    if image.pil:
        options: dict[str, Any] = {"center": center and tuple(center), "fillcolor": _colour(image, fill)}
        resample: Any = _PILLOW_FILTERS[interpolation]
        return with_pillow(image, lambda pil: pil.rotate(angle, resample, expand, **options))
    matrix = _inverse_matrix(_from_middle(image, center), -angle, (0, 0), 1.0, (0, 0))
    return _warp(image, matrix, _covering(matrix, image) if expand else image.size, interpolation, fill)


@step
def affine(
    image: Image,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Sequence[float],
    interpolation: str,
    center: Sequence[float] | None,
    fill: Fill,
) -> Image:
    """The angle is clockwise, in degrees."""
    if not image.pil:
        matrix = _inverse_matrix(_from_middle(image, center), angle, translate, scale, shear)
        return _warp(image, matrix, image.size, interpolation, fill)
    height, width = image.size
    matrix = _inverse_matrix(center or (width / 2, height / 2), angle, translate, scale, shear)
    method: Any = 0  # Pillow's number for an affine transform
    resample, colour = _PILLOW_FILTERS[interpolation], _colour(image, fill)
    return with_pillow(image, lambda pil: pil.transform(pil.size, method, matrix, resample, fillcolor=colour))


def _colour(image: Image, fill: Fill) -> tuple[int, ...]:
    return tuple(map(int, per_channel(fill, image.channels)))


def _from_middle(image: Image, center: Sequence[float] | None) -> tuple[float, float]:
    height, width = image.size
    return (0.0, 0.0) if center is None else (center[0] - width / 2, center[1] - height / 2)


def _inverse_matrix(
    center: Sequence[float], angle: float, translate: Sequence[float], scale: float, shear: Sequence[float]
) -> list[float]:
    """The 2 x 3 matrix, row by row, that takes a point of the result to where it comes from."""
    turn, lean_x, lean_y = map(math.radians, (angle, *shear))
    # Where the two unit vectors go. Their determinant is one, so inverting only moves and negates entries.
    x_axis = (math.cos(turn - lean_y) / math.cos(lean_y), math.sin(turn - lean_y) / math.cos(lean_y))
    y_axis = (-x_axis[0] * math.tan(lean_x) - math.sin(turn), -x_axis[1] * math.tan(lean_x) + math.cos(turn))
    rows = ((y_axis[1] / scale, -y_axis[0] / scale), (-x_axis[1] / scale, x_axis[0] / scale))
    x, y = -center[0] - translate[0], -center[1] - translate[1]
    return [
        value for (a, b), origin in zip(rows, center, strict=True) for value in (a, b, a * x + b * y + origin)
    ]


def _covering(matrix: list[float], image: Image) -> tuple[int, int]:
    """The size that holds all of the moved image."""
    half = torch.tensor(image.size[::-1], dtype=torch.float32) / 2
    corners = torch.tensor([[-1, -1], [-1, 1], [1, 1], [1, -1]]) * half
    moved = F.pad(corners, (0, 1), value=1) @ torch.tensor(matrix, dtype=torch.float32).view(2, 3).T + half
    moved = (moved / 1e-4).trunc() * 1e-4  # or a rounding error would add a whole pixel
    width, height = (moved.amax(0).ceil() - moved.amin(0).floor()).int().tolist()
    return height, width


def _warp(image: Image, matrix: list[float], size: tuple[int, int], interpolation: str, fill: Fill) -> Image:
    def sample(batch: torch.Tensor) -> torch.Tensor:
        y, x = (torch.arange(side).to(batch) + (0.5 - side / 2) for side in size)
        points = torch.stack([x.expand(size), y[:, None].expand(size), batch.new_ones(size)], -1)
        theta = batch.new_tensor(matrix).view(2, 3).T / (batch.new_tensor(image.size[::-1]) / 2)
        grid = points.view(1, -1, 3).bmm(theta[None]).view(1, *size, 2).expand(len(batch), -1, -1, -1)
        if fill is None:
            return F.grid_sample(batch, grid, interpolation, align_corners=False)
        # A further channel of ones shows how much of each pixel came from inside the image.
        both = F.grid_sample(
            F.pad(batch, (0, 0, 0, 0, 0, 1), value=1), grid, interpolation, align_corners=False
        )
        colour, inside = batch.new_tensor(per_channel(fill, image.channels)).view(-1, 1, 1), both[:, -1:]
        return both[:, :-1] * inside + (1 - inside) * colour

    return as_floats(image, sample)
