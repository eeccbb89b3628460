"""The tensor methods that mostly older scripts use."""

import warnings
from collections.abc import Callable
from typing import Any

from torchyard_client.core import creation, reading
from torchyard_client.core.dispatch import run
from torchyard_client.core.handle import Handle
from torchyard_client.core.modes import modes


def warn_of_volatile() -> None:
    warnings.warn(
        "volatile was removed and now has no effect. Use `with torch.no_grad():` instead.", stacklevel=3
    )


class LegacyMethods:
    __slots__ = ()

    @property
    def volatile(self) -> bool:
        return False

    @volatile.setter
    def volatile(self, value: bool) -> None:
        warn_of_volatile()

    def set_(self: Any, source: Any = None, *placement: Any) -> Any:
        """Only with a tensor or nothing: a storage with a free choice of strides is not offered."""
        if placement or not isinstance(source, Handle | None):
            raise NotImplementedError("Tensor.set_ with a storage is not available in Torchyard")
        if self.requires_grad and modes.grad:
            raise RuntimeError("set_ on a tensor that requires grad needs torch.no_grad()")
        self.data = self.new(0) if source is None else source
        return self

    def new(self: Any, *args: Any, device: Any = None, **keywords: Any) -> Any:
        if self.is_sparse:
            return run("torch.sparse_coo_tensor", *args, dtype=self.dtype, device=self.device)
        return creation.legacy_new(self.dtype, device or self.device, args, **keywords)

    def resize(self: Any, *sizes: Any) -> Any:
        warnings.warn("non-inplace resize is deprecated", stacklevel=2)
        return self.contiguous().view(*sizes)

    def resize_as(self: Any, tensor: Any) -> Any:
        warnings.warn("non-inplace resize_as is deprecated", stacklevel=2)
        return self.contiguous().view(tensor.shape)

    def apply_(self: Any, function: Callable[[Any], Any]) -> Any:
        return _rewrite(self, function)

    def map_(self: Any, tensor: Any, function: Callable[[Any, Any], Any]) -> Any:
        return _rewrite(self, function, tensor.expand_as(self))


def _rewrite(tensor: Any, function: Callable[..., Any], *others: Any) -> Any:
    values = list(map(function, *map(reading.read_values, (tensor, *others))))
    return tensor.copy_(tensor.new_tensor(values).view(tensor.shape))
