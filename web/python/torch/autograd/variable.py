"""The legacy `Variable`, which is a tensor."""

from typing import Any

from torchyard_client.core.creation import type_name
from torchyard_client.core.legacy import warn_of_volatile
from torchyard_client.core.tensor import Tensor


class _VariableMeta(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor)

    def __call__(
        cls, data: Any = None, requires_grad: bool = False, volatile: bool = False, name: Any = None
    ) -> Any:
        if volatile:
            warn_of_volatile()
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"Variable data has to be a tensor, but got {type_name(data)}")
        return Tensor._make_subclass(Tensor, Tensor() if data is None else data, bool(requires_grad))


class Variable(metaclass=_VariableMeta):
    pass
