"""`torch.library.custom_op`, for operators written in Python. They run in the script, as a custom Function."""

import functools
from collections.abc import Callable
from typing import Any

from torch import _ops
from torch._refusals import missing_from

from torchyard_client.core.function import Function

__getattr__ = missing_from(__name__)
_defined: dict[str, "CustomOpDef"] = {}


class CustomOpDef:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._name, self._function = name, function
        self.register_autograd(self._no_formula)
        _defined[name] = self
        _ops.define(name, self)

    def _no_formula(self, ctx: Any, *gradients: Any) -> Any:
        raise RuntimeError(
            f"Trying to backward through {self._name} but no autograd formula was registered. "
            "Please use register_autograd to add one."
        )

    def register_autograd(self, backward: Callable[..., Any], /, *, setup_context: Any = None) -> None:
        def save(ctx: Any, inputs: Any, output: Any) -> None:
            if setup_context is not None and any(ctx.needs_input_grad):
                setup_context(ctx=ctx, inputs=inputs, output=output)

        parts = {"forward": self._function, "setup_context": save, "backward": backward}
        name = f"GeneratedBackwardFor_{self._name.replace('::', '_')}_default"
        self._linked: Any = type(name, (Function,), {key: staticmethod(part) for key, part in parts.items()})

    def register_fake(self, function: Any, /) -> Any:
        """Nothing is traced here, and `vmap` is a loop, so neither kind of rule is ever needed."""
        return function

    register_vmap = register_fake

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._linked.apply(*args, **kwargs)


def custom_op(name: str, fn: Any = None, /, *, mutates_args: Any, **options: Any) -> Any:
    return functools.partial(CustomOpDef, name) if fn is None else CustomOpDef(name, fn)


def _find(op: Any) -> CustomOpDef:
    if isinstance(op, CustomOpDef):
        return op
    name = op if isinstance(op, str) else f"{op.namespace}::{op.__name__.partition('.')[0]}"
    if name not in _defined:
        raise RuntimeError(f"operator {name} does not exist, or was not made by torch.library.custom_op")
    return _defined[name]


def register_autograd(
    op: Any, backward: Callable[..., Any], /, *, setup_context: Any = None, lib: Any = None
) -> None:
    _find(op).register_autograd(backward, setup_context=setup_context)


def register_fake(op: Any, func: Any = None, /, **options: Any) -> Any:
    register = _find(op).register_fake
    return register if func is None else register(func)


register_vmap = register_fake
