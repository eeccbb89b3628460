"""The operators that torchvision has in C++, with the arguments of their namesakes in `torch.ops.torchvision`."""

from torch import Tensor

from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.vision import boxes, deformation, regions


@intrinsic
def nms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """The length of its result depends on values, so it is always asked."""
    return boxes.suppress(dets, scores, iou_threshold)


@intrinsic
def box_iou_rotated(first: Tensor, second: Tensor) -> Tensor:
    return boxes.rotated_overlaps(first, second)


@intrinsic
def roi_align(
    features: Tensor, rois: Tensor, scale: float, height: int, width: int, ratio: int, aligned: bool
) -> Tensor:
    return regions.align(features, rois, scale, (height, width), ratio, aligned, by_bin=False)


@intrinsic
def ps_roi_align(features: Tensor, rois: Tensor, scale: float, height: int, width: int, ratio: int) -> Tensor:
    return regions.align(features, rois, scale, (height, width), ratio, aligned=True, by_bin=True)


@intrinsic
def roi_pool(features: Tensor, rois: Tensor, scale: float, height: int, width: int) -> Tensor:
    return regions.pool(features, rois, scale, (height, width), by_bin=False)


@intrinsic
def ps_roi_pool(features: Tensor, rois: Tensor, scale: float, height: int, width: int) -> Tensor:
    return regions.pool(features, rois, scale, (height, width), by_bin=True)


@intrinsic
def deform_conv2d(
    features: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, bias: Tensor, *settings: int
) -> Tensor:
    """The settings are the stride, padding and dilation, each down and across, two counts, and whether to mask."""
    used = mask if settings[8] else None
    return deformation.convolve(
        features, weight, offset, used, bias, settings[:2], settings[2:4], settings[4:6]
    )
