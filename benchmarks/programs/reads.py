"""Small reads and slices. Each gives its results as `values`."""

import torch

from benchmarks.programs.meter import Figures, Meter, catch_up


def fresh_item(count: int, warm_up: int = 100) -> Figures:
    """One operation and a read of its result: the smallest thing that must reach the engine."""
    value = torch.zeros(())
    for _ in range(warm_up):
        value.add_(1).item()
    meter = Meter()
    values = [value.add_(1).item() for _ in range(count)]
    return meter.stop(steps=count, values=values[-1:])


def elements(count: int) -> Figures:
    torch.manual_seed(count)
    tensor = torch.randn(count)
    catch_up()
    meter = Meter()
    values = [element.item() for element in tensor]
    return meter.stop(values=[sum(map(round, values)), values[-1]])


def slices(count: int) -> Figures:
    torch.manual_seed(count)
    data, total = torch.randn(count + 8), torch.zeros(8)
    catch_up()
    meter = Meter()
    for i in range(count):
        total += data[i : i + 8]
    return meter.stop(values=total.tolist())


def samples(count: int) -> Figures:
    torch.manual_seed(count)
    logits = torch.randn(count, 5)
    catch_up()
    meter = Meter()
    drawn = [torch.distributions.Categorical(logits=row).sample() for row in logits]  # type: ignore[no-untyped-call]
    return meter.stop(values=torch.stack(drawn).bincount().tolist())
