"""Makes `import torch` mean ours, with PyTorch's own Python sources beneath the same name. So too `torchvision`.

A module is looked for in our folder first and in the served sources second. The installed packages are never
reached.
"""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from types import ModuleType
from typing import Any

OURS = os.path.abspath(os.path.join(__file__, "..", "..", ".."))

# PyTorch's modules that are adjusted once they have run, and the modules of ours that do it.
_PATCHES = {
    "torch.nn": "torchyard_client.patches.nn",
    "torch.distributions": "torchyard_client.patches.distributions",
    "torch.hub": "torchyard_client.patches.hub",
    "torch.optim": "torchyard_client.patches.optim",
    "torch.utils.data": "torchyard_client.patches.data",
    "torch.nn.functional": "torchyard_client.patches.functional",
    "torchvision.datasets.cifar": "torchvision._fast.cifar",
    "torchvision.datasets.folder": "torchvision._fast.folder",
    "torchvision.datasets.mnist": "torchvision._fast.mnist",
    "torchvision.datasets.utils": "torchvision._fast.checksums",
    "torchvision.io.image": "torchvision._fast.codecs",
    "torchvision.transforms": "torchvision._fast.transforms",
    "torchvision.transforms._presets": "torchvision._fast.transforms",
    "torchvision.transforms.functional": "torchvision._fast.functions",
    "torchvision.transforms.v2": "torchvision._fast.transforms",
    "torchvision.transforms.v2._utils": "torchvision._fast.fills",
    "torchvision.transforms.v2.functional._utils": "torchvision._fast.functions",
    "torchvision.utils": "torchvision._fast.grids",
}
# These try whether NumPy is there, which would load it for every script. Their patches make up for it.
_PROBING_NUMPY = ("torch.nn.functional", "torch.utils.data._utils")


fetchers: dict[str, Callable[[], None]] = {}
"""By module, what brings the sources that it needs, where they did not come with the others."""


@contextlib.contextmanager
def _without_numpy() -> Iterator[None]:
    loaded = sys.modules.get("numpy")
    sys.modules["numpy"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["numpy"]
        if loaded is not None:
            sys.modules["numpy"] = loaded


def _surroundings(module: ModuleType) -> contextlib.AbstractContextManager[None]:
    if module.__name__ in _PROBING_NUMPY:
        return _without_numpy()
    if str(module.__file__).startswith(os.path.join(torch_sources(), "torchvision", "")):
        return importlib.import_module("torchvision._fast.lazy_imports").lazily(vars(module))  # type: ignore[no-any-return]
    return contextlib.nullcontext()


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in fetchers:
            fetchers[module.__name__]()
        with _surroundings(module):
            super().exec_module(module)
        if module.__name__ in _PATCHES:
            importlib.import_module(_PATCHES[module.__name__]).patch(module)


class _Finder:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in ("torch", "torchvision"):
            return None
        for root in (OURS, self.folder):
            stem = os.path.join(root, *name.split("."))
            for file, folders in ((os.path.join(stem, "__init__.py"), [stem]), (f"{stem}.py", None)):
                if os.path.isfile(file):
                    loader = _Loader(name, file)
                    return spec_from_file_location(
                        name, file, loader=loader, submodule_search_locations=folders
                    )
        if sys._getframe(2).f_code is find_spec.__code__:  # which a library asks, and expects None from
            return None
        raise ModuleNotFoundError(f"No module named {name!r}: it is not available in Torchyard", name=name)

    def find_distributions(self, context: Any) -> Iterable[Any]:
        """For `importlib.metadata`, which so finds ours before any that are installed."""
        from importlib.metadata import DistributionFinder, MetadataPathFinder

        ours = DistributionFinder.Context(
            name=context.name, path=[os.path.join(self.folder, "distributions")]
        )
        return MetadataPathFinder.find_distributions(ours) if context.path is sys.path else ()


def install(folder: str | os.PathLike[str]) -> None:
    """`folder` has PyTorch's Python sources and the catalog, as the server's PyTorch wrote them."""
    # On a GPU, transformers would download compiled kernels, and they could not run.
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    sys.meta_path.insert(0, _Finder(os.path.abspath(folder)))
    sys.path.append(os.path.abspath(folder))  # for typing_extensions, where it is not installed


def torch_sources() -> str:
    """The folder that `install` was given. Before that, all of `torch` is in ours."""
    return next((finder.folder for finder in sys.meta_path if isinstance(finder, _Finder)), OURS)
