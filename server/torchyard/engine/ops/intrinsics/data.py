"""Data sets, image transforms, and the state of a DataLoader's workers."""

import json
import math
from typing import Any

import torch

from torchyard.engine.ops import datasets
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.forks import Fork
from torchyard.engine.ops.intrinsics.tensors import view_storage
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.ops.stored import UnpackedPictures
from torchyard.engine.vision import mixing, pipeline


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
def write_through_(image: torch.Tensor, written: torch.Tensor) -> None:
    """`written` is part of what `transform_image` made of `image`, which may change with it."""
    pipeline.write_through(written)


@intrinsic
def transform_samples(
    context: Context,
    source: torch.Tensor | datasets.Pictures | UnpackedPictures,
    at: int | list[int],
    steps: str,
) -> torch.Tensor:
    """One sample of a data set, or a batch. A tensor holds its samples as N x H x W, or N x H x W x C."""
    indices = [at] if isinstance(at, int) else at
    if isinstance(source, datasets.Pictures | UnpackedPictures):
        batch = pipeline.transform_batch(
            [source[index] for index in indices], json.loads(steps), context.device
        )
    else:
        rows = source[indices] if len(indices) > 1 else source[indices[0]].unsqueeze(0)
        images = rows.unsqueeze(1) if rows.ndim == 3 else rows.permute(0, 3, 1, 2)
        batch = pipeline.transform_batch(images, json.loads(steps), context.device)
    return batch[0].detach() if isinstance(at, int) else batch


@intrinsic
def mix_batch(
    images: torch.Tensor, labels: torch.Tensor, classes: int | None, concentration: torch.Tensor, cuts: bool
) -> list[torch.Tensor]:
    pipeline.refuse_capture(images.device)
    return mixing.mix(images, labels, classes, concentration, cuts)


@intrinsic
def gather_views(
    source: torch.Tensor, dtype: torch.dtype, offsets: list[int], shape: list[int], strides: list[int]
) -> torch.Tensor:
    """The stack of the tensors of one shape and strides that start at these bytes of `source`'s storage."""
    first, width = min(offsets), dtype.itemsize
    gap = math.gcd(*(offset - first for offset in offsets)) or width
    count = (max(offsets) - first) // gap + 1
    every = view_storage(source, dtype, first, [count, *shape], [gap // width, *strides])
    places = torch.tensor([(offset - first) // gap for offset in offsets], device=source.device)
    batch = torch.empty([len(offsets), *shape], dtype=dtype, device=source.device)
    if every.is_contiguous():
        return torch.index_select(every, 0, places, out=batch)
    return torch.stack([every[place] for place in places.tolist()], out=batch)


@intrinsic
def keep_fork(context: Context, handle: int) -> None:
    context.keep(handle, Fork())


@intrinsic
def enter_pages(fork: Fork, worker: int, tensor: torch.Tensor, writing: bool, limit: int) -> None:
    """Give a tensor the values that a worker has for it, and its whole storage if that is within the limit."""
    fork.enter(worker, tensor, writing, limit)


@intrinsic
def leave_pages(fork: Fork) -> None:
    fork.leave()


@intrinsic
def preserve_pages(fork: Fork, tensor: torch.Tensor) -> None:
    fork.preserve(tensor)


@intrinsic
def swap_generator(other: torch.Generator) -> None:
    """Exchange its state with that of the CPU's default generator."""
    state = torch.get_rng_state()
    torch.set_rng_state(other.get_state())
    other.set_state(state)
