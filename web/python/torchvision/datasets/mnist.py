"""MNIST and Fashion-MNIST."""

import math
import os
import struct
import warnings
from pathlib import Path
from typing import Any

import torch
from torchvision import _steps
from torchvision._steps import Step
from torchvision.datasets.vision import StandardDataset, checked_index
from torchvision.image import Sample

from torchyard_client.core import creation, reading

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def _renamed(old: str, new: str) -> property:
    def get(dataset: Any) -> Any:
        warnings.warn(f"{old} has been renamed {new}", stacklevel=2)
        return getattr(dataset, new)

    return property(get)


class MNIST(StandardDataset):
    """`data` and `targets` are tensors. A script may change or replace them."""

    _name, _title = "mnist", "MNIST"
    classes = [f"{digit} - {word}" for digit, word in enumerate(_DIGITS)]  # noqa: RUF012

    train_data, train_labels = _renamed("train_data", "data"), _renamed("train_labels", "targets")
    test_data, test_labels = _renamed("test_data", "data"), _renamed("test_labels", "targets")

    @property
    def raw_folder(self) -> str:
        return os.path.join(self.root, type(self).__name__, "raw")

    def _read_files(self) -> tuple[Any, Any] | None:
        prefix = "train" if self.train else "t10k"
        paths = [Path(self.raw_folder, f"{prefix}-{name}-ubyte") for name in ("images-idx3", "labels-idx1")]
        if not all(path.is_file() for path in paths):
            return None
        return _read_idx(paths[0], 3), _read_idx(paths[1], 1).long()

    def _keep(self, images: Any, labels: Any) -> None:
        self.data, self.targets = images, labels

    def __len__(self) -> int:
        return len(self.data)

    def _sample(self, index: Any) -> tuple[Any, Any]:
        index = checked_index(index, len(self))
        return Sample(self.data, index, (1, *self.data.shape[1:3])), self._target(index)

    def _target(self, index: int) -> int:
        targets = self.targets
        if torch.is_tensor(targets) and targets.dtype is torch.int64 and targets.ndim == 1:
            # Read once and then remembered, where picking one out would be a call each time.
            return memoryview(reading.read_bytes(targets)).cast("q")[index]
        return int(targets[index])

    def _images(self, indices: list[int], steps: list[Step]) -> Any:
        return _steps.transform_samples(self.data, indices, self.data.shape[1:3], steps)

    def _targets(self, indices: list[int]) -> Any:
        if torch.is_tensor(self.targets) and self.targets.ndim == 1:
            return self.targets[indices].to("cpu", torch.int64)
        return [self._target(index) for index in indices]


class FashionMNIST(MNIST):
    _name, _title = "fashion-mnist", "Fashion-MNIST"
    classes = [  # noqa: RUF012
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker",
        "Bag", "Ankle boot",
    ]  # fmt: skip


def _read_idx(path: Path, dimensions: int) -> Any:
    content, start = path.read_bytes(), 4 + 4 * dimensions
    shape = struct.unpack_from(f">{dimensions}I", content, 4) if len(content) >= start else ()
    if content[:4] != bytes([0, 0, 8, dimensions]) or math.prod(shape) != len(content) - start:
        raise RuntimeError(f"{path} is damaged or cut short. Delete it to use the server's copy.")
    return creation.from_bytes(memoryview(content)[start:], torch.uint8, shape)
