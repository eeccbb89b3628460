"""torchvision's deformable convolution, in plain PyTorch, so autograd gives its gradients."""

from collections.abc import Sequence

import torch
from torch import Tensor

from torchyard.engine.vision.pipeline import refuse_capture


def convolve(
    features: Tensor,
    weight: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    bias: Tensor,
    strides: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> Tensor:
    """`offset` moves each tap of the kernel, down and across, at each place of the result."""
    if (
        not features.ndim == weight.ndim == offset.ndim == 4
        or min(*strides, *dilation) < 1
        or min(padding) < 0
    ):
        raise RuntimeError(
            "deform_conv2d takes tensors of 4 dimensions, and a stride and dilation above zero"
        )
    (count, channels, *lengths), kernel = features.shape, weight.shape[2:]
    spans = [dilation[dim] * (kernel[dim] - 1) + 1 for dim in (0, 1)]
    size = [(lengths[dim] + 2 * padding[dim] - spans[dim]) // strides[dim] + 1 for dim in (0, 1)]
    groups, sets = channels // weight.shape[1], offset.shape[1] // (2 * kernel.numel())
    taps = [count, sets * kernel.numel(), *size]
    if not groups or not sets or channels % weight.shape[1] or len(weight) % groups or channels % sets:
        raise RuntimeError(
            f"{channels} channels do not divide among {groups} groups of weights and {sets} of offsets"
        )
    if list(offset.shape) != [count, 2 * taps[1], *size] or (mask is not None and list(mask.shape) != taps):
        raise RuntimeError(f"The mask should have the shape {taps}, and the offset twice as many channels")

    refuse_capture(features.device, "A deformable convolution lays out its taps")
    exact = torch.promote_types(features.dtype, torch.float32)
    planes = features.to(exact).reshape(count, sets, channels // sets, lengths[0] * lengths[1])
    moves = offset.to(exact).reshape(count, sets, 1, *kernel, 2, *size)
    neighbours = []
    for dim in (0, 1):
        regular = torch.arange(kernel[dim])[:, None] * dilation[dim] + torch.arange(size[dim]) * strides[dim]
        shape = (kernel[0], 1, size[0], 1) if dim == 0 else (1, kernel[1], 1, size[1])
        at = ((regular - padding[dim]).to(moves).view(shape) + moves.select(5, dim)).flatten(3)
        neighbours.append(_neighbours(at, lengths[dim]))
    columns = planes.new_zeros(())
    for row, row_weight in neighbours[0]:
        for column, column_weight in neighbours[1]:
            places = (row * lengths[1] + column).expand(-1, -1, channels // sets, -1)
            columns = columns + planes.gather(3, places) * (row_weight * column_weight)
    if mask is not None:
        columns = columns * mask.to(exact).reshape(count, sets, 1, columns.shape[3])
    with torch.autocast(features.device.type, enabled=False):
        filters = weight.to(exact).reshape(groups, len(weight) // groups, -1)
        result = filters @ columns.reshape(count, groups, filters.shape[2], size[0] * size[1])
    return (result.reshape(count, len(weight), *size) + bias.view(-1, 1, 1)).to(features.dtype)


def _neighbours(at: Tensor, length: int) -> list[tuple[Tensor, Tensor]]:
    """The pixel on either side of each point, and its weight, which is zero outside the map."""
    low = at.detach().floor()
    return [
        (place.nan_to_num().long().clamp(0, length - 1), weight * ((place >= 0) & (place < length)))
        for place, weight in ((low, 1 - (at - low)), (low + 1, at - low))
    ]
