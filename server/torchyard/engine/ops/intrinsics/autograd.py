"""Backward passes, gradients, and the hooks that call back into the script."""

from collections.abc import Sequence
from typing import Any

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.registry import intrinsic
from torchyard.wire.messages import Misprediction

Tensors = Sequence[torch.Tensor]
Gradients = Sequence[torch.Tensor | None]

_run_backward: Any = torch.autograd.Variable._execution_engine.run_backward


@intrinsic
def backward(
    tensors: torch.Tensor | Tensors,
    gradients: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensors | None = None,
) -> None:
    unseeded = type(gradients) is tuple and len(gradients) == 1 and gradients[0] is None
    if unseeded and inputs is None and create_graph is False and _is_one_loss(tensors):
        # PyTorch's Python wrapper would find nothing to object to, and takes a tenth of a small model's step.
        seed = torch.ones_like(tensors[0])
        _run_backward(tensors, (seed,), bool(retain_graph), False, (), True, True)
    else:
        torch.autograd.backward(tensors, gradients, retain_graph, create_graph, inputs=inputs)


def _is_one_loss(tensors: Any) -> bool:
    loss = tensors[0] if type(tensors) is tuple and len(tensors) == 1 else None
    return type(loss) is torch.Tensor and loss.requires_grad and loss.ndim == 0 and loss.is_floating_point()


@intrinsic
def grads(tensors: Tensors, known: Gradients) -> list[torch.Tensor | None]:
    """Each tensor's `.grad`. `known` is passed so that the answer can say which ones the script holds."""
    return [with_strides_of(t, t.grad) if t.is_leaf or t.retains_grad else None for t in tensors]


def with_strides_of(tensor: torch.Tensor, other: torch.Tensor | None) -> torch.Tensor | None:
    """A gradient has its tensor's strides except in dimensions of size one; make those agree too."""
    if (
        other is None
        or other.layout is not torch.strided
        or other.requires_grad
        or other.shape != tensor.shape
    ):
        return other
    wanted, actual = tensor.stride(), other.stride()
    if wanted != actual and all(
        a == b or n == 1 for a, b, n in zip(wanted, actual, other.shape, strict=True)
    ):
        other.data = other.as_strided(other.shape, wanted)
    return other


def with_gradients(context: Context, ids: list[int]) -> list[int]:
    """Which of these tensors have a `.grad`. They come as ids, so that a poisoned one does no harm."""
    tensors = ((handle, context.find(handle)) for handle in ids)
    return [handle for handle, tensor in tensors if tensor is not None and tensor.grad is not None]


@intrinsic
def backward_and_grads(
    context: Context, arguments: Sequence[Any], tensors: Tensors, known: Gradients, rest: list[int]
) -> tuple[Gradients, list[int]]:
    """A backward pass, unless `arguments` is empty. Gives `.grad` of `tensors`, and which of `rest` have one."""
    if arguments:
        backward(*arguments)
    return grads(tensors, known), with_gradients(context, rest)


@intrinsic
def backward_as_predicted(
    context: Context, arguments: Sequence[Any], fresh: Tensors, held: Tensors, rest: list[int]
) -> Gradients:
    """A backward pass that gives `fresh` their first gradients, adds to `held`, and leaves `rest` alone."""
    backward(*arguments)
    if rest and with_gradients(context, rest):
        raise Misprediction("Torchyard mispredicted which tensors this backward pass gives a gradient")
    return [with_strides_of(tensor, tensor.grad) for tensor in fresh]


@intrinsic
def grad(tensor: torch.Tensor) -> torch.Tensor:
    """`.grad` inside a program, which cannot take another branch when it is None."""
    if tensor.grad is None:
        raise RuntimeError("The step uses a .grad that is None now, though it was set when it was recorded")
    return tensor.grad


@intrinsic
def set_grad(tensor: torch.Tensor, gradient: torch.Tensor) -> None:
    tensor.grad = gradient


@intrinsic
def clear_grads(tensors: Tensors) -> None:
    for tensor in tensors:
        tensor.grad = None


@intrinsic
def zero_grads(tensors: Tensors) -> None:
    for tensor in tensors:
        if tensor.grad is not None:
            tensor.grad.detach_().zero_() if tensor.grad.requires_grad else tensor.grad.zero_()


