"""On a CPU, keeps a convolutional network's activations with their channels last, from end to end.

Left alone, Inductor does so for some tensors and not for others, and most of the step goes into transposing them.
"""

from typing import Any

import torch
from torch.fx import Graph, Node

from torchyard.engine.compiler.calls import written_by
from torchyard.engine.tensors.describe import storage_key

aten = torch.ops.aten

_VIEWS = (aten.view.default, aten._unsafe_view.default)


def lay_out(graph: Graph) -> None:
    calls: list[Any] = [node for node in graph.nodes if node.op == "call_function"]
    convolutions = [
        node for node in calls if node.target in _CONVOLUTIONS and node.args[0].meta["val"].ndim == 4
    ]
    if not convolutions or _depends_on_strides(calls):
        return
    for node in convolutions:
        node.target = _CONVOLUTIONS[node.target]
    for node in calls:
        if node.target in _VIEWS:
            node.target = aten.reshape.default
        elif node.target is aten.max_pool2d_with_indices_backward.default and _has_separate_windows(node):
            node.target, node.args = _spread, (*node.args[:3], node.args[7])


def _depends_on_strides(calls: list[Any]) -> bool:
    """With other strides a view may have to be a copy, which would miss a later write."""
    written_later: set[int] = set()
    for node in reversed(calls):
        if "as_strided" in str(node.target) or "_reshape_alias" in str(node.target):
            return True
        source = node.args[0].meta["val"] if node.target in _VIEWS else None
        if source is not None and source.ndim > 2 and storage_key(source) in written_later:
            return True
        written_later |= {storage_key(target.meta["val"]) for target in written_by(node)}
    return False


def _channels_last(tensor: torch.Tensor, pads: bool = False) -> torch.Tensor:
    """With one channel the layouts cannot be told apart, and oneDNN takes the slow one. So it gets a second, of zeros."""
    padded = torch.nn.functional.pad(tensor, (0, 0, 0, 0, 0, 1)) if pads else tensor
    return padded.contiguous(memory_format=torch.channels_last)


def _convolve(images: torch.Tensor, weight: torch.Tensor, *rest: Any) -> Any:
    pads = images.shape[1] == 1 and not rest[4]  # unless it is transposed
    return aten.convolution(_channels_last(images, pads), _channels_last(weight, pads), *rest)


def _convolve_backward(gradient: torch.Tensor, images: torch.Tensor, weight: torch.Tensor, *rest: Any) -> Any:
    pads = images.shape[1] == 1 and not rest[4]
    operands = _channels_last(gradient), _channels_last(images, pads), _channels_last(weight, pads)
    *of_operands, of_bias = aten.convolution_backward(*operands, *rest)
    return *(it[:, :1] if pads and it is not None else it for it in of_operands), of_bias


_CONVOLUTIONS = {aten.convolution.default: _convolve, aten.convolution_backward.default: _convolve_backward}


def _has_separate_windows(node: Node) -> bool:
    arguments: Any = node.args
    pooled, images, window, stride, padding, dilation = arguments[:6]
    return (
        images.meta["val"].ndim == 4
        and len(window) == 2
        and list(stride or window) == list(window)
        and not any(padding)
        and set(dilation) == {1}
        and all(pooled.meta["val"].shape[at] * window[at] <= images.meta["val"].shape[at] for at in (-2, -1))
    )


def _spread(
    gradient: torch.Tensor, images: torch.Tensor, window: list[int], indices: torch.Tensor
) -> torch.Tensor:
    """The gradient of max pooling, with no scatter: each pixel looks at the one window that it lies in."""
    count, channels, rows, columns = gradient.shape
    height, width = images.shape[2:]
    top, left = torch.arange(rows * window[0]), torch.arange(columns * window[1])
    places = top.view(rows, window[0], 1, 1, 1) * width + left.view(columns, window[1], 1)
    gradient, indices = (
        torch.ops._inductor_test.realize(it.permute(0, 2, 3, 1).contiguous())[:, :, None, :, None]
        for it in (gradient, indices.int())
    )
    spread = torch.where(indices == places.int(), gradient, 0).reshape(count, len(top), len(left), channels)
    return torch.nn.functional.pad(spread, (0, 0, 0, width - len(left), 0, height - len(top))).permute(
        0, 3, 1, 2
    )
