"""A training step captured as a CUDA graph by hand, with a fused optimizer. For native PyTorch only."""

from typing import Any

import torch

from benchmarks.programs.meter import Figures, Meter
from benchmarks.programs.training import CHECKED_STEPS
from benchmarks.programs.workloads import build

WARM_UP_STEPS = 3


def captured(workload: str, steps: int) -> Figures:
    cuda: Any = torch.cuda
    work = build(workload, "cuda")
    kind: Any = type(work.optimizer)
    capturable = {} if kind is torch.optim.SGD else {"capturable": True}
    work.optimizer = kind(work.model.parameters(), lr=work.optimizer.defaults["lr"], fused=True, **capturable)

    side = cuda.Stream()
    side.wait_stream(cuda.current_stream())
    with cuda.stream(side):
        losses = [work.step(work.x, work.y).item() for _ in range(WARM_UP_STEPS)]
    cuda.current_stream().wait_stream(side)

    graph = cuda.CUDAGraph()
    work.optimizer.zero_grad()
    with cuda.graph(graph):  # which records the step, and does not take it
        loss = work.step(work.x, work.y)
    for _ in range(CHECKED_STEPS - WARM_UP_STEPS):
        graph.replay()
        losses.append(loss.item())

    meter = Meter()
    for _ in range(steps):
        graph.replay()
    loss.item()
    return meter.stop(steps=steps, losses=losses)
