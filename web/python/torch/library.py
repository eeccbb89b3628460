"""`torch.library.custom_op`, for operators written in Python. They run in the script, as a custom Function."""

import functools
from collections.abc import Callable
from typing import Any

from torchyard_client.core.function import Function


class CustomOpDef:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._name, self._function = name, function
        self.register_autograd(self._no_formula)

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


def __getattr__(name: str) -> Any:
    raise AttributeError(f"torch.library.{name} is not available in Torchyard")
