"""Other ways to write the operations that PyTorch's tracer would lose sight of, or that its exporter lacks."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchyard.engine.tensors import values

_set_tracing_state = vars(torch._C)["_set_tracing_state"]


def _constant(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Made out of the tracer's sight. The copy is for a model that changes it in place."""

    def constant(*args: Any, device: Any = None) -> Tensor:
        state = torch._C._get_tracing_state()
        _set_tracing_state(None)
        try:
            tensor = make(*args)
        finally:
            _set_tracing_state(state)
        return tensor.clone()

    return constant


def _rms_norm(
    input: Tensor, shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    exact = input.to(torch.promote_types(input.dtype, torch.float32))
    power = (exact * exact).mean(list(range(-len(shape), 0)), keepdim=True)
    result = exact * (power + (torch.finfo(exact.dtype).eps if eps is None else eps)).rsqrt()
    return (result if weight is None else result * weight).to(input.dtype)


def _adaptive_average(input: Tensor, size: Any) -> Tensor:
    """ONNX pools only in windows of one size, so each axis is multiplied by a matrix."""
    counts = [size] * 2 if isinstance(size, int) else list(size)
    if counts == [1, 1]:
        return torch.nn.functional.adaptive_avg_pool2d(input, 1)
    matrices = []
    for dim, count in zip((-2, -1), counts, strict=True):
        pixels, bins = torch.arange(length := input.size(dim)), torch.arange(count).view(-1, 1)
        inside = (((pixels + 1) * count > bins * length) & (pixels * count < (bins + 1) * length)).to(
            input.dtype
        )
        matrices.append(inside / inside.sum(1, keepdim=True))
    return matrices[0] @ input @ matrices[1].t()


SPELLINGS: dict[str, Callable[..., Tensor]] = {
    "alias": Tensor.detach,
    "make_leaf": lambda tensor, requires_grad: tensor.detach(),
    "property.data": Tensor.detach,
    "from_bytes": _constant(values.from_bytes),
    "from_list": _constant(values.from_list),
    "torch.empty": torch.zeros,
    "torch.empty_like": torch.zeros_like,
    "Tensor.new_empty": Tensor.new_zeros,
}
FOR_ONNX: dict[str, Callable[..., Tensor]] = SPELLINGS | {
    "nn.adaptive_avg_pool2d": _adaptive_average,
    "property.mT": lambda tensor: tensor.transpose(-2, -1),
    "torch.rms_norm": _rms_norm,
}
