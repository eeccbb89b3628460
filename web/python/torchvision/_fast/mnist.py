"""MNIST and its relatives, whose `data` and `targets` are tensors that a script may change or replace."""

import functools
import os
from typing import Any

import torch
from torchvision._fast.datasets import checked_index, from_server, read_with
from torchvision._fast.steps import Step, transform_samples
from torchvision.image import Sample

from torchyard_client.core import reading


class _Reader:
    def sample(self, dataset: Any, index: Any) -> tuple[Any, Any]:
        data = dataset.data
        index = checked_index(index, len(data))
        return Sample(data, index, (1, *data.shape[1:3])), _target(dataset.targets, index)

    def images(self, dataset: Any, indices: list[int], steps: list[Step]) -> Any:
        return transform_samples(dataset.data, indices, dataset.data.shape[1:3], steps)

    def targets(self, dataset: Any, indices: list[int]) -> Any:
        if torch.is_tensor(dataset.targets) and dataset.targets.ndim == 1:
            return dataset.targets[indices].to("cpu", torch.int64)
        return [_target(dataset.targets, index) for index in indices]


def _target(targets: Any, index: int) -> int:
    if torch.is_tensor(targets) and targets.dtype is torch.int64 and targets.ndim == 1:
        # Read once and then remembered, where picking one out would be a call each time.
        return memoryview(reading.read_bytes(targets)).cast("q")[index]
    return int(targets[index])


def patch(module: Any) -> None:
    kind, own = module.MNIST, module.MNIST.__init__
    served = [("mnist", "MNIST", kind), ("fashion-mnist", "Fashion-MNIST", module.FashionMNIST)]

    @functools.wraps(own)
    def __init__(
        self: Any,
        root: Any,
        train: bool = True,
        transform: Any = None,
        target_transform: Any = None,
        download: bool = False,
    ) -> None:
        names = next((names for *names, each in served if self.resources == each.resources), None)
        if names is None or type(self)._load_data is not kind._load_data:
            own(self, root, train, transform, target_transform, download)
            return
        module.VisionDataset.__init__(self, root, transform=transform, target_transform=target_transform)
        self.train = train
        stem = os.path.join(self.raw_folder, "train" if train else "t10k")
        if all(os.path.isfile(f"{stem}-{part}-ubyte") for part in ("images-idx3", "labels-idx1")):
            self.data, self.targets = self._load_data()
        else:
            self.data, self.targets = from_server(names[0], names[1], train, download)

    kind.__init__ = __init__
    read_with(_Reader(), kind)
