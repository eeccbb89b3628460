"""`torch.autograd.Function`: forward and backward run in the script, and the engine links them in."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from torchyard_client.core import views
from torchyard_client.core.dispatch import run
from torchyard_client.core.handle import Handle
from torchyard_client.core.hooks import Callback
from torchyard_client.core.keys import Loose
from torchyard_client.core.modes import modes
from torchyard_client.transport.session import session


class FunctionCtx:
    needs_input_grad: tuple[bool, ...] = ()
    to_save: tuple[Any, ...] = ()
    dirty_tensors: tuple[Any, ...] = ()
    non_differentiable: tuple[Any, ...] = ()
    materialize_grads = True

    def save_for_backward(self, *tensors: Any) -> None:
        for index, tensor in enumerate(tensors):
            if tensor is not None and not isinstance(tensor, Handle):
                raise TypeError(
                    f"save_for_backward can only save variables, but argument {index} is of type {type(tensor).__name__}"
                )
        self.to_save = tensors

    def save_for_forward(self, *tensors: Any) -> None:
        self.saved_for_forward = tensors

    def mark_dirty(self, *tensors: Any) -> None:
        self.dirty_tensors = tensors

    def mark_non_differentiable(self, *tensors: Any) -> None:
        self.non_differentiable = tensors

    def set_materialize_grads(self, value: bool) -> None:
        self.materialize_grads = value

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return self.to_save

    saved_variables = saved_tensors


class _Backward(Callback):
    def __init__(
        self, function: Any, ctx: FunctionCtx, args: tuple[Any, ...], outputs: tuple[Any, ...]
    ) -> None:
        self._function, self._ctx = function, ctx
        self._takes = [isinstance(arg, Handle) for arg in args]
        self._gives = [isinstance(output, Handle) for output in outputs]
        super().__init__(next(output._meta.device for output in outputs if isinstance(output, Handle)))

    def __call__(self, *gradients: Any) -> Any:
        given = iter(gradients)
        backward = self._function.backward if self._function.vjp is Function.vjp else self._function.vjp
        result = backward(self._ctx, *(next(given) if is_tensor else None for is_tensor in self._gives))
        results = result if isinstance(result, tuple) else (result,)
        name, expected = f"{self._function.__name__}Backward", len(self._takes)
        if len(results) < expected or any(extra is not None for extra in results[expected:]):
            raise RuntimeError(
                f"function {name} returned an incorrect number of gradients (expected {expected}, got {len(results)})"
            )
        for position, (gradient, is_tensor) in enumerate(zip(results, self._takes, strict=False), 1):
            if gradient is not None and not is_tensor:
                raise RuntimeError(
                    f"function {name} returned a gradient different than None at position {position}, "
                    "but the corresponding forward input was not a Variable"
                )
        return [gradient for gradient, is_tensor in zip(results, self._takes, strict=False) if is_tensor]


class Function(FunctionCtx):
    __module__ = "torch.autograd.function"
    generate_vmap_rule = False

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("You must implement the forward function for custom autograd.Function.")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        raise NotImplementedError("setup_context is not implemented.")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("You must implement the backward method for your custom autograd.Function.")

    vjp = backward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            "Legacy autograd function with non-static forward method is deprecated. "
            "Please use new-style autograd function with static forward method."
        )

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        separate = cls.setup_context is not Function.setup_context
        if separate or kwargs:
            bound = inspect.signature(cls.forward).bind(*(args if separate else (None, *args)), **kwargs)
            bound.apply_defaults()
            args = bound.args[not separate :]
        ctx, tracking = FunctionCtx(), modes.grad
        ctx.needs_input_grad = tuple(
            isinstance(a, Handle) and views.current_meta(a).requires_grad for a in args
        )
        modes.set_grad(False)
        try:
            result = cls.forward(*args) if separate else cls.forward(ctx, *args)
            if separate:
                cls.setup_context(ctx, args, result)
        finally:
            modes.set_grad(tracking)
        outputs = result if isinstance(result, tuple) else (result,)
        if tracking and any(ctx.needs_input_grad) and any(isinstance(output, Handle) for output in outputs):
            outputs = _attach(cls, ctx, args, outputs)
        return outputs if isinstance(result, tuple) else outputs[0]


def _attach(
    function: type, ctx: FunctionCtx, args: tuple[Any, ...], outputs: tuple[Any, ...]
) -> tuple[Any, ...]:
    if session.recorder is not None:
        session.recorder.refuse_hooks()
    callback = _Backward(function, ctx, args, outputs)
    inputs = [arg for arg in args if isinstance(arg, Handle)]
    attached = run(
        "attach_function",
        function.__name__,
        Loose(callback.number),
        inputs,
        outputs=[output for output in outputs if isinstance(output, Handle)],
        saved=list(ctx.to_save),
        dirty=list(ctx.dirty_tensors),
        constant=list(ctx.non_differentiable),
        materialize=ctx.materialize_grads,
    )
    for tensor in attached:
        if not tensor._meta.form.is_leaf:
            # A pass through a view reaches its base, which is where a write into the view is recorded.
            node = tensor._node
            node.parents = [*node.parents, *(arg._node for arg in inputs if arg._node is not None)]
            node.extended().hooks["function"] = callback
    remaining = iter(attached)
    return tuple(next(remaining) if isinstance(output, Handle) else output for output in outputs)


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(backward)
    def without_graph(ctx: Any, *gradients: Any) -> Any:
        if modes.grad and any(isinstance(g, Handle) and g._meta.requires_grad for g in gradients):
            raise RuntimeError(
                "trying to differentiate twice a function that was marked with @once_differentiable"
            )
        tracking = modes.grad
        modes.set_grad(False)
        try:
            return backward(ctx, *gradients)
        finally:
            modes.set_grad(tracking)

    return without_graph
