"""Runs steps on one image, of any kind that the engine takes."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torchvision import image
from torchvision._fast import lazy_imports
from torchvision._fast.steps import Step, gives_marked, gives_pil, transform_image

from torchyard_client.core.keys import PLAIN


def _marked_class() -> Any:
    return getattr(sys.modules.get("torchvision.tv_tensors"), "Image", None)


def is_marked(value: Any) -> bool:
    return type(value) is _marked_class()


def marked(tensor: Any) -> Any:
    return tensor.as_subclass(_marked_class())


def unmarked(value: Any) -> Any:
    return value.as_subclass(torch.Tensor) if is_marked(value) else value


def is_image(value: Any) -> bool:
    """Not so boxes, masks, videos, arrays, and Pillow's images with a palette or more than a byte a channel.

    Nor a tensor in a model that is traced, whose file can hold only PyTorch's operations.
    """
    if type(value) in PLAIN or is_marked(value):
        return not torch.jit.is_tracing() and len(value.shape) > 1 and 0 not in value.shape
    picture: Any = value
    return isinstance(value, lazy_imports.Image) and picture.mode in image.MODES.values()


def writes_to(value: Any, steps: Sequence[Step]) -> bool:
    return torch.is_tensor(value) and any(step.in_place for step in steps)


def apply(value: Any, steps: Sequence[Step]) -> Any:
    if pil := not torch.is_tensor(value):
        ours = value if isinstance(value, image.Image) else image.Image(image.upload(value))
        result = ours._transformed(steps)
    else:
        result = transform_image(pixels := unmarked(value), False, steps)
        if writes_to(value, steps):
            result = pixels.copy_(result)
    if gives_pil(steps, pil):
        return image.Image(result)
    return marked(result) if gives_marked(steps, is_marked(value)) else result
