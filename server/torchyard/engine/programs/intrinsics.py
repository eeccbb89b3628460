"""Prepared steps: a program kept on the engine, and run on the script's own tensors."""

import time
from collections.abc import Sequence
from typing import Any

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.intrinsics.autograd import with_strides_of
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.programs.program import Program


@intrinsic
def keep_program(context: Context, program: dict[str, Any], handle: int) -> None:
    kept = Program(program, context)
    kept.watch_losses()
    context.keep(handle, kept)


@intrinsic
def run_program(
    context: Context,
    program: Program,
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
    context.tier = program.tier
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
def program_stats(program: Program) -> dict[str, Any]:
    return program.stats()


@intrinsic
def program_code(program: Program) -> str | None:
    return program.code()
