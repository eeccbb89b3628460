"""The operations that `splitting` adds to a step, for a replica that holds some of the batch's rows.

Each replica differentiates its own estimate of the loss, and the gradients are then averaged by the replicas'
shares. So the gradient of a tensor that several replicas have used is the average of theirs, and that of a
replica's own rows is scaled up by its share.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchyard.engine.replicas.group import Group

Map = Callable[[Tensor], Tensor]


class _Together(torch.autograd.Function):
    """A linear map that needs the other replicas. They all have one graph, so they get here in one order."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, there: Map, back: Map) -> Tensor:
        ctx.back = back
        return there(tensor)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.back(gradient), None, None


def _together(tensor: Tensor, there: Map, back: Map) -> Tensor:
    result: Tensor = _Together.apply(tensor, there, back)  # type: ignore[no-untyped-call]
    return result


def _copy(tensor: Tensor, order: Sequence[int]) -> Tensor:
    """With its dimensions in this order in memory, which decides what views and draws it gives."""
    copy = torch.empty_permuted(tensor.shape, list(order), dtype=tensor.dtype, device=tensor.device)
    return copy.copy_(tensor)


def _widened(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _by_row(tensor: Tensor, dim: int, lead: int, rows: int) -> Tensor:
    """With the rows alone in dimension `dim + 1`."""
    return torch.unflatten(tensor, dim, (lead, rows, tensor.shape[dim] // (lead * rows)))


def joined(parts: Sequence[Tensor], rows: Sequence[int], dim: int, lead: int) -> Tensor:
    """The whole of a tensor, from each replica's rows."""
    pieces = [_by_row(part, dim, lead, count) for part, count in zip(parts, rows, strict=True)]
    return torch.cat(pieces, dim + 1).flatten(dim, dim + 2)


class Shard:
    def __init__(self, group: Group, rows: Sequence[int]) -> None:
        self._group, self._all_rows = group, rows
        self._start, self._rows, self._total = sum(rows[: group.rank]), rows[group.rank], sum(rows)
        self._fraction: float = self._rows / self._total

    def take(self, whole: Tensor, dim: int, lead: int, order: Sequence[int]) -> Tensor:
        return _copy(self._own(whole, dim, lead), order)

    def gather(self, own: Tensor, dim: int, lead: int, order: Sequence[int]) -> Tensor:
        def back(gradient: Tensor) -> Tensor:
            return self._own(self._average(gradient), dim, lead) / self._fraction

        return _copy(_together(own, lambda tensor: self._gather(tensor, dim, lead), back), order)

    def fill_up(self, own: Tensor, dim: int, lead: int, order: Sequence[int]) -> Tensor:
        """Of the whole's size, with this replica's rows in their place and copies of them everywhere else."""
        places = (torch.arange(self._total, device=own.device) - self._start) % self._rows
        filled = _by_row(own, dim, lead, self._rows).index_select(dim + 1, places)
        return _copy(filled.flatten(dim, dim + 2), order)

    def average(self, estimate: Tensor, dtype: torch.dtype) -> Tensor:
        mean = _together(estimate, self._average, self._average)
        return (mean if dtype.is_floating_point or dtype.is_complex else mean.round()).to(dtype, copy=True)

    def scale_up(self, part: Tensor) -> Tensor:
        """A sum over these rows as an estimate of the sum over all. That of a count is a float64."""
        return (part if part.is_floating_point() or part.is_complex() else part.double()) / self._fraction

    def positions(self, whole: Tensor) -> Tensor:
        """What `arange(len(x))` is to the whole batch."""
        return torch.arange(len(whole) // self._total * self._rows, device=whole.device)

    def label_weight(self, labels: Tensor, weight: Tensor | None, ignored: int) -> Tensor:
        """What a mean cross-entropy divides by. The loss itself complains of a label that is out of range."""
        labels = labels.long()
        counted = labels != ignored
        return (counted if weight is None else _widened(weight)[labels % len(weight)] * counted).sum()

    def mean_loss(self, losses: Tensor, weight: Tensor) -> Tensor:
        return (_widened(losses).sum() / self._fraction / weight).to(losses.dtype)

    def batch_norm(
        self,
        input: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        training: bool,
        momentum: float,
        eps: float,
        cudnn_enabled: bool,
    ) -> Tensor:
        """In training mode, by the statistics of the whole batch."""
        dims, by_channel = [0, *range(2, input.ndim)], [-1, *[1] * (input.ndim - 2)]
        wide = _widened(input)
        mean = self.average(wide.mean(dims), wide.dtype)
        centred = wide - mean.view(by_channel)
        variance = self.average(centred.square().mean(dims), wide.dtype)
        count = input.numel() // len(mean) // self._rows * self._total
        for running, latest in ((running_mean, mean), (running_var, variance * (count / (count - 1)))):
            if running is not None:
                running.data.copy_(running * (1 - momentum) + latest.detach() * momentum)
        scale = (variance + eps).rsqrt()
        normal = centred * (scale if weight is None else scale * weight).view(by_channel)
        return (normal if bias is None else normal + bias.view(by_channel)).to(input.dtype)

    def _own(self, whole: Tensor, dim: int, lead: int) -> Tensor:
        rows = _by_row(whole, dim, lead, self._total).narrow(dim + 1, self._start, self._rows)
        return rows.flatten(dim, dim + 2)

    def _average(self, tensor: Tensor) -> Tensor:
        part = (_widened(tensor) * self._fraction).contiguous()
        if part.is_complex():
            return torch.view_as_complex(self._group.sum(torch.view_as_real(part))).to(tensor.dtype)
        return self._group.sum(part).to(tensor.dtype)

    def _gather(self, own: Tensor, dim: int, lead: int) -> Tensor:
        parts = []
        for rank, count in enumerate(self._all_rows):
            part = own.new_empty(
                [*own.shape[:dim], own.shape[dim] // self._rows * count, *own.shape[dim + 1 :]]
            )
            if rank == self._group.rank:
                part.copy_(own)
            heard = self._group.broadcast(part.view(-1).view(torch.uint8), rank)
            parts.append(heard.view(own.dtype).view(part.shape))
        return joined(parts, self._all_rows, dim, lead)


OPERATIONS = {f"shard.{name}": method for name, method in vars(Shard).items() if not name.startswith("_")}
