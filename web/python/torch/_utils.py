"""Helpers that PyTorch's Python code, and its checkpoints, refer to by these names."""

import os
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from collections.abc import Sequence
from typing import Any, NoReturn

from torchyard_client.core.dispatch import run
from torchyard_client.core.internals import RESERVED_NAMES, attributes_of
from torchyard_client.core.labels import label_for

__all__ = ["IMPORT_MAPPING", "NAME_MAPPING", "ExceptionWrapper", "cpu_count"]

# PyTorch's unpickler lists tensors of the legacy sparse classes here. There are no such classes.
_sparse_tensors_to_validate: list[Any] = []


def cpu_count() -> int | None:
    return os.cpu_count()


def _element_size(dtype: Any) -> int:
    return int(dtype.itemsize)


def _get_device_index(device: Any, optional: bool = False, allow_cpu: bool = False) -> int:
    """A run has one device."""
    if device is None or label_for(device).type != "cpu":
        return 0
    if not allow_cpu:
        raise ValueError(f"Expected a non cpu device, but got: {device}")
    return -1


def _get_obj_state(tensor: Any) -> Any:
    if any("__getstate__" in vars(kind) for kind in type(tensor).__mro__[:-1]):
        return tensor.__getstate__()
    return attributes_of(tensor)


def _set_obj_state(tensor: Any, state: Any) -> None:
    for part in state if isinstance(state, tuple) else [state]:
        for name, value in (part or {}).items():
            if name in RESERVED_NAMES:
                raise AttributeError(f"A tensor cannot have an attribute named {name} in Torchyard")
            setattr(tensor, name, value)


def _rebuild_tensor(storage: Any, offset: int, size: Sequence[int], stride: Sequence[int]) -> Any:
    return storage._tensor(storage.dtype, offset, size, stride)


def _rebuild_tensor_v2(
    storage: Any,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int],
    requires_grad: bool,
    backward_hooks: Any,
    metadata: dict[str, bool] | None = None,
) -> Any:
    return _rebuild_tensor_v3(storage, offset, size, stride, requires_grad, None, storage.dtype, metadata)


def _rebuild_tensor_v3(
    storage: Any,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int],
    requires_grad: bool,
    backward_hooks: Any,
    dtype: Any,
    metadata: dict[str, bool] | None = None,
) -> Any:
    tensor = storage._tensor(dtype, offset, size, stride)
    if metadata and metadata.get("neg"):
        tensor = -tensor
    if metadata and metadata.get("conj"):
        tensor = tensor.conj().detach()
    tensor.requires_grad = bool(requires_grad)
    return tensor


def _rebuild_meta_tensor_no_storage(
    dtype: Any, size: Sequence[int], stride: Sequence[int], requires_grad: bool
) -> Any:
    return run("torch.empty_strided", size, stride, dtype=dtype, device="meta", requires_grad=requires_grad)


def _rebuild_sparse_tensor(layout: Any, parts: tuple[Any, ...]) -> Any:
    if layout.name == "sparse_coo":
        indices, values, size, *coalesced = parts
        tensor = run("torch.sparse_coo_tensor", indices, values, size, device=values.device)
        return tensor.coalesce() if any(coalesced) else tensor
    if layout.name == "sparse_csr":
        return run("torch.sparse_csr_tensor", *parts, device=parts[2].device)
    if layout.name == "sparse_csc" and len(parts[3]) == 2:
        return run("torch.sparse_csr_tensor", *parts[:3], parts[3][::-1], device=parts[2].device).t()
    raise NotImplementedError(f"Loading a {layout} tensor is not available in Torchyard")


def _rebuild_parameter(data: Any, requires_grad: bool, backward_hooks: Any) -> Any:
    from torch.nn import Parameter

    return Parameter(data, requires_grad)


def _rebuild_parameter_with_state(data: Any, requires_grad: bool, backward_hooks: Any, state: Any) -> Any:
    parameter = _rebuild_parameter(data, requires_grad, backward_hooks)
    _set_obj_state(parameter, state)
    return parameter


class ExceptionWrapper:
    """Carries an exception out of a DataLoader worker. There are no workers here, so none is made."""

    def reraise(self) -> NoReturn:
        raise NotImplementedError
