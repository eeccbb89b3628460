"""Lets a tensor of no dimensions stand for a Python number, so that compiled code takes the number as an input.

PyTorch's own optimizers then trace as they are. Arithmetic among such numbers stays in float64, as Python's does.
Where one meets a real tensor it takes that tensor's precision, and is computed once and not for each element.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.test_operators
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from torchyard.engine.programs.forms import Uncompilable

_FACTORS = {"add": "alpha", "sub": "alpha", "addcmul": "value", "addcdiv": "value"}
"""These would read their factor's value, so it goes into the last operand."""
_OPERANDS = ("input", "other", "tensor1", "tensor2")


class Numbers(TorchFunctionMode):
    def __init__(self) -> None:
        self.in_optimizer = False
        """There, arithmetic on numbers gives a number, and so does `.item()`."""
        self._numbers: dict[int, torch.Tensor] = {}
        self._nonzero: set[int] = set()
        self._known: dict[Any, torch.Tensor] = {}
        self._counts: dict[int, int] = {}

    def add(self, number: torch.Tensor, *, nonzero: bool = False) -> torch.Tensor:
        self._numbers[id(number)] = number
        if nonzero:
            self._nonzero.add(id(number))
        return number

    def share(self, counts: list[torch.Tensor]) -> None:
        """These step counts are equal, after as many updates."""
        self._counts |= dict.fromkeys(map(id, counts), id(counts[0]))

    def holds(self, value: Any) -> bool:
        return id(value) in self._numbers

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if self.in_optimizer and name == "item":
            key = (self._counts.get(id(args[0]), object()), args[0]._version)
            return self._remembered(key, lambda: args[0].to(torch.float64, copy=True))
        if not any(map(self.holds, tensors)):
            return func(*args, **kwargs)
        real = [tensor for tensor in tensors if not self.holds(tensor)]
        if self.in_optimizer and not real:
            return self._among_numbers(func, name, args, kwargs)
        dtypes = [tensor.dtype for tensor in real if tensor.is_floating_point()]
        dtype = max(dtypes, key=lambda each: each.itemsize, default=torch.get_default_dtype())
        if dtype.itemsize < 4 and not any(tensor.ndim for tensor in real):
            raise Uncompilable("it uses a number that changes with a lone value of half precision")
        precision = torch.promote_types(dtype, torch.float32)
        args, kwargs = tree_map(lambda it: self._as(it, precision) if self.holds(it) else it, (args, kwargs))
        factor = _FACTORS.get(name.removesuffix("_"), "")
        if isinstance(kwargs.get(factor), torch.Tensor):
            *first, last = list(args) + [kwargs.pop(each) for each in _OPERANDS if each in kwargs]
            scale = kwargs.pop(factor)
            args = (first[0], first[1] * scale, last) if factor == "value" else (*first, last * scale)
        return func(*args, **kwargs)

    def _among_numbers(
        self, func: Callable[..., Any], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if name.strip("_") in ("ne", "gt") and id(args[0]) in self._nonzero and type(args[1]) is int:
            return args[1] == 0 or func(*args)
        if name == "to":
            return args[0]
        if name == "__get__" or name in ("dim", "numel", "__bool__"):
            return func(*args, **kwargs)
        if name.endswith("_") and not name.endswith("__"):  # as `x *= y`, which changes no Python number
            func = getattr(torch.Tensor, name[:-1])
        key = (func, *(id(it) if self.holds(it) else repr(it) for it in (*args, *kwargs.items())))
        return self._remembered(key, lambda: func(*args, **kwargs))

    def _as(self, number: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        if not number.is_floating_point():
            return number
        if (key := (id(number), dtype)) not in self._known:
            self._known[key] = torch.ops._inductor_test.realize(number.to(dtype))
        return self._known[key]

    def _remembered(self, key: Any, make: Callable[[], torch.Tensor]) -> torch.Tensor:
        if key not in self._known:
            self._known[key] = self.add(make())
        return self._known[key]
