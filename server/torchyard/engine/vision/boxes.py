"""torchvision's compiled operators on boxes, in plain PyTorch."""

import torch
from torch import Tensor

from torchyard.engine.vision.pipeline import refuse_capture

_PAIRS_AT_ONCE = 2**20


def _overlaps(first: Tensor, second: Tensor) -> Tensor:
    areas = [(boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]) for boxes in (first, second)]
    width, height = (
        (
            first[:, None, at + 2].minimum(second[:, at + 2]) - first[:, None, at].maximum(second[:, at])
        ).clamp_(min=0)
        for at in (0, 1)
    )
    shared = width * height
    return shared / (areas[0][:, None] + areas[1] - shared)


def suppress(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    """The indices of the boxes that overlap no better one that is kept, from the best down."""
    if boxes.ndim != 2 or boxes.shape[1] != 4 or scores.shape != boxes.shape[:1]:
        raise RuntimeError(
            f"nms takes boxes of N x 4 and N scores, not {list(boxes.shape)} and {list(scores.shape)}"
        )
    if not (boxes.is_floating_point() and scores.is_floating_point()):
        raise NotImplementedError(
            f"nms takes floating-point boxes and scores, not {boxes.dtype} and {scores.dtype}"
        )
    left = scores.detach().sort(descending=True, stable=True).indices
    boxes, kept = boxes.detach().to(torch.promote_types(boxes.dtype, torch.float32)), [left[:0]]
    while len(left):
        best = left[: max(1, _PAIRS_AT_ONCE // len(left))]
        covers = (_overlaps(boxes[best], boxes[left]).double() > threshold).cpu().numpy()
        dropped, winners = covers[0] & False, []
        for place, covered in enumerate(covers):
            if not dropped[place]:
                winners.append(place)
                dropped |= covered
        kept.append(best[winners])
        left = left[len(best) :][torch.from_numpy(~dropped[len(best) :]).to(left.device)]
    return torch.cat(kept)


def rotated_overlaps(first: Tensor, second: Tensor) -> Tensor:
    """Each pair's intersection over union. A box is its centre, its sides, and an angle in degrees."""
    if first.ndim != 2 or second.ndim != 2 or first.shape[1] != 5 or second.shape[1] != 5:
        raise RuntimeError(f"Rotated boxes are N x 5, not {list(first.shape)} and {list(second.shape)}")
    refuse_capture(first.device, "Rotated boxes get their corners")
    others = second.detach().double()
    parts = torch.split(first.detach().double(), max(1, _PAIRS_AT_ONCE // max(1, len(second))))
    return torch.cat([_rotated_overlaps(part[:, None], others) for part in parts]).float()


def _rotated_overlaps(first: Tensor, second: Tensor) -> Tensor:
    """Seen from the second box, which is then upright, the shared area is an integral along the first's edges."""

    def turn(boxes: Tensor) -> Tensor:
        return torch.polar(torch.ones_like(boxes[..., 4:]), -boxes[..., 4:].deg2rad())

    signs = first.new_tensor([[1, -1, -1, 1], [1, 1, -1, -1]]) / 2
    around = torch.complex(first[..., 2:3] * signs[0], first[..., 3:4] * signs[1]) * turn(first)
    apart = torch.complex(*(first[..., :2] - second[..., :2]).chunk(2, -1))
    start = (around + apart) / turn(second)
    edge = start.roll(-1, -1) - start
    reach_x, reach_y = (second[..., 2:4].abs() / 2).chunk(2, -1)
    x0, x1 = start.real.clamp(-reach_x, reach_x), (start + edge).real.clamp(-reach_x, reach_x)
    y0, y1 = (
        start.imag + edge.imag * ((x - start.real) / edge.real).nan_to_num().clamp(0, 1) for x in (x0, x1)
    )

    def integral(y: Tensor) -> Tensor:
        within = y.clamp(-reach_y, reach_y)
        return within * (y - within / 2)

    is_level = (y1 - y0).abs() <= 1e-7 * reach_y
    mean_y = torch.where(is_level, y0.clamp(-reach_y, reach_y), (integral(y1) - integral(y0)) / (y1 - y0))
    shared = ((x1 - x0) * mean_y).sum(-1).abs()
    areas = first[..., 2] * first[..., 3], second[..., 2] * second[..., 3]
    overlaps = shared / (areas[0] + areas[1] - shared)
    return torch.where((areas[0].minimum(areas[1]) < 1e-14) | (overlaps < 1e-12), 0, overlaps)
