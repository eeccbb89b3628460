"""Torchyard's own torchvision: data sets that live on the engine, and the common transforms."""

import torch
from torchvision import _absent, datasets, io, models, transforms, utils

__all__ = ["datasets", "io", "models", "transforms", "utils"]
__version__ = f"0.{int(torch.__version__.split('.')[1]) + 15}.0"  # the release that goes with this PyTorch
__getattr__ = _absent.refusing(__name__)


def disable_beta_transforms_warning() -> None:
    """There is no such warning."""
