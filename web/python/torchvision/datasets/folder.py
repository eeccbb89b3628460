"""`ImageFolder`, over a folder of the script's own or one that the server's owner has added."""

import os
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from torchvision import _steps
from torchvision._steps import Step
from torchvision.datasets.vision import EngineDataset, Function
from torchvision.image import Sample

from torchyard_client.core.dispatch import tell
from torchyard_client.core.handle import new_remote
from torchyard_client.core.internals import id_of
from torchyard_client.core.keys import Loose
from torchyard_client.loading import datasets

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def default_loader(path: str) -> Any:
    import PIL.Image

    with PIL.Image.open(path) as picture:
        return picture.convert("RGB")


pil_loader = default_loader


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
        return _steps.transform_samples(
            self._pictures, places, sizes.pop() if len(sizes) == 1 else None, steps
        )


class ImageFolder(EngineDataset):
    def __init__(
        self,
        root: Any,
        transform: Function = None,
        target_transform: Function = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        folder = os.fspath(self.root)
        self._served = None if os.path.isdir(folder) else _Served(folder)
        if self._served is not None and loader is not default_loader:
            raise NotImplementedError(
                "The server's pictures are decoded already, so ImageFolder takes no loader"
            )
        self.loader = loader if self._served is None else self._served.load
        self.extensions = IMG_EXTENSIONS
        self.classes, self.class_to_idx = self.find_classes(folder)

        is_valid = is_valid_file or (lambda path: path.lower().endswith(IMG_EXTENSIONS))
        self.samples = [
            (path, self.class_to_idx[name])
            for name in sorted(self.class_to_idx)
            for path in sorted(self._files(folder, name), key=os.path.split)
            if is_valid(path)
        ]
        self.imgs, self.targets = self.samples, [target for _, target in self.samples]
        used = set(self.targets)
        if not allow_empty and (
            empty := [name for name, index in self.class_to_idx.items() if index not in used]
        ):
            raise FileNotFoundError(f"Found no valid file for the classes {', '.join(sorted(empty))}.")

    def find_classes(self, directory: str) -> tuple[list[str], dict[str, int]]:
        if self._served is None:
            classes = sorted(entry.name for entry in os.scandir(directory) if entry.is_dir())
        else:
            classes = sorted(self._served.by_class)
        if not classes:
            raise FileNotFoundError(f"Couldn't find any class folder in {directory}.")
        return classes, {name: index for index, name in enumerate(classes)}

    def _files(self, root: str, name: str) -> list[str]:
        if self._served is not None:
            return [os.path.join(root, path) for path in self._served.by_class.get(name, ())]
        walk = os.walk(os.path.join(root, name), followlinks=True)
        return [os.path.join(folder, file) for folder, _, files in walk for file in files]

    def __len__(self) -> int:
        return len(self.samples)

    def _sample(self, index: Any) -> tuple[Any, Any]:
        path, target = self.samples[index]
        return self.loader(path), target

    def _images(self, indices: list[int], steps: list[Step]) -> Any:
        if self._served is None or self.loader != self._served.load:
            return None
        return self._served.batch([self.samples[index][0] for index in indices], steps)

    def _targets(self, indices: list[int]) -> Any:
        return [self.samples[index][1] for index in indices]