@intrinsic
def autograd_grad(outputs: Any, inputs: Any, gradients: Any, **options: Any) -> Any:
    return torch.autograd.grad(outputs, inputs, gradients, **options)


@intrinsic
def retain_grad(tensor: torch.Tensor) -> None:
    tensor.retain_grad()


@intrinsic
def hook_result(result: Any, failure: str | None) -> Any:
    if failure is not None:
        raise RuntimeError(failure)
    return result


@intrinsic
def hook_tensor(context: Context, tensor: torch.Tensor, callback: int) -> None:
    tensor.register_hook(lambda gradient: context.call_back(callback, [gradient]))  # type: ignore[no-untyped-call]


@intrinsic
def hook_accumulation(context: Context, tensor: torch.Tensor, callback: int) -> None:
    tensor.register_post_accumulate_grad_hook(lambda _: context.call_back(callback, []))  # type: ignore[no-untyped-call]


@intrinsic
def hook_node(context: Context, node: Any, callback: int, before: bool) -> None:
    register = node.register_prehook if before else node.register_hook
    register(lambda *gradients: context.call_back(callback, list(gradients)))


@intrinsic
def keep_grad_fn(context: Context, tensor: torch.Tensor, handle: int) -> None:
    context.keep(handle, tensor.grad_fn)


@intrinsic
def next_functions(context: Context, node: Any, handle: int) -> list[Any]:
    """The name, identity and output number of each.

    PyTorch may make a node's Python object anew, with a new id, unless one is held. So all are kept under
    `handle`, which the client frees once it has kept those that are new to it.
    """
    edges = node.next_functions
    context.keep(handle, edges)
    return [[child and type(child).__name__, id(child), index] for child, index in edges]


@intrinsic
def keep_next_function(context: Context, node: Any, index: int, handle: int) -> None:
    context.keep(handle, node.next_functions[index][0])


@intrinsic
def accumulates_into(node: Any, candidates: Tensors) -> torch.Tensor:
    """`AccumulateGrad.variable`. The candidates are passed so that the answer can name one."""
    variable: torch.Tensor = node.variable
    return variable


@intrinsic
def saved_value(node: Any, name: str, candidates: Tensors) -> Any:
    """What a node saved for its backward pass. A tensor is copied, unless it is one of the candidates."""
    if not name.startswith("_saved_") or not isinstance(node, torch.autograd.graph.Node):
        raise AttributeError(f"{name!r:.100} is not a value that a node of the graph saved")

    def sendable(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(sendable, value))
        unknown = isinstance(value, torch.Tensor) and not any(value is other for other in candidates)
        return value.detach().clone().requires_grad_(value.requires_grad) if unknown else value

    return sendable(getattr(node, name))


@intrinsic
def output_number(tensor: torch.Tensor) -> int:
    return tensor.output_nr


_FUNCTIONS: dict[str, Any] = {}
MAX_FUNCTION_NAMES = 1000


def _forward(ctx: Any, call: dict[str, Any], *inputs: torch.Tensor) -> Any:
    # Only the callback may stay on the node, or the node and its outputs would keep each other alive.
    ctx.call_back = call.pop("call_back")
    ctx.save_for_backward(*call["saved"])
    ctx.mark_dirty(*call["dirty"])
    ctx.mark_non_differentiable(*call["constant"])
    ctx.set_materialize_grads(call["materialize"])
    return tuple(call["outputs"])


def _backward(ctx: Any, *gradients: torch.Tensor) -> Any:
    ctx.saved_tensors  # noqa: B018  (raises if they were freed or changed in place)
    return (None, *ctx.call_back(list(gradients)))


@intrinsic
def attach_function(context: Context, name: str, callback: int, inputs: Tensors, **call: Any) -> Any:
    """Give the outputs of a script's own `Function`, computed already, a grad_fn that calls back."""
    if name not in _FUNCTIONS:
        if len(_FUNCTIONS) >= MAX_FUNCTION_NAMES:
            _FUNCTIONS.clear()
        methods = {"forward": staticmethod(_forward), "backward": staticmethod(_backward)}
        _FUNCTIONS[name] = type(name, (torch.autograd.Function,), methods)
    call["call_back"] = lambda gradients: context.call_back(callback, gradients)
    return _FUNCTIONS[name].apply(call, *inputs)
