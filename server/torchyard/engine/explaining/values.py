"""Looks at a tensor's values. On a GPU each of these waits for the device."""

import math
from collections.abc import Iterable
from typing import Any

import torch

from torchyard.engine.tensors.describe import is_dense
from torchyard.wire.findings import Range

_MAX_FUSED_SIZE = 2**14
"""The fused check also stores each value back, so a sum is quicker for a larger tensor."""
_FOUND, _ONE = torch.zeros((), dtype=torch.float32), torch.ones((), dtype=torch.float32)


def has_reals(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.is_floating_point()
        and value.itemsize > 1
        and is_dense(value)
        and not value.is_meta
    )


def is_finite(value: Any) -> bool:
    """True of anything but a tensor of real numbers."""
    if not has_reals(value) or not value.numel():
        return True
    low, high = torch.aminmax(value.detach())
    return math.isfinite(low.item()) and math.isfinite(high.item())


def are_finite(gradients: Iterable[torch.Tensor | None]) -> bool:
    """Small ones go to GradScaler's kernel together. Another's sum is finite unless a term is not or it overflows."""
    small = []
    for gradient in gradients:
        if gradient is None:
            continue
        if (
            gradient.dtype is torch.float32
            and gradient.layout is torch.strided
            and gradient.is_cpu
            and not gradient.requires_grad
            and gradient.numel() <= _MAX_FUSED_SIZE
            and gradient.is_contiguous()
        ):
            small.append(gradient)
        elif not abs(gradient.sum().item()) < math.inf and not is_finite(gradient):
            return False
    if small:
        torch._amp_foreach_non_finite_check_and_unscale_(small, _FOUND, _ONE)
        if _FOUND.item():
            _FOUND.zero_()
            return False
    return True


def range_of(value: torch.Tensor | float) -> Range:
    tensor = value.detach() if isinstance(value, torch.Tensor) else torch.tensor(value, dtype=torch.float64)
    finite = tensor[tensor.isfinite()]
    low, high = (float(finite.min()), float(finite.max())) if finite.numel() else (None, None)
    nans = int(tensor.isnan().sum())
    zeros = int((finite == 0).sum())
    return Range(low, high, tensor.numel(), nans, tensor.numel() - finite.numel() - nans, zeros)


def largest(tensors: Iterable[torch.Tensor]) -> float:
    """The greatest finite magnitude."""
    sizes = (
        each.detach().nan_to_num(0, 0, 0).abs().max() for each in tensors if has_reals(each) and each.numel()
    )
    return max(map(float, sizes), default=0.0)


def is_weight(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad and value.is_leaf


def nodes_under(tensor: torch.Tensor) -> list[Any]:
    """Its autograd graph, whose shape outlasts a backward pass."""
    nodes = [] if tensor.grad_fn is None else [tensor.grad_fn]
    seen = set(nodes)
    for node in nodes:
        for child, _ in node.next_functions:
            if child is not None and child not in seen:
                seen.add(child)
                nodes.append(child)
    return nodes


def weights_under(tensor: torch.Tensor) -> list[torch.Tensor]:
    return [node.variable for node in nodes_under(tensor) if type(node).__name__ == "AccumulateGrad"]
