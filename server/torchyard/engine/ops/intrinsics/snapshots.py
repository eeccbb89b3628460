"""The engine's half of `ui.history`: copies of tensors, gradients and generators, and putting them back.

The client decides what is copied and when it is freed. It names tensors by their ids, so that a snapshot of any
model is one signature. Neither call moves a version counter, so a graph that has saved a weight stays usable.
"""

import os
import resource
from typing import NamedTuple

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.intrinsics.machine import default_generator
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.system import host
from torchyard.engine.system.heartbeat import heartbeat
from torchyard.engine.tensors.describe import is_dense
from torchyard.engine.tensors.devices import is_gpu


class _Snapshot(NamedTuple):
    gradients: list[tuple[torch.Tensor, torch.Tensor | None]]
    generators: list[tuple[torch.Generator, torch.Tensor]]
    step_counts: dict[str, int]


@intrinsic
def snapshot_room(context: Context) -> int:
    """The bytes that this run could still take on its device."""
    if is_gpu(context.device):
        total = torch.cuda.get_device_properties(context.device).total_memory
        return int(min(heartbeat.orders.device_bytes, total) - torch.cuda.memory_allocated())
    limit, memory = resource.getrlimit(resource.RLIMIT_DATA)[0], host.memory_of(os.getpid())
    if limit == resource.RLIM_INFINITY or memory is None:
        return host.memory_bytes()
    return min(limit - memory.mapped, host.memory_bytes())


@intrinsic
def keep_snapshot(
    context: Context, handle: int, copies: list[list[int]], leaves: list[int], generators: list[int]
) -> None:
    """`copies` pairs a tensor's id with its copy's. Without the memory nothing is kept, and training goes on."""
    find = context.find
    drawing = [torch.default_generator, *map(find, generators)]
    if context.device.type != "cpu":
        drawing.append(default_generator(context.device))
    try:
        with torch.inference_mode(False):
            made = [(copy, find(source).detach().clone()) for source, copy in copies]
            gradients = [
                (leaf, None if leaf.grad is None else leaf.grad.detach().clone())
                for leaf in map(find, leaves)
            ]
    except (RuntimeError, MemoryError) as error:
        if not isinstance(error, MemoryError) and "memory" not in str(error):
            raise
        return
    for copy, tensor in made:
        context.keep(copy, tensor)
    states = [(generator, generator.get_state()) for generator in drawing]
    context.keep(handle, _Snapshot(gradients, states, dict(context.step_counts)))


@intrinsic
def restore_snapshot(context: Context, snapshot: _Snapshot, copies: list[list[int]]) -> None:
    for target, copy in copies:
        _write(context.find(target), context.find(copy))
    with torch.inference_mode(False):
        for leaf, gradient in snapshot.gradients:
            if gradient is None or leaf.grad is None or not (is_dense(gradient) and is_dense(leaf.grad)):
                leaf.grad = None if gradient is None else gradient.clone()
            else:  # a CUDA graph may hold its address
                _write(leaf.grad, gradient)
    restore_generators(snapshot)
    context.step_counts.clear()
    context.step_counts.update(snapshot.step_counts)
    torch.clear_autocast_cache()


@intrinsic
def restore_generators(snapshot: _Snapshot) -> None:
    for generator, state in snapshot.generators:
        generator.set_state(state)


def _write(tensor: torch.Tensor, values: torch.Tensor) -> None:
    with torch.inference_mode(tensor.is_inference()), torch.no_grad():
        if tensor.layout is torch.strided:
            # An expanded dimension has one element in memory.
            once = tuple(slice(None) if stride else slice(1) for stride in tensor.stride())
            tensor.data[once] = values[once]
        else:
            tensor.copy_(values)
