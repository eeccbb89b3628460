"""Writes an operation as a person would in Python. It is for reading, and long arguments are cut short."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

Resolve = Callable[[str, Any], Any]
"""Given the tag of a reference and its content, gives a `Name` or the value that it stands for."""

_SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**", "matmul": "@",
    "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
    "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=",
}  # fmt: skip
_MODULES = {"torch": "torch", "F": "F", "nn": "F"}
_LISTED_ITEMS = 8


class Name(str):
    __repr__ = str.__str__


def short_name(operation: str) -> str:
    """Such as "mul" for "Tensor.__rmul__"."""
    name = operation.rpartition(".")[2]
    stem = name.strip("_")
    if not name.startswith("__"):
        return name
    return stem[1:] if stem not in _SYMBOLS and stem[1:] in _SYMBOLS else stem


def spell(operation: str, args: Sequence[Any], kwargs: Mapping[str, Any], resolve: Resolve) -> str:
    parts = [_value(each, resolve) for each in args]
    keywords = [f"{name}={_value(each, resolve)}" for name, each in kwargs.items()]
    owner, _, name = operation.rpartition(".")
    if owner == "property":
        return f"{parts[0]}.{name}"
    if owner == "Tensor":
        if name in ("__getitem__", "__setitem__"):
            index = args[1].get("tuple", [args[1]]) if isinstance(args[1], dict) else [args[1]]
            return " = ".join([f"{parts[0]}[{_items(index, resolve) or '()'}]", *parts[2:]])
        return _operator(name, parts) or f"{parts[0]}.{name}({', '.join(parts[1:] + keywords)})"
    module = _MODULES.get(owner, f"torch.{owner}") + "." if owner else ""
    return f"{module}{name}({', '.join(parts + keywords)})"


def _operator(name: str, parts: list[str]) -> str | None:
    stem = name.strip("_")
    if not name.startswith("__"):
        return None
    if len(parts) == 1:
        return {"neg": f"-{parts[0]}", "invert": f"~{parts[0]}", "abs": f"abs({parts[0]})"}.get(stem)
    if stem in _SYMBOLS:
        return f"{parts[0]} {_SYMBOLS[stem]} {parts[1]}"
    if stem[1:] not in _SYMBOLS:
        return None
    symbol = _SYMBOLS[stem[1:]]
    if stem[0] == "i":
        return f"{parts[0]} {symbol}= {parts[1]}"
    left = f"({parts[1]})" if symbol == "**" and parts[1].startswith("-") else parts[1]
    return f"{left} {symbol} {parts[0]}"


def _items(items: Sequence[Any], resolve: Resolve) -> str:
    rest = [f"… {len(items) - _LISTED_ITEMS} more"] * (len(items) > _LISTED_ITEMS)
    return ", ".join([_value(item, resolve) for item in items[:_LISTED_ITEMS]] + rest)


def _value(value: Any, resolve: Resolve) -> str:
    if isinstance(value, list | tuple):
        return f"[{_items(value, resolve)}]"
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    if not isinstance(value, dict):
        return repr(value)
    if len(value) != 1:
        return "{…}"
    ((tag, content),) = value.items()
    match tag:
        case "handle" | "number" | "ref":
            return _value(resolve(tag, content), resolve)
        case "tuple" | "size":
            return f"({_items(content, resolve)}{',' * (len(content) == 1)})"
        case "slice":
            start, stop, step = ("" if part is None else _value(part, resolve) for part in content)
            return f"{start}:{stop}" + (f":{step}" if step not in ("", "1") else "")
        case "dtype" | "layout" | "memory_format":
            return f"torch.{content}"
        case "ellipsis":
            return "..."
        case "complex":
            return str(complex(*map(float, content)))
        case "bytes":
            return "<bytes>"
    return str(content)
