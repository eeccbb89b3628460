"""What the replicas tell each other in a step. Each counts in an average by its share of the batch's rows."""

import functools
import math
from collections.abc import Sequence

import torch

from torchyard.engine.replicas.group import Group


def _flat(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    dtype = functools.reduce(torch.promote_types, (tensor.dtype for tensor in tensors), torch.float32)
    if dtype.is_complex or any(tensor.layout is not torch.strided for tensor in tensors):
        raise NotImplementedError("Replicas cannot exchange sparse or complex gradients")
    return torch.cat([tensor.detach().reshape(-1).to(dtype) for tensor in tensors])


def _write(flat: torch.Tensor, tensors: Sequence[torch.Tensor]) -> None:
    for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):  # type: ignore[no-untyped-call]
        tensor.detach().copy_(part.view(tensor.shape))


class Exchange:
    def __init__(self, group: Group, kind: str, sparsity: float, shares: Sequence[float]) -> None:
        self._group, self._kind, self._sparsity, self._shares = group, kind, sparsity, shares
        self._share = shares[group.rank]
        self._carried: dict[int, torch.Tensor] = {}  # for each backward pass of the step
        self._passes = 0
        self._turn = 0

    def after_backward(self, gradients: Sequence[torch.Tensor]) -> None:
        """Replace this replica's gradients by the group's."""
        self._passes += 1
        if self._kind == "partial" or not gradients:
            return
        flat = _flat(gradients)
        if self._kind in ("top_k", "threshold"):
            _write(self._sparse_average(flat), gradients)
        else:
            flat *= self._share
            total = self._group.sum(flat.half() if self._kind == "half" else flat)
            if self._kind == "half" and not total.isfinite().all():  # which every replica sees alike
                total = self._group.sum(flat)
            _write(total, gradients)

    def after_step(self, parameters: Sequence[torch.Tensor]) -> None:
        self._passes = 0
        if self._kind != "partial" or not parameters:
            return
        flat = _flat(parameters)
        parts = min(math.ceil(1 / self._sparsity), len(flat))
        index, self._turn = self._turn % parts, self._turn + 1
        part = slice(len(flat) * index // parts, len(flat) * (index + 1) // parts)
        flat[part] = self._group.sum(flat[part] * self._share)
        _write(flat, parameters)

    def _sparse_average(self, flat: torch.Tensor) -> torch.Tensor:
        """Only the chosen entries travel, each as a position and a value."""
        group = self._group
        # A step that is recorded again may reach other parameters.
        if len(self._carried.get(self._passes, ())) == len(flat):
            flat += self._carried[self._passes]
        if self._kind == "top_k":
            counts = [math.ceil(self._sparsity * len(flat))] * group.size
            chosen = flat.abs().topk(counts[0], sorted=False).indices
        else:
            chosen = (~(flat.abs() < self._sparsity)).nonzero().squeeze(1)  # so that NaN is not held back
            own = torch.zeros(group.size, dtype=torch.int64)
            own[group.rank] = len(chosen)
            counts = group.sum(own).tolist()
        position_type = torch.int32 if len(flat) < 2**31 else torch.int64
        entries = torch.cat([flat[chosen].view(torch.uint8), chosen.to(position_type).view(torch.uint8)])
        self._carried[self._passes] = flat.index_fill_(0, chosen, 0)
        average = torch.zeros_like(flat)
        for rank, count in enumerate(counts):
            size = count * (flat.itemsize + position_type.itemsize)
            if count:
                heard = group.broadcast(entries if rank == group.rank else entries.new_empty(size), rank)
                values = heard[: count * flat.itemsize].view(flat.dtype)
                positions = heard[count * flat.itemsize :].clone().view(position_type)
                average.index_add_(0, positions, values, alpha=self._shares[rank])
        return average
