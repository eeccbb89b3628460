"""Gives large matrix products to oneDNN on AMD's processors, where MKL leaves AVX-512 unused and takes twice as long."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.fx import Graph, Node

from torchyard.engine.system import host

_PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default)
_SMALLEST_PRODUCT, _NARROWEST = 2**21, 32
"""In multiplications, and along any side. Below them oneDNN's fixed cost outweighs its speed."""


def _prefers_onednn() -> bool:
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and "AuthenticAMD" in host.processor() and torch._C._has_mkldnn


def reroute(graph: Graph) -> None:
    for node in graph.nodes if _prefers_onednn() else ():
        if node.target in _PRODUCTS and _is_large(node):
            node.target, node.args = _product, (*node.args[-2:], *node.args[:-2])


@contextlib.contextmanager
def with_any_weights() -> Iterator[None]:
    """Inductor has this product only for inference, and so expects the weights to be constants."""
    with contextlib.ExitStack() as patches:
        if _prefers_onednn():
            from torch._inductor import ir, lowering, mkldnn_ir
            from torch._inductor.fx_passes import mkldnn_fusion

            def lower(*args: Any) -> Any:
                return ir.TensorBox.create(mkldnn_ir.LinearUnary.create(*args))  # type: ignore[no-untyped-call]

            product = torch.ops.mkldnn._linear_pointwise.default
            patches.enter_context(mock.patch.dict(lowering.lowerings, {product: lower}))
            patches.enter_context(mock.patch.object(mkldnn_fusion, "_mkldnn_fusion_init"))
        yield


def _is_large(node: Node) -> bool:
    operands: Any = node.args
    *bias, left, right = (operand.meta["val"] for operand in operands)
    sides = (*left.shape, right.shape[1])
    is_plain = not node.kwargs and left.dtype is torch.float32 and all(it.shape == sides[2:] for it in bias)
    return is_plain and math.prod(sides) >= _SMALLEST_PRODUCT and min(sides) >= _NARROWEST


def _product(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(left, right.t(), bias, "none", [], "")
    return product
