"""What the data sets on the engine share: a sample is an image and a target, and a batch of them is one call."""

import operator
from typing import Any, Protocol

from torch.utils.data import default_collate
from torchvision._fast import applying
from torchvision._fast.steps import Step, gives_marked, gives_pil
from torchvision._fast.transforms import leading_steps, run_all, stages

from torchyard_client.loading import datasets, downloads, gather


class Reader(Protocol):
    """How to read the data sets of one of torchvision's classes."""

    def sample(self, dataset: Any, index: Any) -> tuple[Any, Any]:
        """The image and the target, before any transform."""

    def images(self, dataset: Any, indices: list[int], steps: list[Step]) -> Any:
        """The batch after these steps, or None if the engine does not have the images."""

    def targets(self, dataset: Any, indices: list[int]) -> Any:
        """A tensor or a list."""


def read_with(reader: Reader, kind: Any) -> None:
    """Give a class a `__getitem__` that leaves the pixels on the engine, and whose batches can be gathered."""

    def __getitem__(self: Any, index: Any) -> tuple[Any, Any]:
        image, target = reader.sample(self, index)
        if self.transform is not None:
            image = self.transform(image)
        if self.target_transform is not None:
            target = self.target_transform(target)
        return image, target

    kind.__getitem__ = __getitem__
    gather.gatherers[__getitem__] = lambda dataset, indices: _batch(reader, dataset, indices)


def _batch(reader: Reader, dataset: Any, indices: list[int]) -> Any:
    steps, rest = leading_steps(stages(dataset.transform))
    if gives_pil(steps, True) or not gather.within(dataset, indices):
        return None
    # What runs here may draw too, and must then draw between one sample's transforms and the next's.
    if (rest or dataset.target_transform is not None) and any(step.random for step in steps):
        return None
    if (images := reader.images(dataset, indices, steps)) is None:
        return None
    if not rest and dataset.target_transform is None:
        targets = reader.targets(dataset, indices)
        return [images, default_collate(targets) if isinstance(targets, list) else targets]
    relabel = dataset.target_transform or (lambda target: target)
    targets = (relabel(reader.sample(dataset, index)[1]) for index in indices)
    if not rest:
        return [images, default_collate(list(targets))]
    each = map(applying.marked, images.unbind()) if gives_marked(steps, False) else images.unbind()
    return default_collate([(run_all(rest, image), next(targets)) for image in each])


def from_server(name: str, title: str, train: bool, download: bool) -> tuple[Any, Any]:
    """The images and labels of a data set that the server can download."""
    if name not in datasets.names():
        if not download:
            raise RuntimeError("Dataset not found. You can use download=True to download it")
        downloads.download(name, title)
    split = "train" if train else "test"
    return datasets.array(name, f"{split}_images"), datasets.array(name, f"{split}_labels")


def checked_index(index: Any, length: int) -> int:
    place = operator.index(index)
    if not -length <= place < length:
        raise IndexError(f"index {place} is out of bounds for dimension 0 with size {length}")
    return place
