"""Lets `ImageFolder` open the pictures that the server keeps: its data sets, and the archives that it has unpacked.

A data set is opened by a path that the script itself does not have.
"""

import functools
import os
from pathlib import PurePath
from typing import Any

from torchvision._fast import unpacked
from torchvision._fast.datasets import read_with
from torchvision._fast.steps import Step, transform_samples
from torchvision.image import Sample

from torchyard_client.core.dispatch import tell
from torchyard_client.core.handle import new_remote
from torchyard_client.core.internals import id_of
from torchyard_client.core.keys import Loose
from torchyard_client.loading import datasets


class _Served:
    """The pictures beneath `root` in one of the server's data sets, by the paths that they would have."""

    _never_changes = True  # so a DataLoader's workers share it

    def __init__(self, root: str) -> None:
        parts, known = PurePath(root).parts, datasets.names()
        at = next((at for at, part in enumerate(parts) if part.lower() in known), None)
        if at is None:
            raise FileNotFoundError(
                f"There is no folder {root!r}, and no part of that path names one of the server's data sets "
                f"({', '.join(known) or 'it has none'}). "
                "Its owner can add one with `torchyard datasets add NAME FOLDER`."
            )
        name, prefix = parts[at].lower(), "".join(f"{part}/" for part in parts[at + 1 :])
        manifest = datasets.manifest(name)
        if manifest["kind"] != "pictures":
            raise TypeError(f"{name} holds arrays, not pictures. Open it with torch.yard.dataset({name!r}).")
        self.sizes = manifest["sizes"]
        within = [
            (path[len(prefix) :], place)
            for place, path in enumerate(manifest["paths"])
            if path.startswith(prefix)
        ]
        self.by_class: dict[str, list[str]] = {}
        for path, _ in within:
            if "/" in path:
                self.by_class.setdefault(path.partition("/")[0], []).append(path)
        self.places = {os.path.join(root, path): place for path, place in within}
        self._pictures = new_remote()
        tell("keep_pictures", name, Loose(id_of(self._pictures)))

    def __deepcopy__(self, memo: Any) -> "_Served":
        return self

    def load(self, path: str) -> Sample:
        place = self.places[path]
        return Sample(self._pictures, place, (3, *self.sizes[place]))

    def batch(self, paths: list[str], steps: list[Step]) -> Any:
        places = [self.places[path] for path in paths]
        sizes = {tuple(self.sizes[place]) for place in places}
        return transform_samples(self._pictures, places, sizes.pop() if len(sizes) == 1 else None, steps)


class _Reader:
    def __init__(self, module: Any) -> None:
        self._module, self._loaders = module, (module.default_loader, module.pil_loader)

    def sample(self, dataset: Any, index: Any) -> tuple[Any, Any]:
        path, target = dataset.samples[index]
        return dataset.loader(path), target

    def images(self, dataset: Any, indices: list[int], steps: list[Step]) -> Any:
        served = getattr(dataset.loader, "__self__", None)
        if isinstance(served, _Served):
            return served.batch([dataset.samples[index][0] for index in indices], steps)
        if dataset.loader in self._loaders and self._module.pil_loader in self._loaders:
            return unpacked.batch((dataset.samples[index][0] for index in indices), steps)
        return None

    def targets(self, dataset: Any, indices: list[int]) -> Any:
        return [dataset.samples[index][1] for index in indices]


def _list_samples(self: Any, served: _Served, is_valid: Any, allow_empty: bool) -> list[tuple[str, int]]:
    samples = [
        (path, self.class_to_idx[name])
        for name in sorted(self.class_to_idx)
        for path in sorted(
            (os.path.join(self.root, each) for each in served.by_class.get(name, ())), key=os.path.split
        )
        if is_valid(path)
    ]
    used = {target for _, target in samples}
    if not allow_empty and (
        empty := [name for name, index in self.class_to_idx.items() if index not in used]
    ):
        raise FileNotFoundError(f"Found no valid file for the classes {', '.join(sorted(empty))}.")
    return samples


def patch(module: Any) -> None:
    open_here = module.pil_loader

    @functools.wraps(open_here)
    def pil_loader(path: Any) -> Any:
        return unpacked.load(path) or open_here(path)

    module.pil_loader = pil_loader
    kind, own, find_classes = (
        module.ImageFolder,
        module.ImageFolder.__init__,
        module.DatasetFolder.find_classes,
    )

    def find_served_classes(self: Any, directory: Any) -> Any:
        if getattr(self, "_served", None) is None:
            return find_classes(self, directory)
        if not (classes := sorted(self._served.by_class)):
            raise FileNotFoundError(f"Couldn't find any class folder in {directory}.")
        return classes, {name: index for index, name in enumerate(classes)}

    @functools.wraps(own)
    def __init__(
        self: Any,
        root: Any,
        transform: Any = None,
        target_transform: Any = None,
        loader: Any = module.default_loader,
        is_valid_file: Any = None,
        allow_empty: bool = False,
    ) -> None:
        if os.path.isdir(folder := os.path.expanduser(root)):
            own(self, root, transform, target_transform, loader, is_valid_file, allow_empty)
            return
        self._served = _Served(folder)
        if loader not in (module.default_loader, module.pil_loader):
            raise NotImplementedError(
                "The server's pictures are decoded already, so ImageFolder takes no loader"
            )
        module.VisionDataset.__init__(self, root, transform=transform, target_transform=target_transform)
        self.loader, self.extensions = self._served.load, None if is_valid_file else module.IMG_EXTENSIONS
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = _list_samples(self, self._served, is_valid_file or module.is_image_file, allow_empty)
        self.imgs, self.targets = self.samples, [target for _, target in self.samples]

    kind.__init__, kind.find_classes = __init__, find_served_classes
    read_with(_Reader(module), kind)
