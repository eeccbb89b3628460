"""Gets a tensor ready for the page's canvas."""

from collections.abc import Sequence
from typing import Any

import torch

from torchyard.engine.ops.registry import intrinsic

_NAN_LEVEL = 255


@intrinsic
def drawable(tensor: torch.Tensor, scale: Sequence[Any] | None) -> torch.Tensor:
    """The values in a row: as float32, or as bytes from 0 at `low` to `top` at `high`.

    The rule is that of web/src/worker/levels.ts, which serves the values that the client already holds.
    """
    values = torch.empty(tensor.numel(), dtype=torch.float32, device=tensor.device)
    values.view(tensor.shape).copy_(tensor.detach())
    if scale is None:
        return values
    low, high, top = scale
    if low is None:
        low = values.nan_to_num(torch.inf, torch.inf, torch.inf).min()
    if high is None:
        high = values.nan_to_num(-torch.inf, -torch.inf, -torch.inf).max()
    span = torch.as_tensor(high - low, dtype=torch.float32, device=values.device)
    # With no range to speak of, what is left is to tell below from at from above.
    sides = (values - (high if scale[0] is None else low)).sign() / 2 + 0.5
    levels = torch.where(span > 0, (values - low) / span, sides).clamp_(0, 1).mul_(top).add_(0.5)
    return levels.masked_fill_(values.isnan(), _NAN_LEVEL if top < _NAN_LEVEL else 0).to(torch.uint8)
