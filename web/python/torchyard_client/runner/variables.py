"""The user's variables, described without running any of their code or asking the engine."""

import inspect
import itertools
import sys
from collections.abc import Iterator, Mapping
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

MAX_VARIABLES = 1000
_VALUE_CHARS = 80
_MAX_INTEGER_BITS = 256
_NOT_DATA = (ModuleType, type, FunctionType, BuiltinFunctionType)
_CONTAINERS: tuple[Any, ...] = (list, tuple, dict, set, frozenset)


def list_variables(names: Mapping[str, Any], hidden: Mapping[str, Any]) -> list[dict[str, Any]]:
    """`hidden` has what IPython has put among the names."""
    listed = (
        {"name": name, "type": type(value).__name__, "value": "", **describe(value)}
        for name, value in sorted(item for item in names.items() if type(item[0]) is str)
        if not name.startswith("_")
        and not (name in hidden and hidden[name] is value)
        and not issubclass(type(value), _NOT_DATA)
    )
    return list(itertools.islice(listed, MAX_VARIABLES))


def is_a(value: Any, module: str, name: str) -> bool:
    """Unlike `isinstance`, it imports nothing and asks the value nothing."""
    kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    return kind is not None and any(each is kind for each in type(value).__mro__)


def describe(value: Any) -> dict[str, Any]:
    kind = type(value)
    if is_a(value, "torch", "Tensor"):
        meta = _meta(value)
        return {"shape": list(meta.shape), "dtype": str(meta.dtype), "device": str(meta.device)}
    if is_a(value, "torch.nn", "Module"):
        metas = [_meta(each) for each in {id(each): each for each in _parameters(value, set())}.values()]
        devices = ", ".join(sorted({str(meta.device) for meta in metas}))
        return {"value": _count(sum(meta.numel for meta in metas), "parameter")} | (
            {"device": devices} if devices else {}
        )
    if is_a(value, "numpy", "ndarray"):
        array = sys.modules["numpy"].ndarray
        return {"shape": list(array.shape.__get__(value)), "dtype": str(array.dtype.__get__(value))}
    if kind.__module__.partition(".")[0] == "pandas" and kind.__name__ in ("DataFrame", "Series"):
        return {"shape": list(value.shape)}
    return {"value": _brief(value)}


def members_of_module(module: Any) -> dict[str, Any]:
    """What an `nn.Module`'s `__getattr__` would find."""
    fields = object.__getattribute__(module, "__dict__")
    tables = (fields.get(name, {}) for name in ("_parameters", "_buffers", "_modules"))
    return {name: member for table in tables for name, member in table.items()}


def _meta(tensor: Any) -> Any:
    from torchyard_client.core.internals import meta_of  # only once torch has been imported

    return meta_of(tensor)


def _parameters(module: Any, seen: set[int]) -> Iterator[Any]:
    seen.add(id(module))
    yield from (
        each for each in inspect.getattr_static(module, "_parameters", {}).values() if each is not None
    )
    for child in inspect.getattr_static(module, "_modules", {}).values():
        if child is not None and id(child) not in seen:
            yield from _parameters(child, seen)


def _brief(value: Any) -> str:
    kind = type(value)
    if kind is int and value.bit_length() > _MAX_INTEGER_BITS:
        return _count(value.bit_length(), "bit")
    if kind is str or kind is bytes:
        return repr(value[:_VALUE_CHARS]) + "…" * (len(value) > _VALUE_CHARS)
    is_torchs = any(is_a(value, "torch", name) for name in ("Size", "dtype", "device"))
    if value is None or kind in (bool, int, float, complex, range) or is_torchs:
        return repr(value)
    if kind.__module__ == "numpy" and is_a(value, "numpy", "generic"):
        return str(value)
    base = next((each for each in _CONTAINERS if issubclass(kind, each)), None)
    return "" if base is None else _count(base.__len__(value), "item")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
