"""Steps that change colours."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F

from torchyard.engine.vision.images import Image, as_floats, convert, step, with_pillow


def _luminance(image: Image) -> torch.Tensor:
    if image.channels == 1:
        return image.pixels
    if image.channels != 3:
        raise TypeError(f"Colours can be changed in a tensor of 1 or 3 channels, not {image.channels}")
    red, green, blue = image.pixels.unbind(-3)
    return (0.2989 * red + 0.587 * green + 0.114 * blue).to(red.dtype).unsqueeze(-3)


@step
def grayscale(image: Image, channels: int, v2: bool = True) -> Image:
    if image.channels == 1 and not image.pil:
        return image.but(image.pixels.repeat_interleave(channels if v2 else 1, -3))
    gray = with_pillow(image, lambda pil: pil.convert("L")).pixels if image.pil else _luminance(image)
    return image.but(gray.expand(*gray.shape[:-3], channels, -1, -1))


@step
def to_rgb(image: Image) -> Image:
    """For a PIL image of any mode."""
    return grayscale(image, 3) if image.channels < 3 else image.but(image.pixels[..., :3, :, :])


def _away_from(image: Image, neutral: torch.Tensor | float, factor: float) -> Image:
    mixed = factor * image.pixels + (1.0 - factor) * neutral
    return image.but(mixed.clamp(0, image.white).to(image.pixels.dtype))


def _enhanced(image: Image, quality: str, factor: float) -> Image:
    from PIL import ImageEnhance

    return with_pillow(image, lambda pil: getattr(ImageEnhance, quality)(pil).enhance(factor))


@step
def brightness(image: Image, factor: float) -> Image:
    return _enhanced(image, "Brightness", factor) if image.pil else _away_from(image, 0.0, factor)


@step
def contrast(image: Image, factor: float) -> Image:
    if image.pil:
        return _enhanced(image, "Contrast", factor)
    gray = _luminance(image)
    mean = (gray if gray.is_floating_point() else gray.float()).mean((-3, -2, -1), keepdim=True)
    return _away_from(image, mean, factor)


@step
def saturation(image: Image, factor: float) -> Image:
    if image.pil:
        return _enhanced(image, "Color", factor)
    return image if image.channels == 1 else _away_from(image, _luminance(image), factor)


@step
def hue(image: Image, factor: float) -> Image:
    """Turn the colour wheel by this part of a full turn."""
    if image.channels == 1:
        return image
    if image.pil:
        return with_pillow(image, lambda pil: _turn_with_pillow(pil, int(factor * 255)))
    dtype = str(image.pixels.dtype).removeprefix("torch.")
    colours = image.pixels if image.pixels.is_floating_point() else image.pixels / image.white
    return convert(image.but(_turn(colours, factor)), dtype, scale=True, v2=False)


def _turn_with_pillow(pil: Any, shift: int) -> Any:
    unchanged = list(range(256))
    table = [(level + shift) % 256 for level in unchanged] + 2 * unchanged
    return pil.convert("HSV").point(table).convert(pil.mode)


def _turn(colours: torch.Tensor, turns: float) -> torch.Tensor:
    red, green, blue = colours.chunk(3, -3)
    value = colours.amax(-3, keepdim=True)
    chroma = value - colours.amin(-3, keepdim=True)
    divisor = torch.where(chroma == 0, 1, chroma)
    not_red = torch.where(value == green, 2 + (blue - red) / divisor, 4 + (red - green) / divisor)
    sixths = torch.where(value == red, (green - blue) / divisor, not_red) + 6 * turns
    phase = (colours.new_tensor([5, 3, 1]).view(3, 1, 1) + sixths) % 6
    return value - chroma * torch.minimum(phase, 4 - phase).clamp(0, 1)


@step
def blur(image: Image, kernel_size: Sequence[int], sigma: Sequence[float]) -> Image:
    """A Gaussian blur. Both pairs are x, then y."""

    def convolve(batch: torch.Tensor) -> torch.Tensor:
        bells = []
        for length, spread in zip(kernel_size, sigma, strict=True):
            bell = torch.exp(-0.5 * ((torch.arange(length).to(batch) - length // 2) / spread) ** 2)
            bells.append(bell / bell.sum())
        kernel = torch.outer(bells[1], bells[0]).expand(image.channels, 1, -1, -1)
        x, y = (length // 2 for length in kernel_size)
        return F.conv2d(F.pad(batch, (x, x, y, y), mode="reflect"), kernel, groups=image.channels)

    return as_floats(image, convolve)
