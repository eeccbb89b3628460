"""The script's modules and optimizers, looked for only once there is something to tell."""

import functools
import gc
import re
import sys
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NamedTuple

from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import meta_of
from torchyard_client.interpreter.origins import is_script_file, is_scripts

_FIXED = re.compile(r"target|teacher|frozen|fixed|momentum|dummy|(\b|_)(ema|ref|old)(\b|_)", re.IGNORECASE)
_JUDGING = re.compile(r"critic|discriminator|judge|loss|perceptual|pretrained|reward", re.IGNORECASE)
_loaded: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def loading(method: Callable[..., Any]) -> Callable[..., Any]:
    """For the methods by which a module takes its weights from a state dict, a pickle or another module."""

    @functools.wraps(method)
    def noted(self: Any, *args: Any, **kwargs: Any) -> Any:
        _loaded[id(self)] = self
        return method(self, *args, **kwargs)

    return noted


def is_loaded(module: Any) -> bool:
    return id(module) in _loaded


def is_named_as_fixed(model: Any) -> bool:
    """By its class, or by a variable of the running code."""
    names = [type(model).__name__]
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if is_script_file(frame.f_code.co_filename):
            names += [name for name, value in frame.f_locals.items() if value is model]
        frame = frame.f_back
    return any(_FIXED.search(name) or _JUDGING.search(name) for name in map(str, names))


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
        return not meta_of(tensor).numel or any(
            _FIXED.search(link.name)
            or not link.holder.training
            or not (is_scripts(type(link.holder)) or type(link.holder).__module__.startswith("torch.nn."))
            for link in self.chain(tensor)
        )
