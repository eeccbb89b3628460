"""Activation checkpointing: a region's operations save nothing, and the script runs them again when needed.

While a region is open, each tensor that autograd would save is replaced by its number. The first time a
backward pass wants one, the script is called back to repeat the region, which collects them in order.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch.autograd.graph import saved_tensors_hooks

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.intrinsics.machine import default_generator
from torchyard.engine.ops.registry import intrinsic

Placeholder = tuple[int, torch.Size, torch.dtype]


class Region:
    def __init__(self, repeat: Callable[[], Any], generators: list[torch.Generator]) -> None:
        self._repeat = repeat
        self._states = [(generator, generator.get_state()) for generator in generators]
        self._count = 0
        self._saved: dict[int, torch.Tensor] = {}
        self.open = ExitStack()
        self.open.enter_context(saved_tensors_hooks(self._forget, self._recall))

    def _forget(self, tensor: torch.Tensor) -> Placeholder:
        self._count += 1
        return self._count - 1, tensor.shape, tensor.dtype

    def _recall(self, placeholder: Placeholder) -> torch.Tensor:
        number, shape, dtype = placeholder
        if number not in self._saved:
            self._repeat()
        tensor = self._saved.pop(number, None)
        if tensor is None or (tensor.shape, tensor.dtype) != (shape, dtype):
            raise RuntimeError(
                "torch.utils.checkpoint: the function did something different when it was run again for the "
                "backward pass. It must repeat the same operations on tensors of the same shapes."
            )
        return tensor

    def _collect(self, tensor: torch.Tensor) -> torch.Tensor:
        detached = self._saved[len(self._saved)] = tensor.detach()
        return detached

    def reopen(self) -> None:
        self._saved.clear()
        for generator, state in self._states:
            self.open.callback(generator.set_state, generator.get_state())
            generator.set_state(state)
        self.open.enter_context(saved_tensors_hooks(self._collect, lambda tensor: tensor))


@intrinsic
def open_region(context: Context, handle: int, callback: int, preserve_rng_state: bool) -> None:
    devices = {torch.device("cpu"), context.device} if preserve_rng_state else set()
    generators = [default_generator(device) for device in devices]
    context.keep(handle, Region(lambda: context.call_back(callback, []), generators))


@intrinsic
def reopen_region(region: Region) -> None:
    region.reopen()


@intrinsic
def close_region(region: Region) -> None:
    region.open.close()
