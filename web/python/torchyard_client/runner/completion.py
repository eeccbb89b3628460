"""Completions and documentation from the live variables.

Names are looked up statically, so no property, `__getattr__` or `__dir__` of the user's runs, and the engine is not
asked. A cursor counts UTF-16 units, as the page does.
"""

import ast
import builtins
import inspect
import keyword
import re
from collections.abc import Iterable, Mapping
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from torchyard_client.interpreter.origins import is_scripts
from torchyard_client.runner import variables

MAX_COMPLETIONS = 1000
MAX_DOCUMENTATION_CHARS = 20_000
_LOOK_BACK_CHARS = 2000

_PATH = r"""(?<![\w.)\]'"])[^\W\d]\w*(?:\.[^\W\d]\w*|\[(?:-?\d+|'[^'\n]*'|"[^"\n]*")\])*"""
_NAME = re.compile(rf"""(?:({_PATH})\.|(?<![\w.'"]))([^\W\d]\w*|)\Z""")
_KEY = re.compile(rf"""({_PATH})\[['"]([^'"\n]*)\Z""")
_MAGIC = re.compile(r"^[ \t]*(%%?)(\w*)\Z", re.MULTILINE)
_LAST_PATH = re.compile(rf"{_PATH}\Z")

_UNKNOWN: Any = object()
_REFUSALS = "torchyard_client.core.unavailable"


