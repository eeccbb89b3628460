"""What `torchyard check` runs, as a user's script: `script.py TRIAL [ARGUMENT...]` prints one line of JSON.

`reference` runs on PyTorch itself, on the CPU. The others run on Torchyard's `torch`, each with an engine of its own.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STEPS = 8
TIMED_SECONDS = 0.3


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
    def __init__(self, name: str, device: str = "cpu") -> None:
        torch.manual_seed(0)
        model, batch = build(name)
        self.model, self.x, self.y = model.to(device), batch.to(device), torch.randint(10, (32,)).to(device)
        self.optimizer: torch.optim.Optimizer
        if name in ("MLP", "CNN"):
            self.optimizer = torch.optim.SGD(model.parameters(), lr=0.03, momentum=0.9)
        else:
            self.optimizer = torch.optim.AdamW(model.parameters(), lr=0.003)

    def step(self, x: Tensor, y: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss: Any = F.cross_entropy(self.model(x), y)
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


def rate(take_ten: Callable[[], object]) -> float:
    steps, started = 0, time.perf_counter()
    while (seconds := time.perf_counter() - started) < TIMED_SECONDS:
        take_ten()
        steps += 10
    return steps / seconds


def reference(*names: str) -> dict[str, list[float]]:
    numbers = {"kernels": kernels("cpu")}
    for name in names:
        training = Training(name)
        numbers |= {name: training.plain(), f"{name} gradients": training.gradients()}
    return numbers


def train(name: str, *devices: str) -> dict[str, Any]:
    torch.backends.cudnn.allow_tf32 = False  # which would differ from the CPU in the third digit
    losses: dict[str, list[float]] = {}
    gradients: dict[str, list[float]] = {}
    for device in devices:
        plain, what = Training(name, device), f"plain steps on {device}"
        losses[what], gradients[what] = plain.plain(), plain.gradients()
        other, what = Training(name, device), f"prepared steps on {device}"
        prepared = other.prepare()
        prepared.run(STEPS, on_progress=losses.setdefault(what, []).extend)
        gradients[what] = other.gradients()
    return {
        "losses": losses,
        "gradients": gradients,
        "plain": rate(lambda: plain.plain(10)),
        "prepared": rate(lambda: prepared.run(10).item()),
        "graph": prepared.stats["replay"] == "graph",
        "reason": prepared.stats["reason"],
    }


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


def survive(device: str, mistake: Callable[[Training], object]) -> dict[str, Any]:
    """Makes a mistake halfway through a training, and goes on."""
    training, error = Training("MLP", device), ""
    losses = training.plain(STEPS // 2)
    try:
        mistake(training)
    except ConnectionError:
        raise
    except Exception as raised:
        error = f"{type(raised).__name__}: {raised}"
    return {"error": error, "losses": losses + training.plain(STEPS // 2)}


def bad_label(device: str) -> dict[str, Any]:
    def mistake(training: Training) -> float:
        return F.cross_entropy(training.model(training.x), torch.full_like(training.y, 17)).item()

    return survive(device, mistake)


def out_of_memory(device: str, mebibytes: str) -> dict[str, Any]:
    return survive(device, lambda _: torch.ones(int(mebibytes), 2**18, device=device).sum().item())


if __name__ == "__main__":
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", UserWarning)
        result = globals()[sys.argv[1]](*sys.argv[2:])
    print(json.dumps({"result": result, "warnings": [str(warning.message) for warning in heard]}))
