"""Transforms for PIL images and tensors."""

import importlib
from typing import Any

from torch._refusals import unavailable
from torchvision.transforms import functional
from torchvision.transforms._arguments import InterpolationMode
from torchvision.transforms._base import Compose, Lambda, RandomApply, RandomChoice, RandomOrder
from torchvision.transforms._colours import (
    ColorJitter,
    GaussianBlur,
    Grayscale,
    RandomErasing,
    RandomGrayscale,
)
from torchvision.transforms._conversions import (
    ConvertImageDtype,
    Normalize,
    PILToTensor,
    ToPILImage,
    ToTensor,
)
from torchvision.transforms._geometry import (
    CenterCrop,
    Pad,
    RandomAffine,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomRotation,
    RandomVerticalFlip,
    Resize,
)

__all__ = [
    "CenterCrop", "ColorJitter", "Compose", "ConvertImageDtype", "GaussianBlur", "Grayscale",
    "InterpolationMode", "Lambda", "Normalize", "PILToTensor", "Pad", "RandomAffine", "RandomApply",
    "RandomChoice", "RandomCrop", "RandomErasing", "RandomGrayscale", "RandomHorizontalFlip", "RandomOrder",
    "RandomResizedCrop", "RandomRotation", "RandomVerticalFlip", "Resize", "ToPILImage", "ToTensor",
    "functional",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in ("v2", "transforms"):
        return importlib.import_module(f"{__name__}.{name}")
    raise unavailable(f"{__name__}.{name}")
