"""Builds the library's classes from the engine's catalog of them."""

import json
from pathlib import Path
from types import ModuleType
from typing import Any

from torchyard.wire import tokenizing
from torchyard_client.tokenizing import local, values
from torchyard_client.tokenizing.remote import Remote, call, classes

_COPIED = {"AddedToken": values.AddedToken, "Encoding": values.Encoding, "Token": values.Token}


def _member(owner: str, name: str, role: str, doc: str | None) -> Any:
    def function(*args: Any, **kwargs: Any) -> Any:
        if role == "static":
            return call(tokenizing.STATIC, owner, name, args, kwargs)
        return call(tokenizing.METHOD, args[0], name, args[1:], kwargs)

    if role == "property":
        return property(
            lambda target: call(tokenizing.GET, target, name),
            lambda target, value: call(tokenizing.SET, target, name, [value]),
            doc=doc,
        )
    function.__name__, function.__doc__ = name, doc
    return staticmethod(function) if role == "static" else function


def _class(name: str, entry: dict[str, Any]) -> type:
    members = {member: _member(name, member, *about) for member, about in entry["members"].items()}
    if name in _COPIED:
        kind = _COPIED[name]
        members = {member: value for member, value in members.items() if member not in vars(kind)}
    else:
        kind = type(name.rpartition(".")[2], (classes.get(entry["base"], Remote),), {})
        lent = vars(local.MEMBERS[name]) if name in local.MEMBERS else {}
        members |= {
            member: value for member, value in lent.items() if member == "__new__" or member[0] != "_"
        }
    module = f"tokenizers.{name}".rpartition(".")[0]  # so that a pickle opens with the real library too
    for member, value in {**members, "_name": name, "__module__": module, "__doc__": entry["doc"]}.items():
        setattr(kind, member, value)
    return kind


def define(namespace: dict[str, Any]) -> None:
    """Fill the module `tokenizers.tokenizers`, which has the catalog beside it."""
    catalog = json.loads(Path(namespace["__file__"]).with_suffix(".json").read_bytes())
    namespace["__version__"] = catalog["version"]
    for name, entry in catalog["classes"].items():
        classes[name] = _class(name, entry)
        family, _, short = name.rpartition(".")
        home = vars(namespace.setdefault(family, ModuleType(family))) if family else namespace
        home[short] = classes[name]
