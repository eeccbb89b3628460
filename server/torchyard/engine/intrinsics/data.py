"""Data sets, image transforms, and the random state of a DataLoader's workers."""

import json
from typing import Any

import torch

from torchyard.engine import datasets
from torchyard.engine.context import Context
from torchyard.engine.intrinsics.registry import intrinsic
from torchyard.engine.vision import pipeline


@intrinsic
def dataset_names() -> list[str]:
    return datasets.names()


@intrinsic
def dataset_manifest(name: str) -> dict[str, Any]:
    return datasets.manifest(name)


@intrinsic
def dataset_array(context: Context, name: str, key: str) -> torch.Tensor:
    return datasets.array(name, key).to(context.device)


@intrinsic
def keep_pictures(context: Context, name: str, handle: int) -> None:
    context.keep(handle, datasets.Pictures(name))


@intrinsic
def transform_image(image: torch.Tensor, pil: bool, steps: str) -> torch.Tensor:
    """`pil` says that the tensor stands for a PIL image. The steps are JSON, which a program can hold."""
    return pipeline.transform(image, pil, json.loads(steps))


@intrinsic
def transform_samples(
    context: Context, source: torch.Tensor | datasets.Pictures, at: int | list[int], steps: str
) -> torch.Tensor:
    """One sample of a data set, or a batch. A tensor holds its samples as N x H x W, or N x H x W x C."""
    indices = [at] if isinstance(at, int) else at
    if isinstance(source, datasets.Pictures):
        batch = pipeline.transform_batch(
            [source[index] for index in indices], json.loads(steps), context.device
        )
    else:
        rows = source[indices] if len(indices) > 1 else source[indices[0]].unsqueeze(0)
        images = rows.unsqueeze(1) if rows.ndim == 3 else rows.permute(0, 3, 1, 2)
        batch = pipeline.transform_batch(images, json.loads(steps), context.device)
    return batch[0].detach() if isinstance(at, int) else batch


@intrinsic
def swap_generator(other: torch.Generator) -> None:
    """Exchange its state with that of the CPU's default generator."""
    state = torch.get_rng_state()
    torch.set_rng_state(other.get_state())
    other.set_state(state)
