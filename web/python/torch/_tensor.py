"""The module that checkpoints name for a tensor with a subclass or attributes of its own."""

from collections.abc import Callable
from typing import Any

from torch._utils import _set_obj_state

from torchyard_client.core.tensor import Tensor

__all__ = ["Tensor"]


def _rebuild_from_type_v2(rebuild: Callable[..., Any], kind: type, args: tuple[Any, ...], state: Any) -> Any:
    tensor = rebuild(*args)
    if not (isinstance(tensor, Tensor) and issubclass(kind, Tensor)):
        raise TypeError(f"A checkpoint cannot make a {kind} from a {type(tensor)}")
    tensor.__class__ = kind
    if hasattr(kind, "__setstate__"):
        tensor.__setstate__(state)
    else:
        _set_obj_state(tensor, state)
    return tensor
