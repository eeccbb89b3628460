"""What a few of PyTorch's kernels take on trust, and crash without. `guards` checks these first.

Each function takes its operation's arguments, and raises if they would crash it. Arguments of the wrong type
or number pass, so that PyTorch reports them in its own words.
"""

from collections.abc import Sequence
from typing import Any

import torch

_LSTM = (
    "input",
    "hx",
    "params",
    "has_biases",
    "num_layers",
    "dropout",
    "train",
    "bidirectional",
    "batch_first",
)


def _given(names: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    return [*args[: len(names)], *map(kwargs.get, names[len(args) :])]


def _are_tensors(values: Any) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(value, torch.Tensor) for value in values)


def weight_norm(*args: Any, **kwargs: Any) -> None:
    v, g, dim = _given(("v", "g", "dim"), args, kwargs)
    dim = int(dim) if isinstance(dim, torch.Tensor) else dim or 0
    # Along any other dimension it is made of ordinary operations.
    if _are_tensors((v, g)) and v.ndim and dim in (0, v.ndim - 1) and not 0 < v.shape[dim] == g.numel():
        raise RuntimeError(
            f"weight_norm: g needs one value for each of the {v.shape[dim]} slices of v along dimension "
            f"{dim}, and at least one, but has {g.numel()}"
        )


def eigvals(*args: Any, **kwargs: Any) -> None:
    (matrix,) = _given(("input" if "input" in kwargs else "A",), args, kwargs)
    if isinstance(matrix, torch.Tensor) and not matrix.is_meta and not matrix.isfinite().all():
        raise RuntimeError("torch.linalg.eigvals: input tensor should not contain infs or NaNs.")


def native_batch_norm(*args: Any, **kwargs: Any) -> None:
    names = ("weight", "bias", "running_mean", "running_var")
    batch, *values, training = _given(("input", *names, "training"), args, kwargs)
    if not isinstance(batch, torch.Tensor) or batch.ndim < 2:
        return
    for name, value in zip(names, values, strict=True):
        if isinstance(value, torch.Tensor) and value.numel() != batch.shape[1]:
            raise RuntimeError(f"{name} should contain {batch.shape[1]} elements not {value.numel()}")
        if value is None and training is False and name.startswith("running"):
            raise RuntimeError(f"{name} must be defined in evaluation mode")


def recurrent(*args: Any, **kwargs: Any) -> None:
    packed = len(args) > 3 and isinstance(args[3], list | tuple)
    sizes = args[1] if packed or (len(args) > 1 and "hx" in kwargs) else kwargs.get("batch_sizes")
    if isinstance(sizes, torch.Tensor) and sizes.numel() == 0:
        raise RuntimeError("batch_sizes can not be empty")


def lstm(*args: Any, **kwargs: Any) -> None:
    """oneDNN takes the sizes from the input and the state, and reads as many weights as those imply."""
    recurrent(*args, **kwargs)
    batch, state, weights, biased, layers, _, _, both_ways, batch_first = _given(_LSTM, args, kwargs)
    if isinstance(state, torch.Tensor):  # a packed sequence, whose state comes next
        state, batch = weights, None
    if not _are_tensors(state):
        return
    if len(state) != 2 or any(part.ndim != 3 for part in state):
        raise RuntimeError("lstm expects two hidden states, each of 3 dimensions")
    if not (isinstance(batch, torch.Tensor) and _are_tensors(weights) and isinstance(layers, int)):
        return
    if batch.ndim != 3:
        raise RuntimeError(f"lstm: the input must have 3 dimensions, not {batch.ndim}")

    ways, outputs, hidden = 2 if both_ways else 1, state[0].shape[2], state[1].shape[2]
    for part in state:
        wanted = (layers * ways, batch.shape[0 if batch_first else 1], part.shape[2])
        if part.shape != wanted:
            raise RuntimeError(f"lstm: expected a hidden state of size {wanted}, got {tuple(part.shape)}")
    rest = [(4 * hidden, outputs), *[(4 * hidden,)] * (2 if biased else 0)]
    rest += [(outputs, hidden)] if outputs != hidden else []
    for index, weight in enumerate(weights):
        cell, place = divmod(index, 1 + len(rest))
        inputs = batch.shape[2] if cell < ways else ways * outputs
        if weight.shape != (shape := rest[place - 1] if place else (4 * hidden, inputs)):
            raise RuntimeError(f"lstm: expected weight {index} of size {shape}, got {tuple(weight.shape)}")


def repeat_interleave(*args: Any, **kwargs: Any) -> None:
    """Given `output_size`, the CPU's kernel writes each entry's repeats before it sees a later, negative one."""
    if kwargs.get("output_size") is None:
        return
    first, repeats = _given(("input", "repeats"), args, kwargs)
    repeats = first if repeats is None else repeats
    if isinstance(repeats, torch.Tensor) and repeats.is_cpu and (repeats < 0).any():
        raise RuntimeError("repeats can not be negative")


def truncated_division(*args: Any, **kwargs: Any) -> None:
    """The CPU traps when the least integer is divided by -1."""
    dividend, divisor = operands = _given(("input", "other"), args, kwargs)
    if kwargs["rounding_mode"] != "trunc" or (type(divisor) is int and divisor != -1):
        return
    if not all(isinstance(it, int) or (isinstance(it, torch.Tensor) and it.is_cpu) for it in operands):
        return
    dtype = torch.result_type(dividend, divisor)
    if dtype in (torch.int32, torch.int64):
        least = torch.iinfo(dtype).min
        dividend, divisor = (torch.as_tensor(operand).to(dtype) for operand in operands)
        if ((dividend == least) & (divisor == -1)).any():
            raise RuntimeError(f"div: {least} divided by -1 does not fit in {dtype}")
