"""Guarded versions of operations that would otherwise show or corrupt memory, or crash the engine."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch

from torchyard.engine.ops import preconditions
from torchyard.engine.ops.traits import tensors_in
from torchyard.engine.tensors.values import storage_view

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


def _unresized_on_failure(function: Function) -> Function:
    """PyTorch gives a tensor its new sizes before it finds room, and leaves them there if it finds none."""

    def guarded(*args: Any, **kwargs: Any) -> Any:
        targets = tensors_in(args[:1] if kwargs.get("out") is None else kwargs["out"])
        before = [(t, t.shape, t.stride(), t.storage_offset()) for t in targets if _is_strided(t)]
        try:
            return function(*args, **kwargs)
        except Exception:
            with torch.no_grad():
                for tensor, shape, strides, offset in before:
                    if (tensor.shape, tensor.stride()) != (shape, strides):
                        tensor.as_strided_(shape, strides, offset)
            raise

    return guarded


def _is_strided(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout is torch.strided and not value.is_nested


def _checked(check: Callable[..., None], function: Function) -> Function:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        check(*args, **kwargs)
        return function(*args, **kwargs)

    return guarded


def _unexpanded(function: Function) -> Function:
    """Along an expanded dimension, PyTorch's median reads on as if the values lay side by side."""

    def own(value: Any) -> Any:
        return value.contiguous() if _is_strided(value) and 0 in value.stride() else value

    def guarded(*args: Any, **kwargs: Any) -> Any:
        if "input" in kwargs:
            kwargs["input"] = own(kwargs["input"])
        return function(*map(own, args), **kwargs)

    return guarded


def _pdist(function: Function) -> Function:
    """The backward pass crashes where there are no rows, and so no distances."""

    def guarded(input: Any, *args: Any, **kwargs: Any) -> Any:
        result = function(input, *args, **kwargs)
        return input.sum(1) if result.requires_grad and len(input) == 0 else result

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
    **dict.fromkeys(("resize", "resize_as"), lambda function: _unresized_on_failure(_zero_grown(function))),
    "addbmm": _unresized_on_failure,
    **dict.fromkeys(("median", "nanmedian"), _unexpanded),
    "pdist": _pdist,
    "_weight_norm": partial(_checked, preconditions.weight_norm),
    "eigvals": partial(_checked, preconditions.eigvals),
    "native_batch_norm": partial(_checked, preconditions.native_batch_norm),
    "repeat_interleave": partial(_checked, preconditions.repeat_interleave),
    "lstm": partial(_checked, preconditions.lstm),
    **dict.fromkeys(("gru", "rnn_relu", "rnn_tanh"), partial(_checked, preconditions.recurrent)),
    **dict.fromkeys(("as_strided", "as_strided_copy"), lambda function: _within_storage(function, 1)),
    "as_strided_scatter": lambda function: _within_storage(function, 2),
    **dict.fromkeys(("sparse_coo_tensor", "sparse_csr_tensor"), _checked_sparse),
    **dict.fromkeys(
        ("indices", "_indices", "crow_indices", "col_indices", "ccol_indices", "row_indices"), _copied
    ),
    "to": _same_device,
}


def for_keywords(function: Function, keywords: Collection[str]) -> Function:
    """Adds the guards that only a call with some keyword needs, so that other calls pay nothing."""
    if "rounding_mode" in keywords:
        function = _checked(preconditions.truncated_division, function)
    return _unresized_on_failure(function) if "out" in keywords else function
