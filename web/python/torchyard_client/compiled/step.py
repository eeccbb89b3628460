"""`torch.compile`. Each call runs the Python again, so its results are those of the plain function."""

import functools
import itertools
import linecache
import os
import re
import sys
from collections.abc import Callable, Sized
from typing import Any

from torch import nn

from torchyard_client.compiled.prepared import PreparedStep
from torchyard_client.compiled.replay import Capture
from torchyard_client.core.results import Callback, Submittable, mark
from torchyard_client.interpreter.origins import script_line
from torchyard_client.transport.session import session

_PYTORCH_KEYWORDS = {
    "fullgraph",
    "dynamic",
    "backend",
    "mode",
    "options",
    "disable",
    "name",
    "recompile_limit",
    "isolate_recompiles",
}


_SUBMITTING = re.compile(r"\.\s*(submit|stats|backend)\b|\bawait\b|[\"']submit[\"']")
_verdicts: dict[str, tuple[list[str], bool]] = {}


def _script_submits() -> bool:
    """Whether the calling file or the main one may use a result's methods.

    A tuple, list or dict can have those only as a copy of another type, which no other script should meet.
    """
    for path in (script_line()[0].co_filename, getattr(sys.modules["__main__"], "__file__", None)):
        if path is not None:
            lines = linecache.getlines(path)
            if path not in _verdicts or _verdicts[path][0] is not lines:
                unknown = not os.path.isfile(path)  # a cell, whose result a later one may submit
                _verdicts[path] = (lines, unknown or bool(_SUBMITTING.search("".join(lines))))
            if _verdicts[path][1]:
                return True
    return False


def _line_submits() -> bool:
    """Something else holds the container, and would miss a change to a copy. So only this very line counts."""
    code, offset = script_line()
    first, last, *_ = next(itertools.islice(code.co_positions(), offset // 2, None))
    lines = linecache.getlines(code.co_filename)[(first or 1) - 1 : last]
    return bool(_SUBMITTING.search("".join(lines)))


def _call(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    if session.recorder is not None:
        return function(*args, **kwargs)
    since = session.position
    with Capture() as capture:
        result = function(*args, **kwargs)
    if not isinstance(result, Submittable):
        fresh: list[Any] = []
        is_kept = isinstance(result, list | dict) and sys.getrefcount(result) > sys.getrefcount(fresh)
        if not (_line_submits() if is_kept else _script_submits()):
            return result
    return mark(result, since, {"operations": session.position - since, "replayed": capture.replayed})


class CompiledFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = self._torchdynamo_orig_callable = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _call(self._function, args, kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> "CompiledFunction":
        """As a decorator on a method, bind `self` as a function would."""
        bind = getattr(self._function, "__get__", None)
        return self if instance is None or bind is None else CompiledFunction(bind(instance, owner))

    def prepare(
        self,
        *args: Any,
        on_ready: Callback | None = None,
        on_error: Callback | None = None,
        **replication: Any,
    ) -> PreparedStep:
        return PreparedStep(self._function, args, on_ready, on_error, **replication)


class OptimizedModule(nn.Module):
    """As PyTorch's, it holds the module as `_orig_mod` and passes attributes through."""

    def __init__(self, module: Any) -> None:
        vars(self).update(vars(nn.Module()))  # `super().__init__()` would put the module in training mode
        del vars(self)["training"]
        self._orig_mod = module

    @property
    def training(self) -> Any:
        return self._orig_mod.training

    @training.setter
    def training(self, value: bool) -> None:
        self._orig_mod.training = value

    def __len__(self) -> int:
        if not isinstance(self._orig_mod, Sized):
            raise TypeError(f"{type(self._orig_mod).__name__} does not support len()")
        return len(self._orig_mod)

    def __bool__(self) -> bool:
        return bool(self._orig_mod)

    def __dir__(self) -> list[str]:
        return sorted({*dir(self._orig_mod), *object.__dir__(self)})

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return _call(self._orig_mod, args, kwargs)

    def prepare(self, *args: Any, **options: Any) -> PreparedStep:
        return PreparedStep(self._orig_mod, args, **options)

    def __getattr__(self, name: str) -> Any:
        module = super().__getattr__("_orig_mod")
        return module if name == "_orig_mod" else getattr(module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_orig_mod" or name in vars(self) or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)

    def __delattr__(self, name: str) -> None:
        if name == "_orig_mod" or name in vars(self):
            super().__delattr__(name)
        else:
            delattr(self._orig_mod, name)


def compile(model: Any = None, training: bool = False, **keywords: Any) -> Any:
    """Wrap a function or a module, so that its results can be submitted and its step prepared.

    `training` and PyTorch's own keywords are accepted, and change no result.
    """
    if unknown := keywords.keys() - _PYTORCH_KEYWORDS:
        raise TypeError(f"compile() got an unexpected keyword argument {min(unknown)!r}")
    if callable(keywords.get("backend")):
        raise NotImplementedError(
            "A backend of your own is not available in Torchyard: there is no FX graph to give it"
        )
    if model is None:
        return functools.partial(compile, **keywords)
    if not callable(model):
        raise TypeError(f"compile() takes a function or a module, not {type(model).__name__}")
    if not isinstance(model, nn.Module):
        return CompiledFunction(model)
    return model if keywords.get("disable") else OptimizedModule(model)  # whose weights have other names
