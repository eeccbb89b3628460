"""Takes from MKL the matrix products at which it is slow.

It wakes its threads even for a tiny one, so a small step has those written out as loops. Large ones go to oneDNN on
AMD's processors, where MKL leaves AVX-512 unused and takes twice as long.
"""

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
_LARGEST_WRITTEN_OUT, _MOST_WRITTEN_OUT = 2**15, 40
"""Each adds to the time that compiling takes."""


def _prefers_onednn() -> bool:
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and "AuthenticAMD" in host.processor() and torch._C._has_mkldnn


def reroute(graph: Graph, is_small: bool) -> None:
    prefers_onednn = _prefers_onednn()
    products = [node for node in graph.nodes if node.target in _PRODUCTS]
    writes_out = is_small and len(products) <= _MOST_WRITTEN_OUT
    for node in products:
        if (sides := _sides_if_plain(node)) is None:
            continue
        if writes_out and 0 < math.prod(sides) <= _LARGEST_WRITTEN_OUT:
            node.target, node.args = _written_out, (*node.args[-2:], *node.args[:-2])
        elif prefers_onednn and math.prod(sides) >= _SMALLEST_PRODUCT and min(sides) >= _NARROWEST:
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


def _sides_if_plain(node: Node) -> tuple[int, ...] | None:
    operands: Any = node.args
    *bias, left, right = (operand.meta["val"] for operand in operands)
    sides = (*left.shape, right.shape[1])
    is_plain = not node.kwargs and left.dtype is torch.float32 and all(it.shape == sides[2:] for it in bias)
    return sides if is_plain else None


def _written_out(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """The operands are computed once, and the innermost loop runs along a row of the right one."""
    left, right = (torch.ops._inductor_test.realize(it) for it in (left, right.contiguous()))
    product: torch.Tensor = (left[:, :, None] * right).sum(1)
    return (product if bias is None else product + bias).contiguous()


def _product(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(left, right.t(), bias, "none", [], "")
    return product
