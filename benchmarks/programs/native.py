"""Native PyTorch's ways to take a step, from the plainest to the fastest. For native PyTorch only."""

import functools
import gc
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from benchmarks.programs.meter import Figures
from benchmarks.programs.timing import Trainer
from benchmarks.programs.workloads import Workload, build

WARM_UP_STEPS = 3

_compile: Any = functools.partial(torch.compile, dynamic=False, options={"fallback_random": True})
"""With eager's random numbers, so that it is the same step."""


def _fused(workload: str, device: str, **options: Any) -> Workload:
    """RMSprop has no fused form, and `foreach` is the nearest."""
    has_fused = "fused" in build(workload).optimizer.defaults
    return build(workload, device, **{"fused" if has_fused else "foreach": True}, **options)


def _compiled_model(workload: str, device: str) -> Workload:
    work = _fused(workload, device)
    work.loss = _compile(work.loss)  # type: ignore[method-assign]
    return work


def _compiled_step(workload: str, device: str) -> Workload:
    work = build(workload, device, tensor_lr=True)
    work.step = _compile(work.step)  # type: ignore[method-assign]
    return work


def _captured(workload: str, device: str) -> Workload:
    """The step as a CUDA graph, captured by hand, with a fused optimizer."""
    cuda: Any = torch.cuda
    options = {"capturable": True} if "capturable" in build(workload).optimizer.defaults else {}
    work = _fused(workload, device, tensor_lr=True, **options)
    start = Trainer(work, work.run)

    side = cuda.Stream()
    side.wait_stream(cuda.current_stream())
    with cuda.stream(side):
        work.run(WARM_UP_STEPS)
    cuda.current_stream().wait_stream(side)

    graph = cuda.CUDAGraph()
    work.optimizer.zero_grad()
    with cuda.graph(graph):  # which records the step, and does not take it
        loss = work.step(work.x, work.y)

    def replay(x: Tensor, y: Tensor) -> Tensor:
        graph.replay()
        return loss

    work.step = replay  # type: ignore[method-assign]
    start.restart()
    return work


_WAYS: dict[str, Callable[[str, str], Workload]] = {
    "eager": build,
    "fused": _fused,
    "compiled model": _compiled_model,
    "compiled step": _compiled_step,
    "captured": _captured,
}


@functools.cache
def _warm(workload: str, way: str, device: str) -> Trainer:
    work = _WAYS[way](workload, device)
    trainer = Trainer(work, work.run)
    work.run(WARM_UP_STEPS)
    gc.freeze()  # as an engine does, so that no collection walks through all of PyTorch
    return trainer


def timed(workload: str, way: str, steps: int, device: str = "cpu") -> Figures:
    return _warm(workload, way, device).timed(steps)