def complete(
    source: str, cursor: int, names: Mapping[str, Any], magics: Mapping[str, Iterable[str]]
) -> dict[str, Any]:
    """`magics` has the names of IPython's "line" and "cell" magics, if it is running."""
    before, prefix, items = _split(source, cursor)[0], "", []
    if found := _MAGIC.search(before):
        prefix = found[2]
        items = [_item(name, "keyword") for name in magics.get("line" if found[1] == "%" else "cell", ())]
    elif found := _KEY.search(before):
        owner, prefix = _resolve(found[1], names), found[2]
        keys = dict.keys(owner) if issubclass(type(owner), dict) else ()
        items = [_item(key, "text") for key in keys if type(key) is str]
    elif found := _NAME.search(before):
        prefix = found[2]
        members = _members(_resolve(found[1], names)) if found[1] else {**vars(builtins), **names}
        items = [
            _described(name, value)
            for name, value in members.items()
            if type(name) is str and name.startswith(prefix) and (prefix or not name.startswith("_"))
        ]
        if not found[1]:
            items += [_item(word, "keyword") for word in keyword.kwlist if word not in members]
            items += [_item(f"{name}=", "property") for name in _keywords(_resolve(_callee(before), names))]
    matching = sorted((item for item in items if item["text"].startswith(prefix)), key=lambda it: it["text"])
    return {"start": cursor - len(_utf16(prefix)) // 2, "end": cursor, "items": matching[:MAX_COMPLETIONS]}


def document(source: str, cursor: int, names: Mapping[str, Any]) -> str | None:
    """The signature and docstring of the name at the cursor, or else of the call that the cursor is in."""
    before, after = _split(source, cursor)
    found = _LAST_PATH.search(before + re.split(r"\W", after, maxsplit=1)[0])
    for path in (found[0] if found else "", _callee(before)):
        if (value := _resolve(path, names)) is not _UNKNOWN:
            is_documented = issubclass(type(value), (type, ModuleType)) or _is_function(value)
            signature = _signature(value)
            head = f"{path}{signature}" if signature else f"{path}: {type(value).__name__} {_detail(value)}"
            text = inspect.getdoc(value if is_documented else type(value)) or ""
            return f"{head.rstrip()}\n\n{text}".rstrip()[:MAX_DOCUMENTATION_CHARS]
    return None


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def _split(source: str, cursor: int) -> tuple[str, str]:
    index = len(_utf16(source)[: 2 * cursor].decode("utf-16-le", "surrogatepass"))
    return source[:index][-_LOOK_BACK_CHARS:], source[index:]


def _callee(before: str) -> str:
    depth = 0
    for index in range(len(before) - 1, -1, -1):
        depth += (before[index] == ")") - (before[index] == "(")
        if depth < 0:
            found = _LAST_PATH.search(before[:index])
            return found[0] if found else ""
    return ""


def _resolve(path: str, names: Mapping[str, Any]) -> Any:
    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return names.get(name, vars(builtins).get(name, _UNKNOWN))
            case ast.Attribute(owner, name):
                return _attribute(value_of(owner), name)
            case ast.Subscript(owner, index):
                return _element(value_of(owner), ast.literal_eval(index))
        return _UNKNOWN

    try:
        return value_of(ast.parse(path, mode="eval").body)
    except (SyntaxError, LookupError, TypeError, AttributeError, ImportError):
        return _UNKNOWN


def _attribute(owner: Any, name: str) -> Any:
    if issubclass(type(owner), ModuleType) and not is_scripts(owner):
        return getattr(owner, name)  # a library may make its names when they are asked for
    value = _members(owner)[name]
    if type(value) is MemberDescriptorType and not issubclass(type(owner), type):
        return value.__get__(owner)
    if type(value) in (staticmethod, classmethod):
        return value.__get__(None, owner if issubclass(type(owner), type) else type(owner))
    if type(value) is FunctionType and not issubclass(type(owner), (type, ModuleType)):
        return value if name in _fields(owner) else value.__get__(owner)
    return value


def _element(owner: Any, index: Any) -> Any:
    if variables.is_a(owner, "torch.nn", "Module"):
        children = _fields(owner)["_modules"]
        return children[index] if type(index) is str else list(children.values())[index]
    base: Any = next((each for each in (list, tuple, dict) if issubclass(type(owner), each)), None)
    if base is dict:
        return dict.get(owner, index, _UNKNOWN)
    return _UNKNOWN if base is None else base.__getitem__(owner, index)


def _fields(owner: Any) -> Mapping[str, Any]:
    try:
        return dict(object.__getattribute__(owner, "__dict__"))
    except AttributeError:
        return {}


def _members(owner: Any) -> dict[str, Any]:
    if owner is _UNKNOWN or type(owner) is property:
        return {}
    if issubclass(type(owner), ModuleType):
        lazy = () if is_scripts(owner) else dir(owner)
        return {**dict.fromkeys(lazy, _UNKNOWN), **_fields(owner)}
    is_class = issubclass(type(owner), type)
    kinds = [it for it in (owner if is_class else type(owner)).__mro__ if it.__module__ != _REFUSALS]
    members = {name: value for kind in reversed(kinds) for name, value in vars(kind).items()}
    if variables.is_a(owner, "torch.nn", "Module"):
        members |= variables.members_of_module(owner)
    return members if is_class else {**members, **_fields(owner)}


def _is_function(value: Any) -> bool:
    return type(value).__module__ == "builtins" and (
        callable(value) or type(value) in (staticmethod, classmethod, property)
    )


def _signature(value: Any) -> inspect.Signature | None:
    if variables.is_a(value, "torch.nn", "Module"):
        value = _attribute(value, "forward")
    try:
        return inspect.signature(value) if _is_function(value) or issubclass(type(value), type) else None
    except (TypeError, ValueError):
        return None


def _keywords(function: Any) -> list[str]:
    parameters = signature.parameters.values() if (signature := _signature(function)) else ()
    return [it.name for it in parameters if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]


def _item(text: str, kind: str) -> dict[str, str]:
    return {"text": text, "kind": kind}


def _described(name: str, value: Any) -> dict[str, str]:
    if issubclass(type(value), ModuleType):
        return _item(name, "namespace")
    if issubclass(type(value), type):
        return _item(name, "class")
    if value is _UNKNOWN or inspect.getattr_static(type(value), "__set__", None):
        return _item(name, "property")
    if _is_function(value):
        return _item(name, "function")
    return _item(name, "variable") | {"detail": f"{type(value).__name__} {_detail(value)}".rstrip()}


def _detail(value: Any) -> str:
    facts = variables.describe(value)
    return str(facts["shape"] if "shape" in facts else facts["value"])
