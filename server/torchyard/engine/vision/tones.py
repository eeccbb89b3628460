"""Steps that map each level of a channel to another. `v2` rounds in its own way, and takes floats more often."""

from typing import Any

import torch

from torchyard.engine.vision.images import Image, convert, step, with_pillow


def _by_pillow(image: Image, operation: str, *args: Any) -> Image:
    from PIL import ImageOps

    return with_pillow(image, lambda pil: getattr(ImageOps, operation)(pil, *args))


def _require_bytes(image: Image) -> None:
    if image.pixels.dtype is not torch.uint8:
        raise TypeError(f"Only torch.uint8 image tensors are supported, but found {image.pixels.dtype}")


@step
def invert(image: Image) -> Image:
    return _by_pillow(image, "invert") if image.pil else image.but(image.white - image.pixels)


@step
def solarize(image: Image, threshold: float) -> Image:
    if image.pil:
        return _by_pillow(image, "solarize", threshold)
    if threshold > image.white:
        raise ValueError(f"Threshold should be at most {image.white}, which is white, and is {threshold}")
    return image.but(torch.where(image.pixels >= threshold, image.white - image.pixels, image.pixels))


@step
def posterize(image: Image, bits: int, v2: bool) -> Image:
    if not 0 <= bits <= 8:
        raise ValueError(f"posterize keeps 0 to 8 bits, not {bits}")
    if image.pil:
        return _by_pillow(image, "posterize", bits)
    if not v2:
        _require_bytes(image)
    levels = 2**bits
    if image.pixels.is_floating_point():
        return image.but((image.pixels * levels).floor().clamp(0, levels - 1) / levels)
    return image.but(image.pixels & int(image.white) + 1 - max(1, (int(image.white) + 1) // levels))


@step
def autocontrast(image: Image, v2: bool) -> Image:
    if image.pil:
        return _by_pillow(image, "autocontrast")
    pixels = image.pixels if image.pixels.is_floating_point() else image.pixels.float()
    low = pixels.amin((-2, -1), keepdim=True)
    span = pixels.amax((-2, -1), keepdim=True) - low
    divisor = torch.where(span == 0, 1, span)
    spread = (
        (pixels - low) / (divisor * (1 / image.white)) if v2 else (pixels - low) * (image.white / divisor)
    )
    return image.but(torch.where(span == 0, pixels, spread).clamp(0, image.white).to(image.pixels.dtype))


@step
def equalize(image: Image, v2: bool) -> Image:
    if image.pil:
        return _by_pillow(image, "equalize")
    if not v2:
        _require_bytes(image)
    levels = convert(image, "uint8", scale=True, v2=v2).pixels.flatten(-2).long()
    counts = levels.new_zeros(*levels.shape[:-1], 256).scatter_add_(-1, levels, torch.ones_like(levels))
    width = (levels.shape[-1] - counts.gather(-1, levels.amax(-1, keepdim=True))) // 255
    table = ((counts.cumsum(-1) - counts + width // 2) // width.clamp(min=1)).clamp(max=255)
    even = torch.where(width == 0, levels, table.gather(-1, levels)).to(torch.uint8).view(image.pixels.shape)
    return convert(image.but(even), str(image.pixels.dtype).removeprefix("torch."), scale=True, v2=v2)
