"""MixUp and CutMix, which mix each image of a batch, and its label, with the one before it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from torchyard.engine.vision.augmentations import up_to


def mix(
    images: Tensor, labels: Tensor, classes: int | None, concentration: Tensor, cuts: bool
) -> list[Tensor]:
    """`concentration` is that of the Beta distribution from which an image's own share is drawn."""
    share = torch._sample_dirichlet(concentration.cpu()).flatten()[0].item()
    if cuts:
        height, width = images.shape[-2:]
        x, y, reach = up_to(width - 1), up_to(height - 1), 0.5 * math.sqrt(1.0 - share)
        rows, columns = (
            slice(max(0, middle - int(reach * side)), min(side, middle + int(reach * side)))
            for middle, side in ((y, height), (x, width))
        )
        mixed = images.clone()
        mixed[..., rows, columns] = images[..., rows, columns].roll(1, 0)
        share = 1.0 - (rows.stop - rows.start) * (columns.stop - columns.start) / (height * width)
    else:
        mixed = _blend(images, share)
    if labels.ndim == 1:  # on the host, where a label that is out of range is an ordinary error
        labels = F.one_hot(labels.cpu(), classes or 0).to(labels.device)
    return [mixed, _blend(labels if labels.is_floating_point() else labels.float(), share)]


def _blend(batch: Tensor, share: float) -> Tensor:
    return batch.roll(1, 0).mul_(1.0 - share).add_(batch.mul(share))
