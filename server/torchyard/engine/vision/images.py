"""An image on its way through a pipeline, and the steps that change its type."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import torch

from torchyard.engine.tensors.arguments import named

if TYPE_CHECKING:
    import PIL.Image

Fill = float | Sequence[float] | None
MAX_SIDE = 16_384

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


class Image(NamedTuple):
    pixels: torch.Tensor  # ... x C x H x W
    pil: bool  # it stands for a PIL image, and is uint8

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[-2], self.pixels.shape[-1]

    @property
    def channels(self) -> int:
        return self.pixels.shape[-3] if self.pixels.ndim > 2 else 1

    @property
    def white(self) -> float:
        return 1.0 if self.pixels.is_floating_point() else torch.iinfo(self.pixels.dtype).max

    def but(self, pixels: torch.Tensor) -> "Image":
        return Image(pixels, self.pil)


Step = TypeVar("Step", bound=Callable[..., Image])
STEPS: dict[str, Callable[..., Image]] = {}


def step(function: Step) -> Step:
    """Allow a pipeline to name this function."""
    STEPS[function.__name__] = function
    return function


def check_size(height: int, width: int) -> None:
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE):
        raise ValueError(f"An image's sides are 1 to {MAX_SIDE:,} pixels, not {height} by {width}")


def per_channel(fill: Fill, channels: int) -> list[float]:
    values = list(fill) if isinstance(fill, Sequence) else [fill or 0]
    if len(values) not in (1, channels):
        raise ValueError(f"fill has {len(values)} values, but the image has {channels} channels")
    return values * (channels // len(values))


def with_pillow(image: Image, change: Callable[["PIL.Image.Image"], "PIL.Image.Image"]) -> Image:
    import numpy as np
    import PIL.Image  # here, since an engine that only computes needs neither

    height, width = image.size
    data = image.pixels.permute(1, 2, 0).cpu().numpy().tobytes()
    result = np.array(change(PIL.Image.frombytes(_MODES[image.channels], (width, height), data)))
    return Image(torch.from_numpy(np.atleast_3d(result)).permute(2, 0, 1), True)


def as_floats(image: Image, change: Callable[[torch.Tensor], torch.Tensor]) -> Image:
    """Apply a function of an N x C x H x W float tensor, and round its result if the image is of integers."""
    pixels = image.pixels
    exact = pixels.dtype in (torch.float32, torch.float64)
    result = change((pixels if exact else pixels.float()).reshape(-1, image.channels, *image.size))
    if not pixels.is_floating_point():
        result = result.round().clamp(0, 255) if pixels.dtype is torch.uint8 else result.round()
    return image.but(result.to(pixels.dtype).reshape(*pixels.shape[:-2], *result.shape[-2:]))


def _require(image: Image, pil: bool, name: str) -> None:
    if image.pil != pil:
        kinds = ("a tensor", "a PIL image")
        advice = "Put it after ToTensor()" if image.pil else "It may have been through ToTensor() already"
        raise TypeError(f"{name} takes {kinds[pil]}, and got {kinds[image.pil]}. {advice}.")


@step
def to_tensor(image: Image, v2: bool) -> Image:
    if v2 and not image.pil:
        return image
    _require(image, True, "ToTensor")
    return Image(image.pixels.to(torch.get_default_dtype()).div_(255), False)


@step
def pil_to_tensor(image: Image, v2: bool) -> Image:
    if not v2:
        _require(image, True, "PILToTensor")
    return Image(image.pixels, False)


@step
def to_pil(image: Image, v2: bool, mode: str | None = None) -> Image:
    if not v2:
        _require(image, False, "ToPILImage")
    pixels = image.pixels.detach()
    if pixels.ndim > 3 or image.channels > 4:
        raise ValueError(
            f"A PIL image is made of H x W or C x H x W with C up to 4, not {list(pixels.shape)}"
        )
    if not (pixels.is_floating_point() or pixels.dtype is torch.uint8):
        raise TypeError(f"ToPILImage takes uint8 or floating-point values in Torchyard, not {pixels.dtype}")
    if mode not in (None, _MODES[image.channels]):
        raise ValueError(f"Incorrect mode ({mode!r:.20}) for an image of {image.channels} channels")
    if pixels.is_floating_point():
        pixels = pixels.mul(255).long().to(torch.uint8)
    return Image(pixels.reshape(image.channels, *image.size), True)


@step
def convert(image: Image, dtype: str, scale: bool, v2: bool) -> Image:
    """With `scale`, white stays white."""
    if v2 and image.pil:
        return image
    _require(image, False, "ConvertImageDtype")
    source, target = image.pixels, named("dtype", dtype)
    if not scale or source.dtype is target or (source.is_floating_point() and target.is_floating_point):
        return image.but(source.to(target))
    if target.is_floating_point:
        return image.but(source.to(target).mul_(1.0 / image.white) if v2 else source.to(target) / image.white)
    levels = torch.iinfo(target).max + 1
    if source.is_floating_point():
        if target.itemsize >= source.dtype.itemsize >= 4:
            raise RuntimeError(f"The conversion from {source.dtype} to {target} cannot be performed safely.")
        return image.but(source.mul(levels - 1e-3).to(target))
    before = int(image.white) + 1
    return image.but(
        (source // (before // levels)).to(target)
        if before > levels
        else source.to(target) * (levels // before)
    )


@step
def normalize(image: Image, mean: Any, std: Any) -> Image:
    _require(image, False, "Normalize")
    pixels = image.pixels
    if not pixels.is_floating_point():
        raise TypeError(f"Input tensor should be a float tensor. Got {pixels.dtype}.")
    if pixels.ndim < 3:
        raise ValueError(f"Normalize takes a tensor of size (..., C, H, W), and got {list(pixels.shape)}.")
    mean, std = (torch.tensor(values, dtype=pixels.dtype) for values in (mean, std))
    if not std.all():
        raise ValueError(
            f"std evaluated to zero after conversion to {pixels.dtype}, leading to division by zero."
        )
    mean, std = (
        values.to(pixels.device).view(-1, 1, 1) if values.ndim < 2 else values.to(pixels.device)
        for values in (mean, std)
    )
    if max(len(mean), len(std)) > 1 and image.channels == 1:
        raise RuntimeError(
            f"Normalize has {max(len(mean), len(std))} channels' values, and the image has 1 channel"
        )
    return image.but(pixels.sub(mean).div_(std))
