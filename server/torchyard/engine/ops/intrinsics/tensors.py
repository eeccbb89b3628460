"""Making, changing and printing tensors."""

from typing import Any
from unittest import mock

import torch
from torch import _tensor_str

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.gpu.faults import Problem
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.tensors import values
from torchyard.engine.tensors.describe import byte_offset, form_of, is_dense
from torchyard.wire import catalog

_PRINT_OPTIONS = ("precision", "threshold", "edgeitems", "linewidth", "sci_mode")
MAX_PRINTED_VALUES = 1_000_000

intrinsic(values.from_bytes, catalog.FACTORY)
intrinsic(values.from_list, catalog.FACTORY)
intrinsic(values.write_storage)


@intrinsic
def form(tensor: torch.Tensor) -> dict[str, Any]:
    return {"form": form_of(tensor)}


@intrinsic
def storage_extent(tensor: torch.Tensor) -> tuple[int, int]:
    """The tensor's offset in its storage and the storage's size, in bytes."""
    return byte_offset(tensor), tensor.untyped_storage().nbytes()


@intrinsic
def view_storage(
    source: torch.Tensor, dtype: torch.dtype, offset: int, shape: list[int], strides: list[int]
) -> torch.Tensor:
    """A tensor with no history over part of another's storage, `offset` bytes in."""
    storage = source.untyped_storage()
    last = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    if min(offset, *shape, *strides, 0) < 0 or (
        all(shape) and offset + (last + 1) * dtype.itemsize > storage.nbytes()
    ):
        raise RuntimeError(
            f"A tensor of size {shape} and strides {strides} at byte {offset} does not fit its storage"
        )
    empty = torch.empty(0, dtype=dtype, device=source.device)
    return empty.set_(storage, offset // dtype.itemsize, shape, strides)


def copy_sharing(tensor: torch.Tensor, sibling: torch.Tensor | None) -> torch.Tensor:
    """A deep copy, in the storage of `sibling` if that is the copy of a tensor that shared this one's."""
    if not is_dense(tensor) or tensor.is_conj() or tensor.is_neg():
        return tensor.detach().clone()
    storage: Any = tensor.untyped_storage()
    shared = sibling is not None and sibling.untyped_storage().nbytes() == storage.nbytes()
    storage = sibling.untyped_storage() if sibling is not None and shared else storage.clone()
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


# Its answer depends on the storage's size and the tensor's place in it, which no key holds.
intrinsic(copy_sharing, catalog.SYNCHRONOUS)


@intrinsic
def require(context: Context, valid: torch.Tensor, problem: str) -> None:
    if context.faults is not None and valid.dtype is torch.bool:
        context.faults.check(valid, valid, Problem(ValueError, problem))
    elif not torch._is_all_true(valid):
        raise ValueError(problem)


@intrinsic
def unmade(context: Context, ids: list[int]) -> list[int]:
    return [handle for handle in ids if context.find(handle) is None]


@intrinsic
def version(tensor: torch.Tensor) -> int:
    return tensor._version


@intrinsic
def set_data(tensor: torch.Tensor, data: torch.Tensor) -> None:
    tensor.data = data


@intrinsic
def make_leaf(tensor: torch.Tensor, requires_grad: bool) -> torch.Tensor:
    return torch.Tensor._make_subclass(torch.Tensor, tensor, requires_grad)


@intrinsic
def alias(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.as_subclass(torch.Tensor)


@intrinsic
def set_requires_grad(tensor: torch.Tensor, requires_grad: bool) -> None:
    """The attribute and the method `requires_grad_` word their errors differently."""
    tensor.requires_grad = requires_grad


@intrinsic
def format_tensor(tensor: torch.Tensor, label: str, prefix: str, options: list[Any]) -> str:
    """PyTorch's own `repr`, showing the script's device label in place of the engine's device."""
    if tensor.numel() > MAX_PRINTED_VALUES and options[1] > MAX_PRINTED_VALUES:
        raise ValueError(f"Printing shows at most {MAX_PRINTED_VALUES:,} values; lower the threshold")
    add_suffixes = _tensor_str._add_suffixes

    def relabel(text: str, suffixes: list[str], indent: int, force_newline: bool) -> Any:
        kept = [suffix for suffix in suffixes if not suffix.startswith("device=")]
        device = [f"device='{label}'"] if label != "cpu" else []
        return add_suffixes(text, device + kept, indent, force_newline)  # type: ignore[no-untyped-call]

    # PyTorch prints a subclass's name, and indents by its length.
    shown = tensor.detach().as_subclass(type(prefix, (torch.Tensor,), {})) if prefix else tensor
    settings = dict(zip(_PRINT_OPTIONS, options, strict=True))
    if prefix and tensor.requires_grad:
        shown = tensor.as_subclass(type(shown)) if tensor.grad_fn else shown.requires_grad_()
    with (
        mock.patch.multiple(_tensor_str.PRINT_OPTS, **settings),
        mock.patch.object(_tensor_str, "_add_suffixes", relabel),
    ):
        return repr(shown)


@intrinsic
def convolution_backward(*args: Any) -> Any:
    return torch.ops.aten.convolution_backward(*args)


@intrinsic
def grouped_mm(left: torch.Tensor, right: torch.Tensor, ends: torch.Tensor | None) -> torch.Tensor:
    """`torch._grouped_mm`, one product at a time. PyTorch's own trusts the offsets, and leaves rows uninitialised."""
    if {left.ndim, right.ndim} - {2, 3} or (ends is None) != (left.ndim == right.ndim == 3):
        raise RuntimeError("grouped_mm takes 2-d or 3-d matrices, with offsets unless both are 3-d")
    if ends is None:
        return torch.bmm(left, right)
    stops = ends.tolist()
    groups = [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]
    if left.ndim == right.ndim:
        return torch.stack([left[:, group] @ right[group] for group in groups])
    if left.ndim == 3:
        return grouped_mm(right.mT, left.mT, ends).mT.contiguous()
    if len(stops) != len(right) or stops != sorted(stops) or not 0 <= stops[0] <= stops[-1] <= len(left):
        raise RuntimeError(f"grouped_mm needs {len(right)} ascending offsets, from 0 to {len(left)}")
    products = [left[group] @ matrix for group, matrix in zip(groups, right.unbind(), strict=True)]
    return torch.cat([*products, products[0].new_zeros(len(left) - stops[-1], right.shape[2])])
