"""Accuracy and bytes for each exchange on two replicas: `torchyard run benchmarks/programs/exchanges.py`."""

import statistics
from typing import Any

import torch
from torch import nn

SEEDS = range(20)
Mode = tuple[str, float | None]
MODES: list[Mode] = [
    ("plain", None),
    ("half", None),
    ("partial", 0.25),
    ("top_k", 0.05),
    ("top_k", 0.2),
    ("threshold", 0.01),
]


def points(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Scattered about the line b = 5 a + 1, and labelled by their side of it."""
    a = 2 * torch.rand(count) - 1
    b = 5 * a + 1 + 2 * torch.randn(count)
    return torch.stack([a, b], 1), (5 * a + 1 > b).long()


def train(sizes: tuple[int, int, int], x: torch.Tensor, y: torch.Tensor, mode: Mode, steps: int) -> Any:
    """Gives the model, and the bytes sent in a step."""
    model = nn.Sequential(nn.Linear(*sizes[:2]), nn.ReLU(), nn.Linear(*sizes[1:]))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=1e-5)

    def step(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        return loss

    compiled: Any = torch.compile(step)
    prepared = compiled.prepare(x, y, replicas=2, exchange=mode[0], sparsity=mode[1])
    prepared.run(steps)
    sent = prepared.stats["bytes_sent"] / steps
    prepared.dispose()
    return model, sent


def main() -> None:
    plain: list[float] = []
    for mode in MODES:
        accuracies = []
        for seed in SEEDS:
            torch.manual_seed(seed)
            batch, (unseen, labels) = points(400), points(10_000)
            model, _ = train((2, 3, 2), *batch, mode, 1000)
            accuracies.append(100 * (model(unseen).argmax(1) == labels).float().mean().item())
        torch.manual_seed(0)
        _, sent = train((784, 256, 10), torch.rand(128, 784), torch.randint(10, (128,)), mode, 20)
        plain = plain or accuracies
        near = sum(abs(own - other) <= 2 for own, other in zip(accuracies, plain, strict=True))
        print(
            f"{mode!s:20}  mean {statistics.mean(accuracies):.1f}%  median {statistics.median(accuracies):.1f}%  "
            f"worst {min(accuracies):.1f}%  within two points {near} of {len(SEEDS)}  {sent:,.0f} bytes a step"
        )
        print("   ", *(f"{accuracy:.1f}" for accuracy in accuracies), flush=True)


if __name__ == "__main__":
    main()
