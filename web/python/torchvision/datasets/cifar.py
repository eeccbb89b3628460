"""CIFAR-10."""

import functools
import pickle
from pathlib import Path
from typing import Any

import torch
from torchvision import _steps
from torchvision._steps import Step
from torchvision.datasets.vision import StandardDataset, checked_index
from torchvision.image import Sample

from torchyard_client.core import reading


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


class CIFAR10(StandardDataset):
    """`targets` is a list. `data` is a NumPy array, N x 32 x 32 x 3, which is only fetched if it is used."""

    _name, _title = "cifar10", "CIFAR-10"
    classes = [  # noqa: RUF012
        "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
    ]  # fmt: skip

    def _read_files(self) -> tuple[Any, Any] | None:
        names = [f"data_batch_{number}" for number in range(1, 6)] if self.train else ["test_batch"]
        paths = [Path(self.root, "cifar-10-batches-py", name) for name in names]
        if not all(path.is_file() for path in paths):
            return None
        batches = []
        for path in paths:
            with path.open("rb") as file:
                batches.append(_ArraysOnly(file, encoding="latin1").load())
        images = torch.cat([torch.tensor(batch["data"], device="cpu") for batch in batches])
        labels = [label for batch in batches for label in batch["labels"]]
        return images.view(-1, 3, 32, 32).permute(0, 2, 3, 1).contiguous(), labels

    def _keep(self, images: Any, labels: Any) -> None:
        self._pixels = images
        self._array: Any = _Array(images)
        self.targets = labels if isinstance(labels, list) else labels.tolist()

    @property
    def data(self) -> Any:
        """The server's is read-only, since batches are made from the engine's copy. One that is assigned is not."""
        return self._array.fetched if isinstance(self._array, _Array) else self._array

    @data.setter
    def data(self, array: Any) -> None:
        import numpy as np

        if isinstance(array, list) or (not torch.is_tensor(array) and min(array.strides) < 0):
            array = np.array(array)
        self._pixels, self._array = torch.as_tensor(array, device="cpu"), array

    def __len__(self) -> int:
        return len(self._pixels)

    def _sample(self, index: Any) -> tuple[Any, Any]:
        index = checked_index(index, len(self))
        _, height, width, channels = self._pixels.shape
        return Sample(self._pixels, index, (channels, height, width)), self.targets[index]

    def _images(self, indices: list[int], steps: list[Step]) -> Any:
        return _steps.transform_samples(self._pixels, indices, self._pixels.shape[1:3], steps)

    def _targets(self, indices: list[int]) -> Any:
        return [self.targets[index] for index in indices]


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
