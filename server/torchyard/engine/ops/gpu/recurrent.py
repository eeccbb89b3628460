"""Recurrent layers that are as free as the CPU's, and as fast as cuDNN's.

cuDNN goes backward only from its training mode, and only once. So it is always run in that mode, with dropout
left to us; and a backward pass that must itself be differentiable runs the layer again without cuDNN.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchyard.engine.ops.traits import tensors_in

Function = Callable[..., Any]
_ARGUMENTS = 9


def _without_cudnn(function: Function, *args: Any, **kwargs: Any) -> Any:
    enabled, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        return function(*args, **kwargs)
    finally:
        torch.backends.cudnn.enabled = enabled


class Rnn(torch.autograd.Function):
    """Keeps cuDNN's graph to itself, so that a backward pass can go round it."""

    @staticmethod
    def forward(ctx: Any, layers: Function, *inputs: Tensor) -> tuple[Tensor, ...]:
        own = [tensor.detach().requires_grad_(tensor.requires_grad) for tensor in inputs]
        with torch.enable_grad():
            results = layers(own)
        ctx.layers, ctx.count = layers, len(inputs)
        ctx.save_for_backward(*inputs, *own, *results)
        return tuple(result.clone() for result in results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        saved, count, again = ctx.saved_tensors, ctx.count, torch.is_grad_enabled()
        own, results = saved[count : 2 * count], saved[2 * count :]
        if again:
            own = [tensor.view_as(tensor) for tensor in saved[:count]]  # one input may depend on another
            results = _without_cudnn(ctx.layers, own)
        wanted = [tensor for tensor in own if tensor.requires_grad]
        found = iter(torch.autograd.grad(results, wanted, gradients, retain_graph=True, create_graph=again))
        return None, *(next(found) if tensor.requires_grad else None for tensor in own)


def like_the_cpus(function: Function) -> Function:
    """For `torch.lstm`, `gru`, `rnn_tanh` or `rnn_relu`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if not (
            torch.is_grad_enabled() and any(t.requires_grad for t in tensors_in([args, *kwargs.values()]))
        ):
            return function(*args, **kwargs)
        if kwargs or len(args) != _ARGUMENTS:
            return _without_cudnn(function, *args, **kwargs)
        packed = isinstance(args[3], list | tuple)  # then the batch's sizes follow the data
        data, sizes = args[0], args[1 : 1 + packed]
        state, weights, biased, count, dropout, train, *layout = args[1 + packed :]
        states = list(tensors_in(state))
        end = 1 + len(states)

        def run(data: Tensor, states: Sequence[Tensor], weights: Sequence[Tensor], count: int) -> Any:
            def layers(inputs: list[Tensor]) -> Any:
                given = (inputs[0], *sizes, inputs[1:end] if end > 2 else inputs[1], inputs[end:])
                return function(*given, biased, count, 0.0, True, *layout)

            return Rnn.apply(layers, data, *states, *weights)  # type: ignore[no-untyped-call]

        if not (train and dropout and count > 1):
            return run(data, states, weights, count)
        each, last_states = len(weights) // count, []
        for index, own_states in enumerate(zip(*(part.chunk(count) for part in states), strict=True)):
            data = torch.dropout(data, dropout, True) if index else data
            data, *last = run(data, own_states, weights[index * each : (index + 1) * each], 1)
            last_states.append(last)
        return data, *map(torch.cat, zip(*last_states, strict=True))

    return call
