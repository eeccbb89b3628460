"""The script's modules and optimizers, looked for only once there is something to tell."""

import dis
import gc
import inspect
import itertools
import linecache
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from torchyard_client.core.handle import Handle
from torchyard_client.interpreter.origins import is_scripts

_FIXED = re.compile(r"target|teacher|frozen|fixed|momentum|(\b|_)(ema|ref|old)(\b|_)", re.IGNORECASE)
_LOOKING_UP = {"getattr", "children", "named_children", "modules", "_modules", "get_submodule", "no_grad"}


class Link(NamedTuple):
    """How a module holds a layer or a tensor."""

    holder: Any
    name: str
    is_registered: bool


def parameters_of(module: Any) -> Iterator[Any]:
    """Scripts often give a model a `parameters` of their own, which may be anything."""
    waiting, seen = [module], {id(module)}
    for each in waiting:
        yield from (parameter for parameter in each._parameters.values() if parameter is not None)
        for layer in each._modules.values():
            if layer is not None and id(layer) not in seen:
                seen.add(id(layer))
                waiting.append(layer)


def optimized() -> set[int]:
    """The `id` of each tensor that some optimizer has, even one that has yet to step."""
    if (optim := sys.modules.get("torch.optim")) is None:
        return set()
    found = [each for each in gc.get_objects() if issubclass(type(each), optim.Optimizer)]
    groups = [group for each in found for group in vars(each).get("param_groups", ())]
    return {id(parameter) for group in groups for parameter in group["params"]}


class Census:
    def __init__(self) -> None:
        self._nn = nn = sys.modules["torch.nn"]
        found = [each for each in gc.get_objects() if issubclass(type(each), nn.Module)]
        self._links: dict[int, Link] = {}
        modules = [each for each in found if "_modules" in vars(each) and "_orig_mod" not in each._modules]
        for module in modules:
            for name, value in (*module._modules.items(), *module._parameters.items()):
                self._links.setdefault(id(value), Link(module, name, True))
        for module in modules:
            for name, value in self._unregistered(module):
                self._links.setdefault(id(value), Link(module, name, False))

    def _unregistered(self, module: Any) -> Iterator[tuple[str, Any]]:
        for name, value in vars(module).items():
            if type(value) in (list, tuple, dict) and name not in ("_modules", "_parameters", "_buffers"):
                items = value.items() if isinstance(value, dict) else enumerate(value)
                held = ((key, each) for key, each in items if isinstance(each, Handle | self._nn.Module))
                yield from ((f"{name}[{key!r}]", each) for key, each in held)
            elif isinstance(value, Handle):
                yield name, value

    def chain(self, value: Any) -> list[Link]:
        """From its own module up to the model."""
        links: list[Link] = []
        while (link := self._links.get(id(value))) is not None and link not in links:
            links.append(link)
            value = link.holder
        return links

    def model_of(self, value: Any) -> Any:
        return links[-1].holder if (links := self.chain(value)) else None

    def name_of(self, value: Any) -> str:
        if links := self.chain(value):
            return ".".join([type(links[-1].holder).__name__, *(link.name for link in reversed(links))])
        if isinstance(value, self._nn.Module):
            return f"a {type(value).__name__}"
        return f"a tensor of shape {list(value.shape)}"

    def is_set_aside(self, tensor: Any) -> bool:
        """Whether it looks as if it were not meant to learn, or is a library's affair."""
        return any(
            _FIXED.search(link.name)
            or not link.holder.training
            or not (is_scripts(type(link.holder)) or type(link.holder).__module__.startswith("torch.nn."))
            for link in self.chain(tensor)
        )


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _codes(each)


def is_used_at_times(link: Link) -> bool:
    """Whether the holder's code might come to use this part, or hands its result out beside others."""
    kinds = [kind for kind in type(link.holder).__mro__ if is_scripts(kind)]
    if not kinds:  # a Sequential uses all its layers, and a list or dict of them is there to choose from
        return type(link.holder).__name__ != "Sequential"
    members = (
        each.fget if isinstance(each, property) else each for kind in kinds for each in vars(kind).values()
    )
    functions = [inspect.unwrap(each) for each in members if isinstance(each, FunctionType)]
    codes = [code for each in functions if each.__name__ != "__init__" for code in _codes(each.__code__)]
    if any(not _LOOKING_UP.isdisjoint(code.co_names) for code in codes):
        return True
    users = [code for code in codes if link.name in code.co_names]
    if not users:
        source = "".join(linecache.getlines(functions[0].__code__.co_filename)) if functions else ""
        return bool(re.search(rf"(?<!self)\.{re.escape(link.name)}\(", source))
    return any(code.co_name != "forward" or _chooses(code) for code in users)


def _chooses(code: CodeType) -> bool:
    names = [each.opname for each in dis.get_instructions(code)]
    several = any(
        after == "RETURN_VALUE" and name.startswith("BUILD_") for name, after in itertools.pairwise(names)
    )
    return several or any("JUMP" in name and "_IF_" in name for name in names)
