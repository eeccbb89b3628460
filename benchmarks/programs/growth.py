"""Work whose cost should grow with `size`, and no faster. Each gives its results as `values`."""

from typing import Any

import torch

from benchmarks.programs.meter import Figures, Meter, catch_up
from benchmarks.programs.workloads import build


def transfer(size: int) -> Figures:
    """`size` bytes go up, are changed there, and come down."""
    import numpy

    array = numpy.arange(size // 4, dtype=numpy.int32)
    meter = Meter()
    tensor = torch.tensor(array)
    last = tensor[-1].item()
    up = meter.seconds
    result = tensor.add_(1).numpy()
    figures = meter.stop(up=up)
    return figures | {"values": [last, int(result.sum(dtype=numpy.int64))]}


def steps(size: int) -> Figures:
    """No read until the end, so only the client's own limit keeps the queue short."""
    work = build("tiny")
    catch_up()
    meter = Meter()
    for _ in range(size):
        loss = work.step(work.x, work.y)
    return meter.stop(values=[loss.item()])


def tensors(size: int) -> Figures:
    """All alive at once."""
    kept = [torch.zeros(16)]
    meter = Meter()
    for _ in range(size):
        kept.append(kept[-1] + 1)
    figures = meter.stop(values=[kept[size // 2][0].item(), kept[-1][0].item()])
    kept.clear()
    catch_up()
    return figures


def program(size: int) -> Figures:
    """Prepares a step of about `size` operations, and runs it five times."""
    weight, x = torch.ones(8, requires_grad=True), torch.linspace(0, 1, 8)
    optimizer = torch.optim.SGD([weight], lr=0.01)

    def step(x: torch.Tensor) -> torch.Tensor:
        optimizer.zero_grad()
        for _ in range(size // 2):
            x = torch.sin(x + weight)
        loss = x.mean()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        return loss

    meter = Meter()
    if not hasattr(torch, "yard"):
        return meter.stop(values=[step(x).item() for _ in range(5)][-1:])
    compiled: Any = torch.compile(step)
    return meter.stop(values=[compiled.prepare(x).run(5).item()])
