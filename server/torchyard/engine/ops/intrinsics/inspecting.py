"""What the inspector asks: summaries of tensors, probes that keep them, and autograd's graph.

Nothing here changes a tensor, a gradient or a generator. Tensors that may be poisoned come as ids.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.intrinsics.machine import elapsed_time
from torchyard.engine.ops.registry import intrinsic

HEAD_VALUES = 12
BINS = 31
MAX_NODES = 1000

Summary = dict[str, Any]
Edge = tuple[Any, int]


def summary(tensor: torch.Tensor | None, with_histogram: bool = False) -> Summary | None:
    """Its first values, and statistics of the finite ones. Complex numbers count by their size."""
    if tensor is None:
        return None
    facts: Summary = {"dtype": str(tensor.dtype).removeprefix("torch."), "shape": None, "head": None}
    if tensor.is_nested or tensor.is_meta:
        return facts
    values = tensor.detach().to_dense().reshape(-1)
    facts["shape"] = list(tensor.shape)
    facts["head"] = [
        str(value) if isinstance(value, complex) else value for value in values[:HEAD_VALUES].tolist()
    ]
    values = (values.abs() if values.is_complex() else values).to(
        torch.float32 if values.is_mps else torch.float64
    )
    finite = values[values.isfinite()]
    facts["not_finite"] = len(values) - len(finite)
    if len(finite):
        low, high, mean, std = torch.stack(
            [*finite.aminmax(), finite.mean(), finite.std(correction=0)]
        ).tolist()
        facts |= {"low": low, "high": high, "mean": mean, "std": std}
        if with_histogram:
            # Halved, so that no difference overflows. Equal values go in the middle.
            shares = ((finite / 2 - low / 2) / (high / 2 - low / 2)).nan_to_num(0.5)
            facts["counts"] = (shares * BINS).long().clamp(0, BINS - 1).bincount(minlength=BINS).tolist()
    return facts


def _gradient(tensor: torch.Tensor) -> torch.Tensor | None:
    return tensor.grad if tensor.is_leaf or tensor.retains_grad else None


@intrinsic
def histograms(tensors: Sequence[torch.Tensor]) -> dict[str, Any]:
    return {"each": [(summary(tensor, True), summary(_gradient(tensor), True)) for tensor in tensors]}


class _Probe:
    """A tensor's value at one moment, and the gradient that reaches that value, as `retain_grad` adds it up."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._value = summary(tensor)
        self._gradient: torch.Tensor | None = None
        # Only a leaf is held. Any other tensor would be kept alive by its own hook.
        self._leaf = tensor if tensor.is_leaf and tensor.requires_grad else None
        if tensor.grad_fn is not None:
            self._output = tensor.output_nr
            tensor.grad_fn.register_prehook(self._add)

    def _add(self, gradients: Sequence[torch.Tensor | None]) -> None:
        if (gradient := gradients[self._output]) is not None:
            gradient = gradient.detach().to_dense()
            self._gradient = gradient.clone() if self._gradient is None else self._gradient + gradient

    def read(self) -> dict[str, Any]:
        if self._leaf is None:
            return {"value": self._value, "gradient": summary(self._gradient)}
        return {"value": summary(self._leaf), "was": self._value, "gradient": summary(_gradient(self._leaf))}


@intrinsic
def keep_probe(context: Context, tensor: int, handle: int) -> None:
    if isinstance(found := context.find(tensor), torch.Tensor):
        context.keep(handle, _Probe(found))


@intrinsic
def read_probes(context: Context, root: torch.Tensor, ids: list[int]) -> dict[str, Any]:
    """`root` is passed so that a failure on the way to it is raised."""
    return {"each": [probe.read() if isinstance(probe, _Probe) else {} for probe in map(context.find, ids)]}


def _edge(tensor: torch.Tensor) -> Edge | None:
    try:
        return (tensor.grad_fn, tensor.output_nr) if tensor.grad_fn is not None else None
    except RuntimeError:  # a view whose base has changed in a way that it cannot follow
        return None


def _saved_tensors(node: Any) -> Iterator[torch.Tensor]:
    """Those that PyTorch vouches for: neither freed nor changed since. A checkpoint's would be computed again."""
    for name in dir(node):
        if name.startswith("_raw_saved_"):
            try:
                if getattr(getattr(node, name), "unpack_hook", name) is None:
                    saved = getattr(node, name.removeprefix("_raw"))
                    if isinstance(saved, torch.Tensor):
                        yield saved
            except RuntimeError:
                continue


@intrinsic
def autograd_graph(context: Context, root: torch.Tensor, named: list[int], most: int) -> dict[str, Any]:
    """The nodes nearest to `root`, which comes first. `named` are the tensors that the script has names for."""
    tensors = {handle: found for handle in named if isinstance(found := context.find(handle), torch.Tensor)}
    if (start := _edge(root)) is None:
        return {"nodes": [_node(None, root, root, tensors) | {"parents": []}], "is_whole": True}
    edges, is_whole = [start], True
    places = {start: 0}
    for node, _ in edges:
        for edge in node.next_functions:
            if edge[0] is None or edge in places:
                continue
            if len(edges) >= min(most, MAX_NODES):
                is_whole = False
                break
            places[edge] = len(edges)
            edges.append(edge)
    held = {_edge(tensor): tensor for tensor in (*tensors.values(), root)}
    saved = {_edge(tensor): tensor for node, _ in edges for tensor in _saved_tensors(node)}
    nodes = []
    for edge in edges:
        tensor = edge[0].variable if type(edge[0]).__name__ == "AccumulateGrad" else held.get(edge)
        # One that was written to may no longer hold what its node gave.
        is_true = tensor is not None and (tensor is root or tensor.is_leaf or tensor._version == 0)
        parents = [places[parent] for parent in edge[0].next_functions if parent in places]
        nodes.append(
            _node(edge, tensor, tensor if is_true else saved.get(edge), tensors) | {"parents": parents}
        )
    return {"nodes": nodes, "is_whole": is_whole}


def _node(
    edge: Edge | None, tensor: torch.Tensor | None, value: torch.Tensor | None, named: dict[int, Any]
) -> dict[str, Any]:
    is_leaf = tensor is not None and tensor.is_leaf
    return {
        "function": type(edge[0]).__name__ if edge and not is_leaf else None,
        "tensor": next((handle for handle, other in named.items() if other is tensor), None),
        "value": summary(value),
        "keeps_gradient": tensor is not None and (is_leaf or tensor.retains_grad),
        "gradient": None if tensor is None else summary(_gradient(tensor)),
    }


@intrinsic
def intervals(context: Context, events: list[int]) -> dict[str, Any]:
    """Milliseconds from each event to the next."""
    found = [context.find(event) for event in events]
    return {"each": list(map(elapsed_time, found[:-1], found[1:]))}
