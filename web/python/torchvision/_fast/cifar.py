"""CIFAR-10 and CIFAR-100. `data` is a NumPy array, N x 32 x 32 x 3, and batches come from the engine's copy."""

import functools
import pickle
from pathlib import Path
from typing import Any

import torch
from torchvision._fast.datasets import checked_index, from_server, read_with
from torchvision._fast.steps import Step, transform_samples
from torchvision.image import Sample

from torchyard_client.core import reading

_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")


class _Array:
    """The pixels as a read-only array, fetched at most once."""

    _never_changes = True  # so a DataLoader's workers share it

    def __init__(self, pixels: Any) -> None:
        self._pixels = pixels

    @functools.cached_property
    def fetched(self) -> Any:
        import numpy as np

        content = reading.read_bytes(self._pixels)
        return np.frombuffer(content, self._pixels.dtype.name).reshape(self._pixels.shape)


def _get_data(self: Any) -> Any:
    """The server's is read-only, and is only fetched if it is used. One that is assigned may be changed."""
    return self._array.fetched if isinstance(self._array, _Array) else self._array


def _set_data(self: Any, array: Any) -> None:
    self._array = array
    self._pixels = None if isinstance(array, list) else _shared_with(array)


def _shared_with(array: Any) -> Any:
    is_reversed = not torch.is_tensor(array) and min(array.strides) < 0
    return torch.as_tensor(array.copy() if is_reversed else array, device="cpu")


def _length(self: Any) -> int:
    return len(self._array if self._pixels is None else self._pixels)


class _Reader:
    def sample(self, dataset: Any, index: Any) -> tuple[Any, Any]:
        index = checked_index(index, _length(dataset))
        pixels, at = dataset._pixels, index
        if pixels is None:  # a list of pictures
            pixels, at = _shared_with(dataset.data[index])[None], 0
        _, height, width, channels = pixels.shape
        return Sample(pixels, at, (channels, height, width)), dataset.targets[index]

    def images(self, dataset: Any, indices: list[int], steps: list[Step]) -> Any:
        pixels = dataset._pixels
        return None if pixels is None else transform_samples(pixels, indices, pixels.shape[1:3], steps)

    def targets(self, dataset: Any, indices: list[int]) -> Any:
        return [dataset.targets[index] for index in indices]


def _read_files(self: Any) -> tuple[Any, Any] | None:
    """The images and labels from the script's own files, which it may have cut down."""
    paths = [
        Path(self.root, self.base_folder, name)
        for name, _ in (self.test_list, self.train_list)[bool(self.train)]
    ]
    if not all(path.is_file() for path in paths):
        return None
    batches = []
    for path in paths:
        with path.open("rb") as file:
            batches.append(_ArraysOnly(file, encoding="latin1").load())
    images = torch.cat([torch.tensor(batch["data"], device="cpu") for batch in batches])
    labels = [label for batch in batches for label in batch["labels"]]
    return images.view(-1, 3, 32, 32).permute(0, 2, 3, 1).contiguous(), labels


class _ArraysOnly(pickle.Unpickler):
    """The files are pickles, which could run any code."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "numpy" or name not in (
            "_reconstruct",
            "_frombuffer",
            "ndarray",
            "dtype",
        ):
            raise pickle.UnpicklingError(f"A file of CIFAR-10 holds only arrays, not {module}.{name}")
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)


def patch(module: Any) -> None:
    kind, own = module.CIFAR10, module.CIFAR10.__init__

    @functools.wraps(own)
    def __init__(
        self: Any,
        root: Any,
        train: bool = True,
        transform: Any = None,
        target_transform: Any = None,
        download: bool = False,
    ) -> None:
        if (self.train_list, self.test_list) != (kind.train_list, kind.test_list):
            own(self, root, train, transform, target_transform, download)
            return
        module.VisionDataset.__init__(self, root, transform=transform, target_transform=target_transform)
        self.train = train
        self._pixels, labels = _read_files(self) or from_server("cifar10", "CIFAR-10", train, download)
        self._array = _Array(self._pixels)
        self.targets = labels if isinstance(labels, list) else labels.tolist()
        self.classes = list(_CLASSES)
        self.class_to_idx = {name: index for index, name in enumerate(_CLASSES)}

    kind.__init__, kind.__len__, kind.data = __init__, _length, property(_get_data, _set_data)
    read_with(_Reader(), kind)
