"""The models, each with a fixed batch, written as a user would write them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn, optim
from torch.optim.lr_scheduler import LambdaLR

VOCABULARY, HEADS = 65, 4

Task = tuple[nn.Module, Tensor, Tensor]


@dataclass
class Workload:
    model: nn.Module
    optimizer: optim.Optimizer
    scheduler: LambdaLR | None
    criterion: Callable[[Tensor, Tensor], Tensor]
    x: Tensor
    y: Tensor

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return self.criterion(self.model(x), y)

    def step(self, x: Tensor, y: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.loss(x, y)
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimizer.step()
        return loss

    def run(self, steps: int) -> Tensor:
        """A plain loop, which gives its last loss."""
        for _ in range(steps):
            loss = self.step(self.x, self.y)
            if self.scheduler:
                self.scheduler.step()
        return loss


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.before_attention, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        q, k, v = (
            part.view(batch, length, HEADS, width // HEADS).transpose(1, 2)
            for part in self.qkv(self.before_attention(x)).split(width, dim=2)
        )
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).contiguous().view(batch, length, width))
        result: Tensor = x + self.mlp(self.before_mlp(x))
        return result


class LanguageModel(nn.Module):
    def __init__(self, body: nn.Module, width: int, context: int) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, width), nn.Embedding(context, width)
        self.body, self.norm, self.head = body, nn.LayerNorm(width), nn.Linear(width, VOCABULARY)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.tokens(tokens) + self.positions(torch.arange(tokens.size(1), device=tokens.device))
        logits: Tensor = self.head(self.norm(self.body(x)))
        return logits.view(-1, VOCABULARY)


def _tiny() -> Task:
    x = torch.linspace(-2, 2, 25).unsqueeze(1)
    return nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1)), x, torch.sin(2 * x)


def _mlp() -> Task:
    model = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
    return model, torch.randn(64, 784), torch.randint(10, (64,))


def _cnn() -> Task:
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 10)),
    )
    return model, torch.randn(64, 1, 28, 28), torch.randint(10, (64,))


def _language(body: nn.Module, width: int = 64, context: int = 32, batch: int = 32) -> Task:
    return (
        LanguageModel(body, width, context),
        torch.randint(VOCABULARY, (batch, context)),
        torch.randint(VOCABULARY, (batch * context,)),
    )


def _gpt() -> Task:
    return _language(nn.Sequential(Block(64), Block(64)))


def _encoder() -> Task:
    return _language(nn.TransformerEncoder(nn.TransformerEncoderLayer(64, HEADS, 256, batch_first=True), 2))


def _narrow() -> Task:
    x = torch.randn(37, 3)
    model = nn.Sequential(nn.Linear(3, 24), nn.SiLU(), nn.Linear(24, 12), nn.Tanh(), nn.Linear(12, 2))
    return model, x, torch.sin(3 * x[:, :2]) + torch.randn(37, 2)


def _wide() -> Task:
    model = nn.Sequential(
        *(nn.Linear(300, 500, bias=False), nn.BatchNorm1d(500), nn.GELU(), nn.Dropout(0.2)),
        *(nn.Linear(500, 120), nn.Tanh(), nn.Linear(120, 7)),
    )
    return model, torch.randn(100, 300), torch.randint(7, (100,))


def _conv() -> Task:
    model = nn.Sequential(
        *(nn.Conv2d(3, 12, 5, padding=2, bias=False), nn.BatchNorm2d(12), nn.ReLU()),
        *(nn.Conv2d(12, 24, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(24), nn.ReLU()),
        *(nn.AvgPool2d(3), nn.Flatten(), nn.Linear(24 * 4 * 4, 5)),
    )
    return model, torch.randn(50, 3, 24, 24), torch.randint(5, (50,))


def _lm() -> Task:
    return _language(nn.Sequential(Block(96), Block(96), Block(96)), width=96, context=24, batch=12)


def _warm_up_and_decay(step: int) -> float:
    return float(min((step + 1) / 10, (10 / (step + 1)) ** 0.5))


class _Recipe(NamedTuple):
    task: Callable[[], Task]
    optimizer: Callable[..., optim.Optimizer]
    lr: float
    schedule: Callable[[int], float] | None = None


_RECIPES = {
    "tiny": _Recipe(_tiny, optim.SGD, 0.05),
    "mlp": _Recipe(_mlp, optim.Adam, 1e-3),
    "cnn": _Recipe(_cnn, optim.Adam, 1e-3),
    "gpt": _Recipe(_gpt, optim.AdamW, 1e-3),
    "nn.TransformerEncoder": _Recipe(_encoder, optim.AdamW, 1e-3),
    "narrow": _Recipe(_narrow, partial(optim.SGD, momentum=0.9, weight_decay=0.01), 0.01),
    "wide": _Recipe(_wide, optim.RMSprop, 1e-4),
    "conv": _Recipe(_conv, partial(optim.SGD, momentum=0.9, nesterov=True, weight_decay=5e-4), 0.01),
    "lm": _Recipe(_lm, optim.AdamW, 1e-3, _warm_up_and_decay),
}


def build(name: str, device: str = "cpu", tensor_lr: bool = False, **options: Any) -> Workload:
    """The same weights and batch every time. `options` go to the optimizer.

    With `tensor_lr`, a rate that follows a schedule is a tensor, as a compiled or captured optimizer needs.
    """
    recipe = _RECIPES[name]
    torch.manual_seed(0)
    model, x, y = recipe.task()
    model, x, y = model.to(device), x.to(device), y.to(device)
    lr = torch.tensor(recipe.lr, device=device) if tensor_lr and recipe.schedule else recipe.lr
    optimizer = recipe.optimizer(model.parameters(), lr=lr, **options)
    scheduler = LambdaLR(optimizer, recipe.schedule) if recipe.schedule else None
    return Workload(
        model, optimizer, scheduler, F.mse_loss if y.is_floating_point() else F.cross_entropy, x, y
    )
