"""What `torchyard check` runs, as a user's script: `script.py TRIAL LABELS [ARGUMENT...]` prints a line of JSON.

`reference` runs on PyTorch itself, on the CPU. The others run on Torchyard's `torch`, each with an engine of its own.
The trial is made for each of the devices in LABELS, which has commas between them.
"""

import json
import re
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STEPS = 8
TIMED_SECONDS = 0.15


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(50, 16), nn.Linear(32, 10)
        self.lstm = nn.LSTM(16, 32, num_layers=2, batch_first=True)

    def forward(self, tokens: Tensor) -> Any:
        return self.head(self.lstm(self.embed(tokens))[0][:, -1])


def build(name: str) -> tuple[nn.Module, Tensor]:
    """A model with ten classes, and a batch of 32 for it."""
    if name == "MLP":
        return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10)), torch.randn(32, 64)
    if name == "CNN":
        features = [nn.Conv2d(1, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)]
        return nn.Sequential(*features, nn.Flatten(), nn.Linear(392, 10)), torch.randn(32, 1, 16, 16)
    tokens = torch.randint(50, (32, 8))
    if name == "LSTM":
        return Tagger(), tokens
    block = nn.TransformerEncoderLayer(32, 4, 64, dropout=0.0, batch_first=True)
    return nn.Sequential(nn.Embedding(50, 32), block, nn.Flatten(), nn.Linear(256, 10)), tokens


class Training:
    def __init__(self, name: str, device: str) -> None:
        torch.manual_seed(0)
        model, batch = build(name)
        self.model, self.x, self.y = model.to(device), batch.to(device), torch.randint(10, (32,)).to(device)
        self.optimizer: torch.optim.Optimizer
        if name in ("MLP", "CNN"):
            self.optimizer = torch.optim.SGD(model.parameters(), lr=0.03, momentum=0.9)
        else:
            self.optimizer = torch.optim.AdamW(model.parameters(), lr=0.003)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(self.model(x), y)

    def step(self, x: Tensor, y: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss: Any = self.loss(x, y)
        loss.backward()
        self.optimizer.step()
        return loss  # type: ignore[no-any-return]

    def plain(self, steps: int = STEPS) -> list[float]:
        return [self.step(self.x, self.y).item() for _ in range(steps)]

    def gradients(self) -> list[float]:
        """The size of each parameter's. A loss is slow to show a backward kernel that is a little wrong."""
        return [0.0 if it.grad is None else it.grad.norm().item() for it in self.model.parameters()]

    def prepare(self) -> Any:
        compiled: Any = torch.compile(self.step)
        return compiled.prepare(self.x, self.y)


def rate(take: Callable[[int], object]) -> float:
    """Steps a second, in the first burst that is long enough to time."""
    steps = 1
    while True:
        started = time.perf_counter()
        take(steps)
        if (seconds := time.perf_counter() - started) >= TIMED_SECONDS:
            return steps / seconds
        steps *= 2


def replayed(prepared: Any, steps: int) -> list[float]:
    losses: list[float] = []
    prepared.run(steps, on_progress=losses.extend)
    return losses


def reference(device: str, *names: str) -> dict[str, list[float]]:
    numbers = {"kernels": kernels(device)}
    for name in names:
        training = Training(name, device)
        numbers |= {name: training.plain(), f"{name} gradients": training.gradients()}
    return numbers


def train(device: str, name: str) -> dict[str, Any]:
    if device == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # which would differ from the CPU in the third digit
    plain, other = Training(name, device), Training(name, device)
    prepared = other.prepare()
    result: dict[str, Any] = {
        "losses": {"plain": plain.plain(), "prepared": replayed(prepared, STEPS)},
        "gradients": {"plain": plain.gradients(), "prepared": other.gradients()},
        "graph": prepared.stats["replay"] == "graph",
        "reason": prepared.stats["reason"],
    }
    if device == "cpu":  # the label that most scripts have
        result |= {"plain": rate(plain.plain), "prepared": rate(lambda steps: prepared.run(steps).item())}
    return result


def kernels(device: str) -> list[float]:
    """Calls for which PyTorch may compile a kernel on the spot. The first is attention's, for a first token."""
    values = torch.linspace(1, 2, 24).to(device)
    results = [values.view(4, 6, 1) @ values.view(4, 1, 6), values.lgamma(), values.view(4, 6).prod(1)]
    return [result.sum().item() for result in results]


def mixed_precision(device: str) -> dict[str, Any]:
    training, scaler = Training("MLP", device), torch.GradScaler(device, init_scale=256.0)
    losses = []
    for _ in range(STEPS):
        training.optimizer.zero_grad()
        with torch.autocast(device):
            logits = training.model(training.x)
            loss = F.cross_entropy(logits, training.y)
        scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        scaler.step(training.optimizer)
        scaler.update()
        losses.append(loss.item())
    return {"dtype": str(logits.dtype), "losses": losses}


def survive(take: Callable[[int], list[float]], mistake: Callable[[], object]) -> dict[str, Any]:
    """Makes a mistake halfway through a training, when a prepared step has become a graph, and goes on."""
    losses, error, report = take(STEPS // 2), "", ""
    try:
        mistake()
    except ConnectionError:
        raise
    except Exception as raised:
        error, report = f"{type(raised).__name__}: {raised}", traceback.format_exc()
    line = Training.loss.__code__.co_firstlineno + 1
    return {
        "error": error,
        "blames_the_loss": bool(re.search(rf"script\.py\W+(line )?{line}\b", report)),
        "losses": losses + take(STEPS // 2),
    }


def bad_label(device: str) -> dict[str, Any]:
    """In a whole step, whose update must not happen."""
    plain, other = Training("MLP", device), Training("MLP", device)
    prepared, labels = other.prepare(), plain.y.clone()
    labels[5] = 17
    return {
        "plain": survive(plain.plain, lambda: plain.step(plain.x, labels).item()),
        "prepared": survive(
            lambda steps: replayed(prepared, steps), lambda: prepared.step(None, other.x, labels).item()
        ),
    }


def out_of_memory(device: str, mebibytes: str) -> dict[str, Any]:
    take = Training("MLP", device).plain
    return survive(take, lambda: torch.ones(int(mebibytes), 2**18, device=device).sum().item())


if __name__ == "__main__":
    trial, devices, *arguments = sys.argv[1:]
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", UserWarning)
        results = {device: globals()[trial](device, *arguments) for device in devices.split(",")}
    print(json.dumps({"results": results, "warnings": [str(warning.message) for warning in heard]}))
