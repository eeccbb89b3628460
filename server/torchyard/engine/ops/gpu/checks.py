"""The values that CUDA's kernels assert on, with the error that the CPU has for each.

A rule takes an operator's arguments, queues its checks, and gives the arguments with every bad value made
harmless. What it cannot make sense of it leaves alone, for PyTorch to refuse in its own words.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from torchyard.engine.ops.gpu.faults import Faults, Problem
from torchyard.engine.ops.gpu.interception import Interception, Operator, overloads

Arguments = tuple[Any, ...]
Rule = Callable[..., Arguments]

_RULES: dict[str, Rule] = {}
_INDEX_DTYPES = (torch.int64, torch.int32)
_IGNORED_TARGET = -100
_NO_END = 2**63
_IN_SELF = "index out of range in self"


def _rule(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


def _within(faults: Faults, index: Any, low: int, end: int, problem: Problem) -> Any:
    if not (isinstance(index, Tensor) and index.dtype in _INDEX_DTYPES and index.numel()):
        return index
    if end <= low:
        raise problem.error(int(index.reshape(-1)[0]))
    # `gather` is often given an index that is expanded to a large shape.
    shape, index = index.shape, index[tuple(slice(None if step else 1) for step in index.stride())]
    safe = index.clamp(max(low, -(most := torch.iinfo(index.dtype).max)), min(end - 1, most))
    if faults.watches(index):
        faults.check(safe == index, index, problem)
    elif (bad := index[safe != index]).numel():
        raise problem.error(int(bad[0]))
    return safe.expand(shape)


def _where(faults: Faults, good: Tensor, values: Tensor, harmless: float, problem: Problem) -> Tensor:
    faults.check(good, values, problem)
    return torch.where(good, values, harmless)


def _range_note(what: str, low: int, end: int) -> str:
    return f"The {what} is {{}}, and must be from {low} to {end - 1}."


def _bounds(kind: type[Exception], dim: int, size: int, prefix: str = "") -> Problem:
    return Problem(kind, f"{prefix}index {{}} is out of bounds for dimension {dim} with size {size}")


def _axis(tensor: Tensor, dim: int) -> tuple[int, int]:
    """The dimension counted from the start, and its size. A scalar counts as one value in a row."""
    size = tensor.size(dim) if tensor.ndim else 1
    return dim % max(tensor.ndim, 1), size


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


@_rule("index index_put index_put_")
def _indices(faults: Faults, tensor: Tensor, indices: list[Any], *rest: Any, **_: Any) -> Arguments:
    safe, dim, counted = [], 0, 0  # the CPU's message counts only the dimensions that have an index
    for index in indices:
        width = index.ndim if _is_mask(index) else 1
        if dim < tensor.ndim and (size := tensor.shape[dim]):
            index = _within(faults, index, -size, size, _bounds(IndexError, counted, size))
        safe.append(index)
        dim, counted = dim + width, counted + width * (index is not None)
    return tensor, safe, *rest


def _along(describe: Callable[[Tensor, int, int], Problem], wraps: bool = False) -> Rule:
    def rule(faults: Faults, tensor: Tensor, dim: int, index: Tensor, *rest: Any, **_: Any) -> Arguments:
        axis, size = _axis(tensor, dim)
        return tensor, dim, _within(faults, index, -size * wraps, size, describe(tensor, axis, size)), *rest

    return rule


def _in_self(tensor: Tensor, dim: int, size: int) -> Problem:
    return Problem(IndexError, _IN_SELF, _range_note("index", 0, size))


def _selected(tensor: Tensor, dim: int, size: int) -> Problem:
    if dim == 1 and tensor.is_contiguous():
        return Problem(RuntimeError, f"INDICES element is out of DATA bounds, id={{}} axis_dim={size}")
    return _in_self(tensor, dim, size)


def _scattered(tensor: Tensor, dim: int, size: int) -> Problem:
    return _bounds(RuntimeError, dim, size)


_rule("gather scatter scatter_ scatter_add scatter_add_ scatter_reduce scatter_reduce_")(_along(_scattered))
_rule("index_select")(_along(_selected))
_rule("index_reduce index_reduce_")(_along(_in_self))
_rule("index_copy index_copy_")(
    _along(lambda _, dim, size: _bounds(IndexError, dim, size, "index_copy_(): "))
)
_rule("index_fill index_fill_")(_along(lambda _, dim, size: _bounds(IndexError, dim, size), wraps=True))


@_rule("index_add index_add_")
def _added(
    faults: Faults, tensor: Tensor, dim: int, index: Tensor, source: Tensor, **options: Any
) -> Arguments:
    """The CPU turns the usual case into a scatter."""
    outer = tensor.ndim > 1 and dim % tensor.ndim in (0, tensor.ndim - 1)
    scatters = outer and index.dtype is torch.int64 and options.get("alpha", 1) == 1
    return _along(_scattered if scatters else _in_self)(faults, tensor, dim, index, source)


@_rule("take put put_")
def _flat(faults: Faults, tensor: Tensor, index: Tensor, *rest: Any, **_: Any) -> Arguments:
    count = tensor.numel()
    problem = Problem(
        IndexError, f"out of range: tried to access index {{}} on a tensor of {count} elements."
    )
    return tensor, _within(faults, index, -count, count, problem) if count else index, *rest


@_rule("embedding")
def _embedding(faults: Faults, weight: Tensor, indices: Tensor, *rest: Any, **_: Any) -> Arguments:
    rows = _axis(weight, 0)[1]
    return weight, _within(faults, indices, 0, rows, _in_self(weight, 0, rows)), *rest


@_rule("embedding_renorm_")
def _renormed(faults: Faults, weight: Tensor, indices: Tensor, *rest: Any) -> Arguments:
    rows = _axis(weight, 0)[1]
    message = f"select(): index {{}} out of range for tensor of size {list(weight.shape)} at dimension 0"
    return weight, _within(faults, indices, -rows, rows, Problem(IndexError, message)) % rows, *rest


@_rule("embedding_bag")
def _bags(faults: Faults, weight: Tensor, indices: Tensor, offsets: Tensor, *rest: Any) -> Arguments:
    rows = _axis(weight, 0)[1]
    if offsets.ndim == 1 and offsets.numel():
        ordered = offsets.clamp(0, indices.numel())
        ordered[:1].zero_()
        ordered = ordered.cummax(0).values
        message = (
            f"embedding_bag: offsets must start at 0 and rise to at most {indices.numel()}, but one is {{}}"
        )
        faults.check(ordered == offsets, offsets, Problem(RuntimeError, message))
        offsets = ordered
    message = "embedding_bag: Expected idx >= 0 && idx < num_embeddings but found idx to be {}"
    return weight, _within(faults, indices, 0, rows, Problem(RuntimeError, message)), offsets, *rest


@_rule("one_hot")
def _one_hot(faults: Faults, labels: Tensor, classes: int = -1) -> Arguments:
    note = "One of them is {}."
    labels = _within(
        faults, labels, 0, _NO_END, Problem(RuntimeError, "Class values must be non-negative.", note)
    )
    if classes != -1:
        problem = Problem(RuntimeError, "Class values must be smaller than num_classes.", note)
        labels = _within(faults, labels, 0, classes, problem)
    return labels, classes


@_rule("nll_loss nll_loss2d")
def _targets(faults: Faults, scores: Tensor, target: Tensor, *rest: Any, **_: Any) -> Arguments:
    if (
        target.dtype in (torch.int64, torch.uint8)
        and scores.ndim
        and (classes := scores.shape[scores.ndim > 1])
    ):
        target, ignored = target.long(), rest[2] if len(rest) > 2 else _IGNORED_TARGET
        good = (target.clamp(0, classes - 1) == target) | (target == ignored)
        target = _where(faults, good, target, 0, Problem(IndexError, "Target {} is out of bounds."))
    return scores, target, *rest


def _margin(low: int, message: str) -> Rule:
    def rule(faults: Faults, scores: Tensor, target: Tensor, *rest: Any, **_: Any) -> Arguments:
        classes = _axis(scores, -1)[1]
        problem = Problem(RuntimeError, message, _range_note("target", low, classes))
        return scores, _within(faults, target, low, classes, problem), *rest

    return rule


_rule("multi_margin_loss")(_margin(0, "target out of range"))
_rule("multilabel_margin_loss")(_margin(-1, "argument #2 'target' is out of range"))


def _between(faults: Faults, values: Any, high: float, message: str) -> Any:
    """From 0 to `high`, which NaN is not."""
    if not (isinstance(values, Tensor) and values.is_floating_point()):
        return values
    problem = Problem(RuntimeError, message, "One of them is {}.")
    if not faults.watches(values):
        if not 0 <= values.min() <= values.max() <= high:
            raise problem.error(values.reshape(-1)[0].item())
        return values
    return _where(faults, values.detach().clamp(0, high) == values, values, 0.5, problem)


@_rule("binary_cross_entropy")
def _binary(faults: Faults, scores: Tensor, target: Tensor, *rest: Any, **_: Any) -> Arguments:
    message = "all elements of {} should be between 0 and 1"
    return (
        _between(faults, scores, 1, message.format("input")),
        _between(faults, target, 1, message.format("target")),
        *rest,
    )


@_rule("bernoulli.default bernoulli.out bernoulli.Tensor bernoulli_.Tensor")
def _chances(faults: Faults, *args: Any, **_: Any) -> Arguments:
    return *args[:-1], _between(
        faults, args[-1], 1, "Expected p_in >= 0 && p_in <= 1 to be true, but got false."
    )


@_rule("poisson")
def _rates(faults: Faults, rates: Tensor, *rest: Any, **_: Any) -> Arguments:
    return _between(faults, rates, math.inf, "invalid Poisson rate, expected rate to be non-negative"), *rest


@_rule("multinomial")
def _weights(faults: Faults, weights: Tensor, count: int, replacement: bool = False, **_: Any) -> Arguments:
    if weights.is_floating_point() and weights.ndim and weights.numel():
        invalid = "invalid multinomial distribution ({})".format
        negative = infinite = "probability tensor contains either `inf`, `nan` or element < 0"
        if replacement and count > 1:
            negative = invalid("encountering probability entry < 0")
            infinite = invalid("encountering probability entry = infinity or NaN")
        weights = _between(faults, weights, math.inf, negative)
        weights = _between(faults, weights, torch.finfo(weights.dtype).max, infinite)
        largest = weights.amax(-1, keepdim=True)
        faults.check(largest > 0, largest, Problem(RuntimeError, invalid("sum of probabilities <= 0")))
        weights = torch.where(largest > 0, weights, 1)
    return weights, count, replacement


@_rule("max_unpool2d max_unpool3d")
def _unpooled(
    faults: Faults, pooled: Tensor, indices: Tensor, size: list[int], *rest: Any, **_: Any
) -> Arguments:
    volume = "x".join(map(str, size))
    problem = Problem(RuntimeError, f"Found an invalid max index: {{}} (output volumes are of size {volume})")
    return pooled, _within(faults, indices, 0, math.prod(size), problem), size, *rest


@_rule("masked_scatter masked_scatter_")
def _masked(faults: Faults, tensor: Tensor, mask: Tensor, source: Tensor, **_: Any) -> Arguments:
    if mask.dtype is torch.bool:
        ones = (mask & torch.ones_like(tensor, dtype=torch.bool)).sum()
        message = "Number of elements of source < number of ones in mask"
        note = f"The mask has {{}}, and the source {source.numel()} elements."
        faults.check(fits := ones <= source.numel(), ones, Problem(RuntimeError, message, note))
        mask = mask & fits
    return tensor, mask, source


@_rule("repeat_interleave.Tensor")
def _repeats(faults: Faults, repeats: Tensor, output_size: int | None = None) -> Arguments:
    repeats = _within(
        faults, repeats, 0, _NO_END, Problem(RuntimeError, "repeats can not be negative", "One is {}.")
    )
    if output_size is not None and repeats.ndim == 1 and repeats.numel():
        total, harmless = repeats.sum(), torch.zeros_like(repeats)
        harmless[:1].fill_(output_size)
        problem = Problem(
            RuntimeError, "allocated size does not match required size", "The repeats add up to {}."
        )
        faults.check(total == output_size, total, problem)
        repeats = torch.where(total == output_size, repeats, harmless)
    return (repeats,)


def _written_part(name: str, target: Tensor, args: Arguments) -> tuple[Any, Any] | None:
    """How to read and to replace what an indexed write changes, which may be a small part of a large tensor."""
    aten = torch.ops.aten
    if name == "index_put_":
        if not any(map(_is_mask, args[0])):
            return lambda: aten.index.Tensor(target, args[0]), lambda values: aten.index_put_(
                target, args[0], values
            )
    elif name.startswith("scatter"):
        return lambda: target.gather(*args[:2]), lambda values: target.scatter_(args[0], args[1], values)
    elif name.startswith("index_") or name == "embedding_renorm_":
        dim, index = args[:2] if name.startswith("index_") else (0, args[0])
        rows = index.reshape(-1).long() % max(_axis(target, dim)[1], 1)
        return lambda: target.index_select(dim, rows), lambda values: target.index_copy_(dim, rows, values)
    return None


class _Checks:
    def __init__(self) -> None:
        self.faults: Faults
        self.interception = Interception("AutocastIPU")
        for name, rule in _RULES.items():
            for operator in overloads(name):
                self.interception.add(operator, functools.partial(self._call, name, rule))

    def _call(self, name: str, rule: Rule, operator: Operator, *args: Any, **kwargs: Any) -> Any:
        faults, first = self.faults, args[0]
        if not faults.watches(first) or first.is_meta or first.layout is not torch.strided or first.is_nested:
            return operator(*args, **kwargs)
        args = rule(faults, *args, **kwargs)
        call = functools.partial(operator, *args, **kwargs)
        if not (name.endswith("_") and faults.matters(first)):
            return call()
        if part := first.numel() and _written_part(name, first.data, args[1:]):
            return faults.shield_part(*part, call)
        return faults.shield([first], call)


_checks = functools.cache(_Checks)


def checked(function: Callable[..., Any], faults: Faults) -> Callable[..., Any]:
    """`function`, with every operator under it that has a rule checked, and shielded if it writes."""
    checks = _checks()

    def call(*args: Any, **kwargs: Any) -> Any:
        checks.faults = faults
        checks.interception.switch(True)
        try:
            return function(*args, **kwargs)
        finally:
            checks.interception.switch(False)

    return call
