"""The `vmap` behind `autograd.functional`'s `vectorize=True`: a loop, which gives the same values."""

from collections.abc import Callable
from typing import Any

import torch


def _vmap(function: Callable[..., Any], in_dims: int = 0, out_dims: int = 0) -> Callable[..., Any]:
    def mapped(*args: Any) -> Any:
        results = [function(*row) for row in zip(*(arg.unbind(in_dims) for arg in args), strict=True)]
        if isinstance(results[0], tuple):
            return tuple(torch.stack(column, out_dims) for column in zip(*results, strict=True))
        return torch.stack(results, out_dims)

    return mapped


vmap = _vmap
