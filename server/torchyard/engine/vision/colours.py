"""Steps that change colours. With `v2` they add up in another order, which shows in the last bit."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F

from torchyard.engine.vision.images import Image, as_floats, convert, step, with_pillow


def _luminance(image: Image, v2: bool) -> torch.Tensor:
    if image.channels == 1:
        return image.pixels
    if image.channels != 3:
        raise TypeError(f"Colours can be changed in a tensor of 1 or 3 channels, not {image.channels}")
    red, green, blue = image.pixels.unbind(-3)
    if v2:
        return red.mul(0.2989).add_(green, alpha=0.587).add_(blue, alpha=0.114).to(red.dtype).unsqueeze(-3)
    return (0.2989 * red + 0.587 * green + 0.114 * blue).to(red.dtype).unsqueeze(-3)


@step
def grayscale(image: Image, channels: int, v2: bool = True) -> Image:
    if image.channels == 1 and not image.pil:
        return image.but(image.pixels.repeat_interleave(channels if v2 else 1, -3))
    gray = with_pillow(image, lambda pil: pil.convert("L")).pixels if image.pil else _luminance(image, v2)
    return image.but(gray.expand(*gray.shape[:-3], channels, -1, -1))


@step
def to_rgb(image: Image) -> Image:
    """For a PIL image of any mode."""
    return grayscale(image, 3) if image.channels < 3 else image.but(image.pixels[..., :3, :, :])


def _away_from(image: Image, neutral: torch.Tensor | float, factor: float, v2: bool) -> Image:
    scaled = factor * image.pixels
    mixed = scaled.add(neutral, alpha=1.0 - factor) if v2 else scaled + (1.0 - factor) * neutral
    return image.but(mixed.clamp(0, image.white).to(image.pixels.dtype))


def _enhanced(image: Image, quality: str, factor: float) -> Image:
    from PIL import ImageEnhance

    return with_pillow(image, lambda pil: getattr(ImageEnhance, quality)(pil).enhance(factor))


@step
def brightness(image: Image, factor: float, v2: bool = False) -> Image:
    return _enhanced(image, "Brightness", factor) if image.pil else _away_from(image, 0.0, factor, v2)


@step
def contrast(image: Image, factor: float, v2: bool = False) -> Image:
    if image.pil:
        return _enhanced(image, "Contrast", factor)
    gray = _luminance(image, v2)
    mean = (gray if gray.is_floating_point() else gray.float()).mean((-3, -2, -1), keepdim=True)
    return _away_from(image, mean, factor, v2)


@step
def saturation(image: Image, factor: float, v2: bool = False) -> Image:
    if image.pil:
        return _enhanced(image, "Color", factor)
    return image if image.channels == 1 else _away_from(image, _luminance(image, v2), factor, v2)


@step
def sharpness(image: Image, factor: float, v2: bool) -> Image:
    if image.pil:
        return _enhanced(image, "Sharpness", factor)
    if min(image.size) <= 2:
        return image

    def smooth(batch: torch.Tensor) -> torch.Tensor:
        kernel = batch.new_tensor([[1, 1, 1], [1, 5, 1], [1, 1, 1]]).expand(image.channels, 1, 3, 3) / 13
        smoothed = batch.clone()  # whose border stays
        smoothed[..., 1:-1, 1:-1] = F.conv2d(batch, kernel, groups=image.channels)
        return smoothed

    blurred = as_floats(image, smooth).pixels
    if not v2:
        return _away_from(image, blurred, factor, v2)
    pixels = image.pixels if image.pixels.is_floating_point() else image.pixels.float()
    return image.but(pixels.add(blurred - pixels, alpha=1.0 - factor).clamp(0, image.white).to(blurred.dtype))


@step
def hue(image: Image, factor: float, v2: bool = False) -> Image:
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
