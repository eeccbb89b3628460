"""The `__torch_function__` protocol, by which Tensor subclasses and look-alikes take calls over."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from torchyard_client.core.keys import PLAIN, has_override
from torchyard_client.core.modes import modes
from torchyard_client.core.values import device, dtype

Function = TypeVar("Function", bound=Callable[..., Any])
_NO_OVERRIDE = {type(None), type(...), int, float, bool, str, slice, tuple, list, dtype, device}


def has_torch_function(values: Iterable[Any]) -> bool:
    if modes.function_modes and modes.overrides:
        return True
    for value in values:
        kind = type(value)
        if kind not in PLAIN and kind not in _NO_OVERRIDE and modes.overrides and has_override(kind):
            return True
    return False


def has_torch_function_unary(value: Any) -> bool:
    return (type(value) not in PLAIN or bool(modes.function_modes)) and has_torch_function((value,))


def has_torch_function_variadic(*values: Any) -> bool:
    return has_torch_function(values)


def handle_torch_function(function: Any, relevant: Iterable[Any], /, *args: Any, **kwargs: Any) -> Any:
    takers: list[Any] = []  # one of each type, with subclasses before their bases
    for value in relevant:
        if has_override(type(value)) and not any(type(other) is type(value) for other in takers):
            place = next((i for i, other in enumerate(takers) if isinstance(value, type(other))), len(takers))
            takers.insert(place, value)
    types = tuple(map(type, takers))
    if modes.function_modes:
        mode = modes.function_modes.pop()  # the calls that it makes go to the next
        try:
            result = mode.__torch_function__(function, types, args, kwargs)
        finally:
            modes.function_modes.append(mode)
        if result is not NotImplemented:
            return result
    for taker in takers:
        result = taker.__torch_function__(function, types, args, kwargs)
        if result is not NotImplemented:
            return result
    raise TypeError(
        f"no implementation found for '{function.__module__}.{function.__name__}' "
        f"on types that implement __torch_function__: {list(types)}"
    )


def _flattened(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _flattened(value)
        else:
            yield value


def handle_call(function: Any, args: Iterable[Any], kwargs: dict[str, Any]) -> Any:
    return handle_torch_function(function, _flattened([*args, *kwargs.values()]), *args, **kwargs)


def overridable(method: Function) -> Function:
    """Let an argument or a mode take over a function that we write by hand, as it can those from the catalog."""

    @functools.wraps(method)
    def checked(*args: Any, **kwargs: Any) -> Any:
        if has_torch_function(args) or (kwargs and has_torch_function(kwargs.values())):
            return handle_call(checked, args, kwargs)
        return method(*args, **kwargs)

    return cast(Function, checked)


class DisableTorchFunction:
    def __enter__(self) -> None:
        self._before, modes.overrides = modes.overrides, False

    def __exit__(self, *_: object) -> None:
        modes.overrides = self._before
