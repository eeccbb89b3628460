"""Guarded versions of operations that would otherwise show or corrupt memory."""

from collections.abc import Callable
from typing import Any

import torch

from torchyard.engine.values import storage_view

Function = Callable[..., Any]


def _zero_filled(function: Function) -> Function:
    def guarded(*args: Any, **kwargs: Any) -> torch.Tensor:
        if kwargs.get("out") is not None:
            return _zero_grown(lambda _: function(*args, **kwargs))(kwargs["out"])  # type: ignore[no-any-return]
        result: torch.Tensor = function(*args, **kwargs)
        if result.layout is torch.strided:
            storage_view(result).zero_()
        return result

    return guarded


def _zero_grown(function: Function) -> Function:
    def guarded(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        before = tensor.untyped_storage().nbytes()
        result = function(tensor, *args, **kwargs)
        storage_view(tensor)[before:].zero_()
        return result

    return guarded


def _within_storage(function: Function, first: int) -> Function:
    """PyTorch checks strides against the storage, in arithmetic that can overflow."""

    def guarded(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(("size", "stride", "storage_offset"), args[first:], strict=False)) | kwargs
        size, stride = given.get("size", ()), given.get("stride", ())
        if isinstance(size, list | tuple) and isinstance(stride, list | tuple):
            reach = sum(abs(int(n) * int(step)) for n, step in zip(size, stride, strict=False))
            if reach + abs(int(given.get("storage_offset") or 0)) >= 2**48:
                raise RuntimeError(f"as_strided: sizes {size} and strides {stride} are out of bounds")
        return function(*args, **kwargs)

    return guarded


def _checked_sparse(function: Function) -> Function:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        # The indices are copied, so that nothing can change them once they have been checked.
        def own(value: Any) -> Any:
            return (
                value.clone() if isinstance(value, torch.Tensor) and not value.is_floating_point() else value
            )

        copies = {name: own(value) for name, value in kwargs.items()}
        return function(*map(own, args), **copies | {"check_invariants": True})

    return guarded


def _copied(function: Function) -> Function:
    return lambda tensor: function(tensor).clone()


def _same_device(function: Function) -> Function:
    def guarded(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if any(not isinstance(value, torch.dtype) for value in args):
            raise TypeError("Tensor.to takes a dtype here; the engine chooses the device")
        return function(tensor, *args, **kwargs)

    return guarded


GUARDS: dict[str, Callable[[Function], Function]] = {
    **dict.fromkeys(
        ("empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"),
        _zero_filled,
    ),
    **dict.fromkeys(("resize", "resize_as"), _zero_grown),
    **dict.fromkeys(("as_strided", "as_strided_copy"), lambda function: _within_storage(function, 1)),
    "as_strided_scatter": lambda function: _within_storage(function, 2),
    **dict.fromkeys(("sparse_coo_tensor", "sparse_csr_tensor"), _checked_sparse),
    **dict.fromkeys(
        ("indices", "_indices", "crow_indices", "col_indices", "ccol_indices", "row_indices"), _copied
    ),
    "to": _same_device,
}
