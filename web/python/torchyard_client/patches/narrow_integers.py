"""NumPy's default integer has 32 bits in the browser, where elsewhere it has 64.

So class labels and indices made with NumPy arrive as int32 tensors, which these operations would refuse. They
are widened at the call, and not in `from_numpy`, whose tensor must go on sharing the array's memory.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from torchyard_client.core.handle import Handle
from torchyard_client.core.tensor import Tensor

Argument = tuple[int, str]
"""A position and a keyword."""

_TARGET, _INDEX = (1, "target"), (2, "index")
_NN_INDICES = {
    "cross_entropy_loss": _TARGET, "nll_loss_nd": _TARGET, "multi_margin_loss": _TARGET,
    "multilabel_margin_loss": _TARGET, "one_hot": (0, "tensor"), "max_unpool2d": (1, "indices"),
    "max_unpool3d": (1, "indices"),
}  # fmt: skip
_INDICES = {
    "gather": _INDEX, "scatter": _INDEX, "scatter_add": _INDEX, "scatter_reduce": _INDEX,
    "index_copy": _INDEX, "index_fill": _INDEX, "take": (1, "index"), "put": (1, "index"),
    "take_along_dim": (1, "indices"), "tensor_split": (1, "tensor_indices_or_sections"),
}  # fmt: skip

# Arguments that must have the dtype of the first, such as the value in `labels[mask] = from_numpy(new)`.
_SRC, _SOURCE, _OTHER = (3, "src"), (3, "source"), (1, "other")
_LIKE_THE_FIRST = {
    "scatter": _SRC, "scatter_add": _SRC, "scatter_reduce": _SRC, "index_copy": _SOURCE, "index_add": _SOURCE,
    "put": (2, "source"), "masked_scatter": (2, "source"), "index_put": (2, "values"),
    "__setitem__": (2, "value"), "allclose": _OTHER, "isclose": _OTHER,
}  # fmt: skip

_INTEGERS = (torch.int32, torch.int64)


def _is_integer(value: Any) -> bool:
    return isinstance(value, Handle) and value._meta.dtype in _INTEGERS


def _converting(function: Callable[..., Any], argument: Argument, like_the_first: bool) -> Callable[..., Any]:
    position, keyword = argument

    @functools.wraps(function)
    def converting(*args: Any, **kwargs: Any) -> Any:
        value: Any = args[position] if position < len(args) else kwargs.get(keyword)
        if _is_integer(value) and "numpy" in sys.modules:
            if not like_the_first:
                value = value.long()
            elif args and _is_integer(args[0]):
                value = value.to(args[0].dtype)
            if position < len(args):
                args = (*args[:position], value, *args[position + 1 :])
            else:
                kwargs[keyword] = value
        return function(*args, **kwargs)

    return converting


def patch() -> None:
    """Call before a script can import any of these by name. They change only once NumPy is imported."""
    for owners, arguments, like_the_first in (
        ([torch._C._nn], _NN_INDICES, False),
        ([torch, Tensor], _INDICES, False),
        ([torch, Tensor], _LIKE_THE_FIRST, True),
    ):
        for name, argument in arguments.items():
            for owner in owners:
                for spelling in (name, f"{name}_"):
                    if hasattr(owner, spelling):
                        setattr(
                            owner, spelling, _converting(getattr(owner, spelling), argument, like_the_first)
                        )
    vars(torch.nn.functional)["one_hot"] = vars(torch._C._nn)["one_hot"]
