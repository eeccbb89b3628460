"""Adapts an operation to the engine's device, and to the label that the script gave its tensors.

Every result ends up on the device. A call labelled `cpu` that the device cannot make, or would make with another
meaning, is made on the host.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from torchyard.engine.ops import traits
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.gpu import recurrent
from torchyard.engine.ops.gpu.checks import checked
from torchyard.engine.ops.gpu.faults import Faults, Problem
from torchyard.engine.ops.registry import Operation
from torchyard.engine.ops.traits import map_tensors, tensors_in
from torchyard.engine.tensors.devices import CPU
from torchyard.wire import catalog

Function = Callable[..., Any]


def place(operation: Operation, context: Context, label: str, moves: bool, replayed: bool) -> Function:
    """`moves` says that the call named a device, and `replayed` that it is part of a program."""
    function, stem, device = operation.function, operation.stem, context.device
    takes_device = moves or bool(operation.flags & catalog.FACTORY)
    if label == "meta":
        return partial(function, device="meta") if takes_device else function
    if device == CPU:
        return partial(function, device=CPU) if moves else function
    on_host = function
    if takes_device or stem in traits.SPARSE_FACTORIES:
        on_host, function = partial(function, device=CPU), partial(function, device=device)
    if not stem:
        return function

    hosted = _hosted(on_host, context, operation.in_place)
    function = _adapted(operation, function, context, label)
    if stem in traits.DRAWS:
        # So a seed gives the same weights on every server. A graph could not repeat a draw on the host.
        function = _by_generator(function, hosted, label == "cpu" and not replayed and stem != "rrelu")
    elif stem == "sparse_csr_tensor":  # whose indices CUDA checks with an assert
        function = _after(hosted, function)
    elif label == "cpu" and stem in traits.OTHER_MEANING:
        function = hosted
    elif label == "cpu" and stem in traits.RECURRENT:
        function = _unless_autocast(function, hosted)
    if label == "cpu" and not stem.startswith(("_foreach", "_amp")):  # which may have written part of a list
        function = _or_else(function, hosted, stem in traits.FEWER_DTYPES)
    function = _landing(function, device)
    return function if context.faults is None else _shielded(operation, function, context.faults, label)


def _adapted(operation: Operation, function: Function, context: Context, label: str) -> Function:
    stem = operation.stem
    if stem == "normal" and not operation.in_place:
        function = _normal_on(function, context.device)
    if context.faults is not None and stem in traits.CHECKS_VALUES:
        function = checked(function, context.faults)
    if context.faults is not None and stem in traits.RECURRENT and label == "cpu":
        function = recurrent.like_the_cpus(function)
    if stem in traits.LENGTHS_ON_HOST:
        function = _with_lengths_on_host(function, context.device)
    return function


def _normal_on(function: Function, device: torch.device) -> Function:
    """With only numbers, `torch.normal` is a factory."""

    def placed(*args: Any, **kwargs: Any) -> Any:
        is_factory = next(tensors_in([*args, *kwargs.values()]), None) is None
        return function(
            *args, **kwargs, **{"device": device} if is_factory and "device" not in kwargs else {}
        )

    return placed


def _to(device: torch.device, tensor: torch.Tensor) -> torch.Tensor:
    """A leaf must stay a leaf, which moving it with its gradient would not do."""
    if not tensor.is_cpu:
        return tensor
    if tensor.is_leaf:
        return tensor.detach().to(device).requires_grad_(tensor.requires_grad)
    return tensor.to(device)


def _landing(function: Function, device: torch.device) -> Function:
    """A call that is given no tensor, such as `torch.add(1, 2)`, makes its result on the host."""

    def placed(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return _to(device, result) if type(result) is torch.Tensor and result.is_cpu else result

    return placed


def _with_lengths_on_host(function: Function, device: torch.device) -> Function:
    def lowered(value: Any) -> Any:
        return value.cpu() if isinstance(value, torch.Tensor) and not value.is_floating_point() else value

    def placed(*args: Any, **kwargs: Any) -> Any:
        named = {name: it if name in ("input", "data") else lowered(it) for name, it in kwargs.items()}
        return map_tensors(
            function(*args[:1], *map(lowered, args[1:2]), *args[2:], **named), partial(_to, device)
        )

    return placed


def _hosted(function: Function, context: Context, in_place: bool) -> Function:
    device, faults = context.device, context.faults

    def placed(*args: Any, **kwargs: Any) -> Any:
        if faults is not None:
            faults.settle()  # the copies wait anyway
        target = next(tensors_in([*args, *kwargs.values()])) if in_place else None
        copies: dict[int, torch.Tensor] = {}

        def lowered(tensor: torch.Tensor) -> torch.Tensor:
            if tensor is target and not tensor.is_contiguous():  # its strides decide how a draw fills it
                made = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)
                return copies.setdefault(id(tensor), made.copy_(tensor))
            return copies.setdefault(id(tensor), tensor.cpu())

        result = function(*map_tensors(args, lowered), **map_tensors(kwargs, lowered))
        for out in tensors_in(kwargs.get("out")):
            out.resize_(copies[id(out)].shape).copy_(copies[id(out)])
        if target is not None:
            target.copy_(copies[id(target)])
        given = {id(copies[id(tensor)]): tensor for tensor in tensors_in([*args, *kwargs.values()])}
        return map_tensors(result, lambda made: given[id(made)] if id(made) in given else _to(device, made))

    return placed


def _by_generator(function: Function, hosted: Function, by_default: bool) -> Function:
    def placed(*args: Any, **kwargs: Any) -> Any:
        named = next((it for it in (*args, *kwargs.values()) if isinstance(it, torch.Generator)), None)
        return (hosted if (by_default if named is None else named.device == CPU) else function)(
            *args, **kwargs
        )

    return placed


def _after(first: Function, function: Function) -> Function:
    def placed(*args: Any, **kwargs: Any) -> Any:
        first(*args, **kwargs)
        return function(*args, **kwargs)

    return placed


def _unless_autocast(function: Function, hosted: Function) -> Function:
    return lambda *args, **kwargs: (hosted if torch.is_autocast_enabled("cpu") else function)(*args, **kwargs)


def _or_else(function: Function, hosted: Function, fewer_dtypes: bool) -> Function:
    """Where the device has no kernel. For a dtype that they lack, cuBLAS and cuDNN have errors of their own."""
    lacking = False

    def placed(*args: Any, **kwargs: Any) -> Any:
        nonlocal lacking
        if not lacking:
            try:
                return function(*args, **kwargs)
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                unusual = any(t.dtype not in (torch.float32, torch.float64) for t in tensors_in(args))
                if not (isinstance(error, NotImplementedError) or (fewer_dtypes and unusual)):
                    raise
        result = hosted(*args, **kwargs)
        lacking = True
        return result

    return placed


_ZERO_DIVISION = Problem(RuntimeError, "ZeroDivisionError")


def _shielded(operation: Operation, function: Function, faults: Faults, label: str) -> Function:
    """Keeps the call from writing what it would not have, had an earlier check raised at once."""
    stem = operation.stem

    def placed(*args: Any, **kwargs: Any) -> Any:
        if label == "cpu" and stem in traits.DIVISIONS:  # CUDA gives some number
            divisor = traits.integer_divisor(stem, args, kwargs)
            if isinstance(divisor, torch.Tensor):
                faults.check(divisor != 0, divisor, _ZERO_DIVISION)
            elif divisor == 0:
                raise _ZERO_DIVISION.error(0)
        if not faults.pending:
            return function(*args, **kwargs)
        targets = _targets(operation, args, kwargs)
        if targets is None:
            faults.settle()
        if not targets:
            return function(*args, **kwargs)
        return faults.shield(targets, lambda: function(*args, **kwargs))

    return placed


def _targets(operation: Operation, args: Any, kwargs: dict[str, Any]) -> list[torch.Tensor] | None:
    """What a call writes and `checked` does not shield. None if no shield would do."""
    stem = operation.stem
    if kwargs.get("out") is not None or stem in ("resize", "resize_as"):
        return None
    if stem == "__setitem__":
        parts = args[1] if isinstance(args[1], tuple) else (args[1],)
        if any(tensor.ndim == 0 for tensor in tensors_in(parts)):  # PyTorch waits to read it as an int
            return None
        return [] if any(isinstance(part, torch.Tensor | list) for part in parts) else [args[0].data[args[1]]]
    if stem in traits.STATISTICS:
        return [tensor for tensor in tensors_in([*args[1:], *kwargs.values()]) if not tensor.requires_grad]
    shielded = stem in traits.CHECKS_VALUES and stem not in traits.DRAWS
    return [] if shielded else traits.written(stem, operation.in_place, args, kwargs)
