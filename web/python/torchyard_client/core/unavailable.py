"""PyTorch's tensor attributes that we lack, each of which says so when it is used.

A `__getattr__` could do that too, but would keep Python from speeding up any use of a tensor's other attributes.
"""

import inspect
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn

from torchyard_client.core.catalog import CATALOG


class _Refusal:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, *_: object) -> NoReturn:
        raise AttributeError(f"Tensor.{self._name} is not available in Torchyard")


def _available(kind: type, names: Iterable[str]) -> list[str]:
    return [name for name in names if type(inspect.getattr_static(kind, name, None)) is not _Refusal]


class TensorMeta(type):
    def __dir__(cls) -> list[str]:
        return _available(cls, super().__dir__())

    if TYPE_CHECKING:  # most methods come from the catalog

        def __getattr__(cls, name: str) -> Any: ...


class Unavailable:
    """The last of `Tensor`'s bases, so that each name that we do have is found first."""

    __slots__ = ()

    def __dir__(self: Any) -> list[str]:
        return _available(type(self), object.__dir__(self))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


for _name in CATALOG["tensor_names"]:
    setattr(Unavailable, _name, _Refusal(_name))
