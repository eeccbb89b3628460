"""The four models, each with a fixed batch, written as a user would write them."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

VOCABULARY, CONTEXT, WIDTH, HEADS = 65, 32, 64, 4


@dataclass
class Workload:
    model: nn.Module
    optimizer: torch.optim.Optimizer
    criterion: Callable[[Tensor, Tensor], Tensor]
    x: Tensor
    y: Tensor

    def step(self, x: Tensor, y: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.criterion(self.model(x), y)
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimizer.step()
        return loss


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before_attention, self.before_mlp = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, _ = x.shape
        q, k, v = (
            part.view(batch, length, HEADS, WIDTH // HEADS).transpose(1, 2)
            for part in self.qkv(self.before_attention(x)).split(WIDTH, dim=2)
        )
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).contiguous().view(batch, length, WIDTH))
        result: Tensor = x + self.mlp(self.before_mlp(x))
        return result


class LanguageModel(nn.Module):
    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.body, self.norm, self.head = body, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.tokens(tokens) + self.positions(torch.arange(tokens.size(1), device=tokens.device))
        logits: Tensor = self.head(self.norm(self.body(x)))
        return logits.view(-1, VOCABULARY)


def _tiny() -> tuple[nn.Module, Tensor, Tensor]:
    x = torch.linspace(-2, 2, 25).unsqueeze(1)
    return nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1)), x, torch.sin(2 * x)


def _mlp() -> tuple[nn.Module, Tensor, Tensor]:
    model = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
    return model, torch.randn(64, 784), torch.randint(10, (64,))


def _cnn() -> tuple[nn.Module, Tensor, Tensor]:
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 10)),
    )
    return model, torch.randn(64, 1, 28, 28), torch.randint(10, (64,))


def _language(body: nn.Module) -> tuple[nn.Module, Tensor, Tensor]:
    return (
        LanguageModel(body),
        torch.randint(VOCABULARY, (32, CONTEXT)),
        torch.randint(VOCABULARY, (32 * CONTEXT,)),
    )


def _encoder() -> nn.Module:
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, batch_first=True), 2)


_MODELS: dict[str, Callable[[], tuple[nn.Module, Tensor, Tensor]]] = {
    "tiny": _tiny,
    "mlp": _mlp,
    "cnn": _cnn,
    "gpt": lambda: _language(nn.Sequential(Block(), Block())),
    "nn.TransformerEncoder": lambda: _language(_encoder()),
}


def build(name: str, device: str = "cpu") -> Workload:
    """The same weights and batch every time."""
    torch.manual_seed(0)
    model, x, y = _MODELS[name]()
    model, x, y = model.to(device), x.to(device), y.to(device)
    if name == "tiny":
        return Workload(model, torch.optim.SGD(model.parameters(), lr=0.05), F.mse_loss, x, y)
    kind = torch.optim.Adam if name in ("mlp", "cnn") else torch.optim.AdamW
    return Workload(model, kind(model.parameters(), lr=1e-3), F.cross_entropy, x, y)
