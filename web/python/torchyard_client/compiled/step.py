"""`torch.compile`. Each call runs the Python again, so its results are those of the plain function."""

import functools
from collections.abc import Callable
from typing import Any

from torch import nn

from torchyard_client.compiled.prepared import PreparedStep
from torchyard_client.compiled.replay import Capture
from torchyard_client.compiled.results import Callback, map_tensors, mark
from torchyard_client.session import session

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


def _call(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    if session.recorder is not None:
        return function(*args, **kwargs)
    since = session.position
    with Capture() as capture:
        # A copy, so that the result does not change when a later step writes to what it was made from.
        result = map_tensors(function(*args, **kwargs), lambda tensor: tensor.clone())
    return mark(result, since, {"operations": session.position - since, "replayed": capture.replayed})


class CompiledFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function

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
        super().__init__()
        self._orig_mod = module
        self.training = module.training

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return _call(self._orig_mod, args, kwargs)

    def prepare(
        self,
        *args: Any,
        on_ready: Callback | None = None,
        on_error: Callback | None = None,
        **replication: Any,
    ) -> PreparedStep:
        return PreparedStep(self._orig_mod, args, on_ready, on_error, **replication)

    def __getattr__(self, name: str) -> Any:
        module = super().__getattr__("_orig_mod")
        return module if name == "_orig_mod" else getattr(module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_orig_mod" or name in vars(self) or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)


def compile(model: Any = None, training: bool = False, **keywords: Any) -> Any:
    """Wrap a function or a module, so that its results can be submitted and its step prepared.

    `training` and PyTorch's own keywords are accepted, and change no result.
    """
    if unknown := keywords.keys() - _PYTORCH_KEYWORDS:
        raise TypeError(f"compile() got an unexpected keyword argument {min(unknown)!r}")
    if model is None:
        return compile
    if not callable(model):
        raise TypeError(f"compile() takes a function or a module, not {type(model).__name__}")
    return OptimizedModule(model) if isinstance(model, nn.Module) else CompiledFunction(model)
