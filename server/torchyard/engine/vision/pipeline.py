"""Runs a list of steps, each a name and its keywords, on one image or on every sample of a batch."""

import weakref
from collections.abc import Sequence
from typing import Any

import torch

from torchyard.engine.tensors import values
from torchyard.engine.tensors.describe import storage_key
from torchyard.engine.tensors.devices import is_gpu
from torchyard.engine.vision import augmentations, automatic  # noqa: F401  (for its steps)
from torchyard.engine.vision.images import STEPS, Image, step

Steps = Sequence[tuple[str, dict[str, Any]]]

MAX_STEPS = 100
# These treat every pixel of a channel alike, so one pass over a batch equals one for each sample.
_POINTWISE = frozenset({"to_tensor", "pil_to_tensor", "convert", "normalize"})

_copied_from: weakref.WeakKeyDictionary[torch.UntypedStorage, torch.Tensor] = weakref.WeakKeyDictionary()


@step
def random_apply(image: Image, p: float, steps: Steps) -> Image:
    return _run(image, steps) if augmentations.happens(p) else image


def _run(image: Image, steps: Steps) -> Image:
    if len(steps) > MAX_STEPS:
        raise ValueError(f"A pipeline has at most {MAX_STEPS} transforms")
    for name, keywords in steps:
        if name not in STEPS:
            raise NotImplementedError(f"{name!r:.100} is not an image transform that the engine has")
        image = STEPS[name](image, **keywords)
    return image


def _own(image: Image, device: torch.device) -> torch.Tensor:
    """Whatever was drawn, it has the same strides and shares no memory, so its form can be predicted."""
    return image.pixels.to(device, copy=True, memory_format=torch.contiguous_format)


def refuse_capture(device: torch.device, doing: str = "Image transforms draw their random numbers") -> None:
    if is_gpu(device) and torch.cuda.is_current_stream_capturing():
        raise RuntimeError(f"{doing} on the CPU, which a CUDA graph would skip")


def transform(pixels: torch.Tensor, pil: bool, steps: Steps) -> torch.Tensor:
    refuse_capture(pixels.device)
    if pixels.ndim < 2:
        raise TypeError(f"An image is a tensor of size (..., H, W), not {list(pixels.shape)}")
    image = _run(Image(pixels.cpu() if pil else pixels, pil), steps)
    result = _own(image, pixels.device)
    if not (pil or image.pil or pixels.requires_grad) and storage_key(image.pixels) == storage_key(pixels):
        _copied_from[result.untyped_storage()] = image.pixels
    return result


def write_through(written: torch.Tensor) -> None:
    """If `written` is part of a result that torchvision would not have copied, change the input as well."""
    if (original := _copied_from.get(written.untyped_storage())) is not None:
        copy = values.storage_view(written).view(original.dtype)
        original.detach().copy_(copy[: original.numel()].view(original.shape))


def transform_batch(
    samples: torch.Tensor | list[torch.Tensor], steps: Steps, device: torch.device
) -> torch.Tensor:
    """Each sample starts as a PIL image."""
    refuse_capture(device)
    if samples[0].dtype is not torch.uint8 or samples[0].ndim != 3:
        raise TypeError(
            f"A data set's images must be uint8, N x H x W or N x H x W x C; these are {samples[0].dtype}"
        )
    split = max((index + 1 for index, (name, _) in enumerate(steps) if name not in _POINTWISE), default=0)
    if split or isinstance(samples, list):
        on_host = samples if isinstance(samples, list) else samples.cpu().unbind()
        images = [_run(Image(sample, True), steps[:split]) for sample in on_host]
        batch = images[0].but(torch.stack([image.pixels for image in images]).to(device))
    else:
        batch = Image(samples, True)
    return _own(_run(batch, steps[split:]), device)
