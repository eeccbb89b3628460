"""On a GPU, notes the first backward pass that was not finite without waiting to hear of it.

By the time the latch is read, later updates have spoiled the weights. So the device also keeps a copy of them, which
stops following them at that pass. All of it is a few kernels on fixed memory, which a CUDA graph can capture.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from torchyard.engine.explaining.values import has_reals

MAX_COPIED_BYTES = 64 * 2**20


class Tripped(NamedTuple):
    count: int  # type: ignore[assignment]  # of the sound passes before it
    loss: float
    last_loss: float
    weights: list[torch.Tensor]  # as they were, unless they are too large


def can_copy(weights: Sequence[torch.Tensor]) -> bool:
    return all(map(has_reals, weights)) and 0 < sum(each.nbytes for each in weights) <= MAX_COPIED_BYTES


class Latch:
    def __init__(self, weights: Sequence[torch.Tensor], device: torch.device) -> None:
        """Every pass must have weights of these forms."""
        with torch.inference_mode(False):
            self._sound = torch.ones((), dtype=torch.bool, device=device)
            self._numbers = torch.zeros(3, dtype=torch.float64, device=device)
            self._copy = _joined(weights) if can_copy(weights) else None
        self._count, self._loss, self._last_loss = self._numbers.unbind()
        self._forms = [(each.shape, each.dtype) for each in weights]

    def note(
        self, loss: torch.Tensor, weights: Sequence[torch.Tensor], gradients: Sequence[torch.Tensor | None]
    ) -> None:
        sound, total = self._sound, self._last_loss.copy_(loss.detach().reshape(()))
        if self._copy is not None:
            torch.where(sound, _joined(weights), self._copy, out=self._copy)
        torch.where(sound, total, self._loss, out=self._loss)
        if dense := [
            each.detach() for each in gradients if each is not None and has_reals(each) and each.numel()
        ]:
            total = total + torch.stack(torch._foreach_norm(dense, math.inf)).max()
        self._count.add_(sound.logical_and_(total.abs() < math.inf))

    def read(self, passes: int) -> Tripped | None:
        """Waits for the device, and starts afresh. `passes` have been noted since the last read."""
        count, loss, last_loss = self._numbers.tolist()
        self._count.zero_()
        self._sound.fill_(True)
        if count >= passes:
            return None
        sizes = [shape.numel() for shape, _ in self._forms]
        parts = () if self._copy is None else self._copy.split_with_sizes(sizes)
        weights = [
            part.view(shape).to(dtype, copy=True).requires_grad_()
            for part, (shape, dtype) in zip(parts, self._forms, strict=False)
        ]
        return Tripped(int(count), loss, last_loss, weights)


def _joined(weights: Sequence[torch.Tensor]) -> torch.Tensor:
    return torch.cat([each.detach().reshape(-1) for each in weights])
