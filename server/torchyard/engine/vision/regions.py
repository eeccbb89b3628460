"""torchvision's operators that pool regions of a feature map, in plain PyTorch, so autograd gives their gradients.

A map becomes a table with a row for each pixel, and each bin of a region is a weighted sum of rows. Every index
is clamped, since a bad one would end a CUDA process.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from torchyard.engine.vision.pipeline import refuse_capture

MAX_POINTS = 2**24
"""How many pixels one region may read. Regions are also pooled in groups of about this many."""


class _Axis(NamedTuple):
    """Which pixels each bin of each region reads along one axis. Both are regions x bins x points."""

    places: Tensor
    weights: Tensor


class _Map:
    """With `by_bin`, each bin has channels of its own, as in the position-sensitive operators."""

    def __init__(self, features: Tensor, rois: Tensor, bins: tuple[int, int], by_bin: bool) -> None:
        refuse_capture(features.device, "Regions are sorted by size")
        if features.ndim != 4 or rois.ndim != 2 or rois.shape[1] != 5:
            raise RuntimeError(
                f"Expected a map of N x C x H x W and rois of K x 5, not {list(features.shape)} and {list(rois.shape)}"
            )
        if features.dtype is not rois.dtype and not torch.is_autocast_enabled(features.device.type):
            raise RuntimeError(
                f"The input and the rois should have one dtype, not {features.dtype} and {rois.dtype}"
            )
        count, channels, self.height, self.width = features.shape
        self.bins, self.dtype = bins, features.dtype
        self.groups = bins[0] * bins[1] if by_bin else 1
        if min(bins) < 1 or channels % self.groups or not features.numel():
            raise RuntimeError(
                f"A map of {list(features.shape)} cannot be pooled into {bins[0]} by {bins[1]} bins"
            )
        exact = torch.promote_types(features.dtype, torch.float32)
        self.rois = rois.detach().to(exact)
        if not (self.rois.isfinite().all() and ((self.rois[:, 0] > -1) & (self.rois[:, 0] < count)).all()):
            raise RuntimeError(f"Each roi should be an image's index, below {count}, and four finite numbers")
        self.table = torch.unflatten(features.to(exact), 1, (-1, self.groups)).movedim(1, -1).flatten(0, -2)

    def rows(self, chosen: Tensor, down: _Axis, across: _Axis) -> tuple[Tensor, Tensor]:
        """The table's rows for each bin of these regions, and their weights."""
        group = torch.arange(self.groups, device=chosen.device).view(self.bins if self.groups > 1 else (1, 1))
        plane = self.rois[chosen, 0].long().view(-1, 1, 1) * self.groups + group
        line = plane[..., None, None] * self.height + down.places[:, :, None, :, None]
        rows = line * self.width + across.places[:, None, :, None, :]
        weights = down.weights[:, :, None, :, None] * across.weights[:, None, :, None, :]
        return rows.flatten(3).flatten(0, 2), weights.flatten(3).flatten(0, 2)

    def pool(
        self,
        points: Tensor,
        axis: Callable[[Tensor, int, int], _Axis],
        reduce: Callable[[Tensor, Tensor, Tensor], Tensor],
        cost: int,
    ) -> Tensor:
        """K x C x bins x bins. `points` has each region's count down and across a bin; those alike go together.

        `axis` takes the regions, the axis and that count. `reduce` holds `cost` numbers for each point.
        """
        parts, order = [self.table[:0]], [points.new_zeros(0, dtype=torch.long)]
        for down, across in torch.unique(points, dim=0).tolist() if len(points) else ():
            if (each := self.bins[0] * self.bins[1] * down * across) > MAX_POINTS:
                raise ValueError(f"A region is pooled from at most {MAX_POINTS:,} points, not {each:,.0f}")
            alike = (points == points.new_tensor([down, across])).all(1).nonzero()[:, 0]
            for chosen in torch.split(alike, max(1, int(MAX_POINTS // (each * cost)))):
                axes = axis(chosen, 0, int(down)), axis(chosen, 1, int(across))
                parts.append(reduce(self.table, *self.rows(chosen, *axes)))
                order.append(chosen)
        pooled = torch.cat(parts).view(len(points), *self.bins, self.table.shape[1])
        return pooled[torch.cat(order).argsort()].permute(0, 3, 1, 2)

    def finished(self, pooled: Tensor) -> Tensor:
        return pooled.to(self.dtype, copy=True, memory_format=torch.contiguous_format)


def _weighted_sum(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    return F.embedding_bag(rows, table, per_sample_weights=weights, mode="sum")


def _largest(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Of the rows that have weight. The first of equals gets the gradient, and a bin without any is zero."""
    candidates = table.detach()[rows].masked_fill_((weights == 0)[..., None], -torch.inf)
    largest, best = candidates.nan_to_num_(-torch.inf, torch.inf, -torch.inf).max(1)
    return table.gather(0, rows.gather(1, best)).masked_fill(largest == -torch.inf, 0)


def align(
    features: Tensor,
    rois: Tensor,
    scale: float,
    bins: tuple[int, int],
    ratio: int,
    aligned: bool,
    by_bin: bool,
) -> Tensor:
    """The mean of a grid of points in each bin, each interpolated between its four pixels."""
    source = _Map(features, rois, bins, by_bin)
    corners = source.rois[:, [2, 1, 4, 3]] * scale - (0.5 if aligned else 0.0)
    starts, sides = corners[:, :2], corners[:, 2:] - corners[:, :2]
    steps = (sides if aligned else sides.clamp(min=1)) / sides.new_tensor(bins)
    grid = steps.ceil() if ratio <= 0 else torch.full_like(steps, ratio)

    def axis(chosen: Tensor, dim: int, count: int) -> _Axis:
        length, step = (source.height, source.width)[dim], steps[chosen, dim].view(-1, 1, 1)
        at = starts[chosen, dim].view(-1, 1, 1) + torch.arange(bins[dim]).to(step)[:, None] * step
        at = at + (torch.arange(count).to(step) + 0.5) * step / count
        inside = (at >= -1) & (at <= length) & (grid[chosen, dim] > 0).view(-1, 1, 1)
        low = (at := at.nan_to_num().clamp(0, length - 1)).long().clamp(max=length - 1)
        places = torch.cat([low, (low + 1).clamp(max=length - 1)], -1)
        return _Axis(places, torch.cat([(1 - (at - low)) * inside, (at - low) * inside], -1))

    counts = grid.prod(1).view(-1, 1, 1, 1)
    sums = source.pool(grid.nan_to_num().clamp(min=1), axis, _weighted_sum, 4)
    return source.finished(sums / (counts if by_bin else counts.clamp(min=1)))


def pool(features: Tensor, rois: Tensor, scale: float, bins: tuple[int, int], by_bin: bool) -> Tensor:
    """Of the whole pixels in each bin: their mean with `by_bin`, and otherwise the largest."""
    source = _Map(features, rois, bins, by_bin)
    corners = (source.rois[:, [2, 1, 4, 3]] * scale).clamp(-(2**30), 2**30)
    corners = corners.trunc() + (2 * corners.frac()).trunc()  # halves are rounded away from zero
    steps = (corners[:, 2:] - corners[:, :2] + (not by_bin)).clamp(min=1) / corners.new_tensor(bins)
    lengths, spans = (source.height, source.width), []
    for dim, length in enumerate(lengths):
        edges = torch.arange(bins[dim] + 1).to(steps) * steps[:, dim, None]
        ends = torch.stack([edges[:, :-1].floor(), edges[:, 1:].ceil()]) + corners[:, dim, None]
        spans.append(ends.clamp(0, length - by_bin).long())

    def axis(chosen: Tensor, dim: int, count: int) -> _Axis:
        first, last = spans[dim][:, chosen, :, None]
        places = first + torch.arange(count, device=first.device)
        weights = (places < last).to(steps.dtype)
        return _Axis(places.clamp(max=lengths[dim] - 1), weights / (last - first).clamp(min=1))

    points = torch.stack([(last - first).amax(1) for first, last in spans], 1).clamp(min=1)
    each_region = partial(source.pool, points, axis)
    return source.finished(
        each_region(_weighted_sum, 1) if by_bin else each_region(_largest, features.shape[1])
    )
