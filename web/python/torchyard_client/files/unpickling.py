"""Unpickles a checkpoint: with PyTorch's own restricted unpickler, or on request with an ordinary one."""

import collections
import functools
import pickle
from _codecs import encode
from collections.abc import Callable
from typing import IO, Any

import torch
from torch import _tensor, _utils, _weights_only_unpickler
from torch.storage import STORAGE_NAMES, TypedStorage, UntypedStorage

from torchyard_client.core.tensor import Tensor
from torchyard_client.core.values import DTYPES, Size, device, dtype

StorageReader = Callable[[str, int], Any]
"""Gives a cpu tensor of a storage's bytes, from its key and its size in bytes."""

_UNAVAILABLE = {
    "torch._utils._rebuild_qtensor": "quantized tensors",
    "torch._utils._rebuild_nested_tensor": "nested tensors",
    "torch._utils._rebuild_wrapper_subclass": "tensor subclasses with __torch_dispatch__",
}

# Checkpoints from when the transforms were Torchyard's own name them by these modules.
_FORMER_TRANSFORMS = {
    f"torchvision.transforms._{name}" for name in ("arguments", "base", "colours", "conversions", "geometry")
}


class _StorageType:
    """Stands in for a storage class, so that a restricted pickle can name one but not change it."""

    def __init__(self, kind: dtype) -> None:
        self.dtype = kind


@functools.cache
def _allowed_globals() -> dict[str, Any]:
    allowed = (
        collections.OrderedDict, collections.Counter, encode, bytearray, set, complex,
        Tensor, torch.nn.Parameter, Size, device, torch.serialization._get_layout,
        _tensor._rebuild_from_type_v2, _utils._rebuild_tensor, _utils._rebuild_tensor_v2,
        _utils._rebuild_tensor_v3, _utils._rebuild_parameter, _utils._rebuild_parameter_with_state,
        _utils._rebuild_sparse_tensor, _utils._rebuild_meta_tensor_no_storage,
    )  # fmt: skip
    return {
        **{f"{each.__module__}.{each.__name__}": each for each in allowed},
        **{str(kind): kind for kind in DTYPES.values()},
        **storage_types(),
    }


def storage_types() -> dict[str, _StorageType]:
    names = {"torch.storage.UntypedStorage": _StorageType(DTYPES["uint8"])}
    for kind, named in STORAGE_NAMES.items():
        for module in ("torch", "torch.cuda"):
            names[f"{module}.{named.__name__}"] = _StorageType(kind)
    return names


_weights_only_unpickler._get_allowed_globals = _allowed_globals


def _refuse_unavailable(name: str) -> None:
    if name in _UNAVAILABLE:
        raise NotImplementedError(
            f"This checkpoint holds {_UNAVAILABLE[name]}, which Torchyard does not have"
        )


def as_text(value: str | bytes) -> str:
    """Python 2 wrote its strings as bytes."""
    return value.decode("ascii") if isinstance(value, bytes) else value


class Loader:
    """One call of `torch.load`. A `pickle_module` of None means weights only."""

    def __init__(self, map_location: Any, pickle_module: Any, options: dict[str, Any]) -> None:
        self._map_location, self._pickle_module = map_location, pickle_module
        self._options = {"encoding": "utf-8", **options}
        self._storages: dict[str, Any] = {}

    def load(self, file: IO[bytes], read_storage: StorageReader) -> Any:
        self._read_storage = read_storage
        if self._pickle_module is not None:
            return self._load_anything(file)
        unpickler: Any = _weights_only_unpickler.Unpickler(file, **self._options)
        unpickler.persistent_load = self._persistent_load
        try:
            return unpickler.load()
        except pickle.UnpicklingError as error:
            for word in str(error).split():
                _refuse_unavailable(word)
            raise pickle.UnpicklingError(
                "Weights only load failed. By default torch.load reads only tensors and plain containers. "
                "If you trust this file, pass `weights_only=False`, which runs whatever code it names.\n"
                f"WeightsUnpickler error: {error}"
            ) from None

    def _load_anything(self, file: IO[bytes]) -> Any:
        storages = storage_types()

        class Unpickler(self._pickle_module.Unpickler):  # type: ignore[misc,name-defined]
            persistent_load = staticmethod(self._persistent_load)

            def find_class(self, module: str, name: str) -> Any:
                _refuse_unavailable(f"{module}.{name}")
                if name == "_VariableFunctionsClass":  # where PyTorch keeps `torch.relu` and its like
                    return torch
                if module in _FORMER_TRANSFORMS:
                    is_v2 = name in ("Identity", "ToDtype", "ToImage", "ToPureTensor")
                    module = "torchvision.transforms" + ".v2" * is_v2
                return storages.get(f"{module}.{name}") or super().find_class(module, name)

        return Unpickler(file, **self._options).load()

    def _persistent_load(self, identity: tuple[Any, ...]) -> Any:
        if as_text(identity[0]) == "module":  # the legacy format keeps each module class's source
            return identity[1]
        _, named, key, location, count, *rest = identity
        kind, key = named.dtype, as_text(key)
        if key not in self._storages:
            data = self._read_storage(key, count * kind.itemsize)
            self._storages[key] = self._placed(UntypedStorage(data), as_text(location))
        storage = self._storages[key]
        if rest and rest[0] is not None:  # a view of a storage, from before PyTorch 0.4.1
            _, offset, size = rest[0]
            width = kind.itemsize
            storage = UntypedStorage(storage._tensor(DTYPES["uint8"], offset * width, [size * width], [1]))
        return TypedStorage(storage, kind)

    def _placed(self, storage: UntypedStorage, location: str) -> Any:
        mapping = self._map_location
        if callable(mapping):
            if (placed := mapping(storage, location)) is not None:
                return placed
        elif isinstance(mapping, dict):
            location = mapping.get(location, location)
        elif mapping is not None:
            location = as_text(mapping)
        try:
            return storage.to(device=location)
        except RuntimeError as error:
            raise RuntimeError(
                f"Attempting to deserialize object on {location}: {error}. "
                "Use torch.load with map_location='cpu' to choose another device."
            ) from None
