"""What the data sets share: a sample is an image and a target, and a batch of them is one call."""

import operator
import os
from collections.abc import Callable
from typing import Any

from torch.utils.data import Dataset, default_collate
from torchvision import _steps
from torchvision._steps import Step
from torchvision.transforms._base import leading_steps, run_all, stages

from torchyard_client.loading import datasets, downloads, gather

Function = Callable[[Any], Any] | None


class VisionDataset(Dataset[Any]):
    def __init__(
        self,
        root: Any = None,
        transforms: Any = None,
        transform: Function = None,
        target_transform: Function = None,
    ) -> None:
        self.root = os.path.expanduser(root) if isinstance(root, str) else root
        self.transforms, self.transform, self.target_transform = transforms, transform, target_transform

    def __len__(self) -> int:
        raise NotImplementedError

    def extra_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        lines = [
            f"Number of datapoints: {len(self)}",
            f"Root location: {self.root}",
            *self.extra_repr().splitlines(),
        ]
        titled = {"Transform: ": self.transform, "Target transform: ": self.target_transform}
        shown = [
            title + repr(transform).replace("\n", "\n" + " " * len(title))
            for title, transform in titled.items()
            if transform is not None
        ]
        if shown:
            lines.append("\n".join(["StandardTransform", *shown]))
        return "\n    ".join([f"Dataset {type(self).__name__}", *lines])


class EngineDataset(VisionDataset):
    def _sample(self, index: Any) -> tuple[Any, Any]:
        """The image and the target, before any transform."""
        raise NotImplementedError

    def _images(self, indices: list[int], steps: list[Step]) -> Any:
        """The batch after these steps, or None if the engine does not have the images."""
        raise NotImplementedError

    def _targets(self, indices: list[int]) -> Any:
        """A tensor or a list."""
        raise NotImplementedError

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image, target = self._sample(index)
        if self.transform is not None:
            image = self.transform(image)
        if self.target_transform is not None:
            target = self.target_transform(target)
        return image, target

    def _batch(self, indices: list[int]) -> Any:
        steps, rest = leading_steps(stages(self.transform))
        if _steps.gives_pil(steps, True) or not gather.within(self, indices):
            return None
        # What runs here may draw too, and must then draw between one sample's transforms and the next's.
        if (rest or self.target_transform is not None) and any(step.random for step in steps):
            return None
        if (images := self._images(indices, steps)) is None:
            return None
        if not rest and self.target_transform is None:
            targets = self._targets(indices)
            return [images, default_collate(targets) if isinstance(targets, list) else targets]
        relabel = self.target_transform or (lambda target: target)
        if not rest:
            return [images, default_collate([relabel(self._sample(index)[1]) for index in indices])]
        pairs = zip(images.unbind(), indices, strict=True)
        return default_collate(
            [(run_all(rest, image), relabel(self._sample(index)[1])) for image, index in pairs]
        )


gather.gatherers[EngineDataset.__getitem__] = EngineDataset._batch


class StandardDataset(EngineDataset):
    """One that the server can download. It has no use for `root`, unless the files are there already."""

    _name: str
    _title: str
    classes: list[str]

    def __init__(
        self,
        root: Any,
        train: bool = True,
        transform: Function = None,
        target_transform: Function = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        self.train = train
        self._keep(*(self._read_files() or self._from_server(download)))

    def _read_files(self) -> tuple[Any, Any] | None:
        """The images and labels from torchvision's own files under `root`, if the script has those."""
        raise NotImplementedError

    def _keep(self, images: Any, labels: Any) -> None:
        raise NotImplementedError

    def _from_server(self, download: bool) -> tuple[Any, Any]:
        if self._name not in datasets.names():
            if not download:
                raise RuntimeError("Dataset not found. You can use download=True to download it")
            downloads.download(self._name, self._title)
        split = "train" if self.train else "test"
        return datasets.array(self._name, f"{split}_images"), datasets.array(self._name, f"{split}_labels")

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.classes)}

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"


def checked_index(index: Any, length: int) -> int:
    place = operator.index(index)
    if not -length <= place < length:
        raise IndexError(f"index {place} is out of bounds for dimension 0 with size {length}")
    return place
