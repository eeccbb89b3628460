"""What `torch.fx` asks before it removes a call whose result is not used."""

from typing import Any

from torchyard.wire.catalog import DRAWS


def is_impure(op: Any, **context: Any) -> bool:
    from torch.fx.node import _side_effectful_functions

    draws = getattr(op, "__module__", None) == "torch" and op.__name__ in DRAWS
    return draws or op in _side_effectful_functions
