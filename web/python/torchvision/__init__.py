"""Torchyard's own torchvision: data sets that live on the engine, and the common transforms."""

import torch
from torch._refusals import missing_from
from torchvision import datasets, io, models, transforms, utils

__all__ = ["datasets", "io", "models", "transforms", "utils"]
__version__ = f"0.{int(torch.__version__.split('.')[1]) + 15}.0"  # the release that goes with this PyTorch
__getattr__ = missing_from(__name__)


def disable_beta_transforms_warning() -> None:
    """There is no such warning."""
