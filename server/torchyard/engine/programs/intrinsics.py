"""Prepared steps: a program kept on the engine, and run on the script's own tensors."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.intrinsics.autograd import with_strides_of
from torchyard.engine.ops.intrinsics.machine import default_generator
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.tensors.describe import is_dense
from torchyard.engine.tensors.values import storage_view

if TYPE_CHECKING:
    from torchyard.engine.programs.program import Program


@intrinsic
def keep_program(context: Context, program: dict[str, Any], handle: int) -> None:
    from torchyard.engine.programs.program import (
        Program,  # which looks operations up, and so imports this module
    )

    context.keep(handle, Program(program, context))


@intrinsic
def keep_replicated_program(
    context: Context, plan: dict[str, Any], handle: int, earlier: Any = None
) -> list[str] | None:
    """Gives what the step does and where, if that cannot be split. It takes over the `earlier` one's replicas."""
    from torchyard.engine.replicas.coordinator import Hub
    from torchyard.engine.replicas.splitting import Unsplittable

    try:
        context.keep(handle, Hub(plan, context, earlier))
    except Unsplittable as refusal:
        return list(refusal.args)
    return None


@intrinsic
def run_program(
    program: "Program",
    arguments: Sequence[Any],
    optimizer_state: Sequence[Sequence[Any]],
    schedule: Sequence[Any],
    count: int,
    report: bool,
) -> list[Any]:
    """Run `count` steps, and give the last outputs, a report if wanted, and the missing optimizer state.

    `optimizer_state` lists [optimizer, parameter, key, tensor or None]. `schedule` has the optimizers'
    settings for each step, or None where they stay; steps past its end keep the last. The
    report holds the seconds taken and then every loss.
    """
    program.bind(arguments, optimizer_state)
    started = time.perf_counter()
    outputs, losses = program.run(count, schedule, report)
    if report:
        values = losses.tolist()  # which waits for the device, so it comes before the clock is read
        outputs.append(losses.new_tensor([time.perf_counter() - started, *values]))
    nodes = program.optimizers
    if sum(len(state) for node in nodes.values() for state in node.optimizer.state.values()) != len(
        optimizer_state
    ):
        raise RuntimeError(
            "The optimizer keeps other state than when this step was prepared; prepare it again"
        )
    made = [
        with_strides_of(nodes[name].params[index], nodes[name].state_of(index)[key])
        for name, index, key, tensor in optimizer_state
        if tensor is None
    ]
    return [*outputs, *made]


@intrinsic
def program_stats(program: "Program") -> dict[str, Any]:
    return program.stats()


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
