"""How tensors are pickled, by the names that PyTorch itself uses, and how their storages are set aside."""

import copyreg
import io
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import torch
from torch import _tensor, _utils
from torch.storage import STORAGE_NAMES, TypedStorage, UntypedStorage

from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import known_offset, meta_of, storage_of
from torchyard_client.core.overrides import DisableTorchFunction
from torchyard_client.core.tensor import Tensor
from torchyard_client.core.values import layout
from torchyard_client.files import transfer

Storages = dict[str, Any]
"""The storages that a pickle refers to, by key."""

copyreg.pickle(layout, lambda value: (torch.serialization._get_layout, (str(value),)))


def reduce_tensor(tensor: Any) -> tuple[Any, ...]:
    with DisableTorchFunction():
        rebuild, args = _reduce_values(tensor)
    state = _utils._get_obj_state(tensor)
    if type(tensor) is Tensor and not state:
        return rebuild, args
    return _tensor._rebuild_from_type_v2, (rebuild, type(tensor), args, state)


def _reduce_values(tensor: Any) -> tuple[Any, tuple[Any, ...]]:
    kind, shape, requires_grad = tensor.dtype, tuple(tensor.shape), tensor.requires_grad
    if tensor.is_meta:
        return _utils._rebuild_meta_tensor_no_storage, (kind, shape, tensor.stride(), requires_grad)
    if not meta_of(tensor).dense:
        return _utils._rebuild_sparse_tensor, (tensor.layout, _sparse_parts(tensor.detach()))
    storage = Tensor.untyped_storage(tensor)
    hooks: OrderedDict[int, Any] = OrderedDict()
    place = (known_offset(tensor) // kind.itemsize, shape, tuple(tensor.stride()), requires_grad, hooks)
    bits = {name: True for name, is_set in (("conj", tensor.is_conj()), ("neg", tensor.is_neg())) if is_set}
    metadata = (bits,) if bits else ()
    if kind in STORAGE_NAMES:
        return _utils._rebuild_tensor_v2, (TypedStorage(storage, kind), *place, *metadata)
    return _utils._rebuild_tensor_v3, (storage, *place, kind, *metadata)


def _sparse_parts(tensor: Any) -> tuple[Any, ...]:
    """The parts are copied, since the client takes all of a sparse tensor's to be in one storage."""
    if tensor.is_sparse:
        return tensor._indices().clone(), tensor._values().clone(), tensor.shape, tensor.is_coalesced()
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        indices = tensor.crow_indices(), tensor.col_indices()
    else:
        indices = tensor.ccol_indices(), tensor.row_indices()
    return *(part.clone() for part in (*indices, tensor.values())), tensor.shape


def _tensors_within(root: Any) -> Iterator[Handle]:
    """Those in containers and modules. The pickler may find others, which are then read one by one."""
    waiting, seen = [root], set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, Handle):
            yield value
        elif isinstance(value, dict | list | tuple | torch.nn.Module) and id(value) not in seen:
            seen.add(id(value))
            members = vars(value) if isinstance(value, torch.nn.Module) else value
            waiting += members.values() if isinstance(members, dict) else members


def dump(value: Any, pickle_module: Any, protocol: int, id_suffix: tuple[Any, ...]) -> tuple[bytes, Storages]:
    """Pickle `value`, with a persistent id in place of each storage."""
    transfer.prefetch(_tensors_within(value))
    found: dict[object, tuple[str, Any]] = {}

    class Pickler(pickle_module.Pickler):  # type: ignore[misc]
        def persistent_id(self, storage: Any) -> tuple[Any, ...] | None:
            if not isinstance(storage, TypedStorage | UntypedStorage):
                return None
            identity = storage_of(storage._data) if storage.nbytes() else (storage.dtype, storage.device)
            key, first = found.setdefault(identity, (str(len(found)), storage))
            if first.dtype is not storage.dtype:
                raise RuntimeError(
                    "Cannot save multiple tensors or storages that view the same data as different types"
                )
            name = STORAGE_NAMES[storage.dtype] if isinstance(storage, TypedStorage) else UntypedStorage
            return "storage", name, key, str(storage.device), storage.size(), *id_suffix

    pickled = io.BytesIO()
    Pickler(pickled, protocol=protocol).dump(value)
    return pickled.getvalue(), dict(found.values())
