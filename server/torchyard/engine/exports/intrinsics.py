"""Each takes a description and the tensors that it numbers, and gives a file's bytes as a tensor."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchyard.engine.exports import onnx_graph, script
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.tensors.values import from_bytes
from torchyard.wire.messages import Mode


def _export(
    save: Callable[..., bytes], context: Context, description: Any, tensors: Sequence[Tensor]
) -> Tensor:
    mode = context.modes.current
    context.modes.enter(Mode(grad=False))
    try:
        # The warnings are of PyTorch's own code, and of sizes for which the program has guards.
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
            content = save(description, tensors, context)
    finally:
        context.modes.current = None  # the replay has set modes of its own
        context.modes.enter(mode or Mode())
    return from_bytes(content, torch.uint8, [len(content)], context.device)


@intrinsic
def export_onnx(context: Context, description: dict[str, Any], tensors: Sequence[Tensor]) -> Tensor:
    return _export(onnx_graph.save, context, description, tensors)


@intrinsic
def export_script(context: Context, description: dict[str, Any], tensors: Sequence[Tensor]) -> Tensor:
    return _export(script.save, context, description, tensors)
