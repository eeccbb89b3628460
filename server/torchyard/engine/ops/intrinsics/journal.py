"""Undoes what recording a step has done to the script's tensors and generators."""

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.intrinsics.machine import default_generator
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.tensors.describe import is_dense
from torchyard.engine.tensors.values import storage_view


class _Journal:
    """What recording a step may change, saved so that it can be put back."""

    def __init__(self, device: torch.device) -> None:
        self.tensors: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor | None, bool, bool]] = []
        self.storages: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        defaults = (torch.default_generator, default_generator(device))
        self.generators = [(generator, generator.get_state()) for generator in defaults]

    def save_values(self, tensor: torch.Tensor | None) -> None:
        if tensor is not None and is_dense(tensor) and tensor.untyped_storage()._cdata not in self.storages:
            everything = storage_view(tensor)
            self.storages[tensor.untyped_storage()._cdata] = (everything, everything.clone())


@intrinsic
def keep_journal(context: Context, handle: int) -> None:
    context.keep(handle, _Journal(context.device))


@intrinsic
def journal_add(journal: _Journal, value: torch.Tensor | torch.Generator) -> None:
    if isinstance(value, torch.Generator):
        journal.generators.append((value, value.get_state()))
        return
    gradient = value.grad if value.is_leaf else None
    with torch.inference_mode(False):  # the step may be in that mode now, and the roll-back will not be
        journal.tensors.append((value, value.data, gradient, value.is_leaf, value.requires_grad))
        journal.save_values(value)
        journal.save_values(gradient)


@intrinsic
def journal_roll_back(journal: _Journal) -> None:
    for everything, saved in journal.storages.values():
        everything[: len(saved)] = saved
    for tensor, data, gradient, was_leaf, requires_grad in journal.tensors:
        if was_leaf:
            if not tensor.is_leaf and tensor._base is None:
                tensor.detach_()
            tensor.data = data
            tensor.grad = gradient
            if tensor.requires_grad != requires_grad and tensor.is_leaf:
                tensor.requires_grad = requires_grad
    for generator, state in reversed(journal.generators):
        generator.set_state(state)
