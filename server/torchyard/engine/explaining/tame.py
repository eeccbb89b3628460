"""Which networks need not have their gradients checked at every step.

A *tame* operation's gradient is finite wherever the loss is finite and not huge. The check would cost a tiny
network a tenth of its step. A *bounded* operation, such as a square root, is tame while its result is in a range,
which is quicker to check than the gradients if that result is small.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from torchyard.engine.ops.allowlist import words
from torchyard.engine.ops.signature import Signature
from torchyard.wire.findings import REMEMBERED_CALLS

_TAME = words("""
    __add__ __iadd__ __matmul__ __mul__ __neg__ __radd__ __rmul__ __rsub__ __sub__ abs adaptive_avg_pool2d add addmm
    avg_pool2d batch_norm binary_cross_entropy_with_logits bmm broadcast_tensors cat chunk clone contiguous conv1d
    conv2d conv3d conv_transpose2d cos cross_entropy_loss dropout elu embedding expand flatten gelu group_norm gru
    huber_loss l1_loss layer_norm leaky_relu linear log_softmax lstm matmul max_pool2d mean mm mse_loss mul neg
    nll_loss_nd permute relu reshape scaled_dot_product_attention sigmoid silu sin smooth_l1_loss softmax softplus
    split split_with_sizes square squeeze stack sub sum t T tanh transpose unbind unsqueeze view
""")
_POWERS, _DIVISIONS = words("__pow__ pow"), words("__truediv__ div")
BOUNDS = {
    "exp": (-1.0, 1e4),
    "log": (-21.0, 21.0),
    "log1p": (-21.0, 21.0),
    "log2": (-30.0, 30.0),
    "log10": (-9.0, 9.0),
    "rsqrt": (1e-4, 1e3),
    "sqrt": (1e-5, 1e4),
}
"""Between these results, the slope is under 1e10."""
_MAX_BOUNDED_CALLS, _MAX_BOUNDED_SIZE = 4, 2**12
"""For one pass."""
_DOUBTFUL_PASSES = 100
_WIDE = (torch.float32, torch.float64)

is_profiling = torch._C._autograd._profiler_enabled


def is_tame(stem: str, args: Any) -> bool:
    """A whole power is, and so is a division by a number."""
    if stem in _TAME:
        return True
    if len(args) < 2 or type(number := args[1]) not in (int, float):
        return False
    return (stem in _POWERS and number in (1, 2, 3, 4)) or (stem in _DIVISIONS and abs(number) > 1e-6)


class Tameness:
    """Of all the plain calls that a run has made with a history, and of its prepared steps' bounded ones."""

    def __init__(self, is_late: bool) -> None:
        self.is_on = True
        self.doubts = _DOUBTFUL_PASSES
        """How many more passes have their gradients checked: the run's first, and those after a result out of bounds."""
        self.bounded_calls = 0
        """Since the last pass."""
        self._is_late = is_late  # a look at a result would wait for the GPU
        self._holds = True
        self._new: list[Signature] = []

    def around(self, signature: Signature, function: Callable[..., Any]) -> Callable[..., Any]:
        stem, mode = signature.operation.stem, signature.mode
        if not (self._holds and mode.grad) or (stem in _TAME and not mode.autocast):
            return function
        if stem in BOUNDS and not (self._is_late or mode.autocast):
            return self.bounded(stem, function)
        if stem not in _POWERS | _DIVISIONS:
            self._new.append(signature)
            self._holds = len(self._new) < REMEMBERED_CALLS
            return function

        def watched(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            if self._holds and not is_tame(stem, args) and getattr(result, "requires_grad", False):
                self._holds = False
            return result

        return watched

    def bounded(self, stem: str, function: Callable[..., Any]) -> Callable[..., Any]:
        low, high = BOUNDS[stem]

        def watched(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            if self.is_on and result.requires_grad:
                self.bounded_calls += 1
                if self.bounded_calls > _MAX_BOUNDED_CALLS or not _is_within(result, low, high):
                    self.doubts = _DOUBTFUL_PASSES
            return result

        return watched

    def holds(self) -> bool:
        if self._new:
            self._holds &= not any(map(_has_history, self._new))
            self._new.clear()
        return self._holds


def _is_within(result: torch.Tensor, low: float, high: float) -> bool:
    size = result.numel()
    if size > _MAX_BOUNDED_SIZE or result.dtype not in _WIDE or is_profiling():
        return False
    try:
        if size == 1:
            return low < result.item() < high
        least, greatest = torch.aminmax(result.detach())
        return low < least.item() and greatest.item() < high
    except Exception:  # it is empty or sparse, say
        return False


def _has_history(signature: Signature) -> bool:
    if (answer := signature.answer) is None:
        return signature.operation.stem in ("__getitem__", "masked_select")
    parts: Iterable[Any] = (*answer.outputs, *answer.changes)
    return any(each.history for each in parts)
