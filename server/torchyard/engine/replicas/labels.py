"""Says along which dimensions an operation treats each entry by itself, with labels as `einsum` has them.

Cutting every operand and result along the dimension with one label leaves the operation true for the pieces.
A dimension labelled None cannot be cut, and nor can an operand past the end of the list. A rule may always
give up: the operation is then computed on the whole batch, which costs bytes but is never wrong.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import torch

from torchyard.engine.ops import allowlist, operations, traits
from torchyard.engine.ops.allowlist import words
from torchyard.engine.replicas.calls import DROPOUTS, RECURRENT, Call, is_ref, items
from torchyard.engine.tensors.arguments import Compiler

Dims = Sequence[Hashable]


class Labels(NamedTuple):
    operands: Sequence[Dims]
    results: Sequence[Dims]
    reduces: str | None = None
    """ "sum" or "mean", if that is what becomes of a label that the results lack."""


Rule = Callable[[Call], Labels | None]
_RULES: dict[str, Rule] = {}


def labels_of(call: Call) -> Labels | None:
    rule = _RULES.get(call.stem)
    named = sum(is_ref(item) for value in call.kwargs.values() for item in items(value))
    in_order = named < 2 or rule in (_pointwise, _attention)
    return rule(call) if rule and in_order and call.operands and "out" not in call.kwargs else None


def _rule(stems: str | Iterable[str]) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(words(stems) if isinstance(stems, str) else stems, rule))
        return rule

    return register


def _broadcast(shape: Sequence[int]) -> list[Hashable]:
    return [None if size == 1 else dim - len(shape) for dim, size in enumerate(shape)]


def _aligned(shape: Sequence[int], labels: Dims) -> list[Hashable]:
    """For a tensor that is broadcast to one with these labels."""
    return [None if size == 1 else labels[dim - len(shape)] for dim, size in enumerate(shape)]


def _except(shape: Sequence[int], dims: Iterable[int]) -> list[Hashable]:
    blocked = {dim % max(len(shape), 1) for dim in dims}
    return [None if dim in blocked else dim for dim in range(len(shape))]


def _first(shape: Sequence[int]) -> list[Hashable]:
    return _except(shape, range(1, len(shape)))


def _dims(value: Any) -> list[int] | None:
    return items(value) if all(type(dim) is int for dim in items(value)) and items(value) else None


_ELEMENTWISE = (allowlist.POINTWISE | allowlist.OPERATORS | DROPOUTS) | words("""
    alias broadcast_tensors broadcast_to celu clone complex contiguous copy data detach elu empty_like entr
    expand expit full_like gelu hardsigmoid hardswish hardtanh imag leaky_relu log_sigmoid make_leaf mish
    ones_like polar real relu6 repeat requires_grad selu set_requires_grad silu softplus softshrink threshold
    tile to xlog1py zeros_like
""")


# How many random numbers the draws among these use up does not depend on their arguments' values.
@_rule(_ELEMENTWISE | traits.DRAWS - {"binomial", "multinomial", "poisson"})
def _pointwise(call: Call) -> Labels | None:
    return Labels([*map(_broadcast, call.shapes)], [*map(_broadcast, call.result_shapes)])


@_rule("rrelu")
def _random_slopes(call: Call) -> Labels | None:
    """In training it draws only for the negative entries."""
    return None if call.argument(3, "training") else _pointwise(call)


@_rule("H T adjoint mH mT moveaxis movedim permute swapaxes swapdims t transpose")
def _transposition(call: Call) -> Labels | None:
    """On an empty tensor whose sizes are 0, 1, 2 and so on, the result's shape is its labels."""
    if call.in_place or len(call.operands) > 1:
        return None
    dims = range(len(call.shapes[0]))
    slots = [torch.empty(list(dims), device="cpu")]
    function = operations.find(call.op["op"]).function
    result = Compiler(slots, lambda tag, _: 0 if tag == "ref" else None).call(
        function, call.args, call.kwargs
    )
    return Labels([dims], [list(result(slots).shape)])


# The position, name and default of the dimensions along which each works.
_ALONG: dict[str, tuple[int, str, int | None]] = {
    **dict.fromkeys(
        words("""
            cummax cummin cumprod cumsum gather log_softmax logcumsumexp narrow scatter scatter_add
            scatter_reduce softmax
        """),
        (1, "dim", None),
    ),
    **dict.fromkeys(words("argsort glu sort"), (1, "dim", -1)),
    **dict.fromkeys(words("cat concat concatenate"), (1, "dim", 0)),
    **dict.fromkeys(words("chunk split split_with_sizes tensor_split"), (2, "dim", 0)),
    **dict.fromkeys(words("diff topk"), (2, "dim", -1)),
    **dict.fromkeys(words("repeat_interleave take_along_dim"), (2, "dim", None)),
    "flip": (1, "dims", None),
    "roll": (2, "dims", None),
    "unfold": (1, "dimension", None),
}


@_rule(_ALONG)
def _along(call: Call) -> Labels | None:
    varargs = call.stem == "flip" and len(call.args) > 2
    dims = _dims(call.args[1:] if varargs else call.argument(*_ALONG[call.stem]))
    if dims is None or any(len(shape) != len(call.shapes[0]) for shape in call.shapes):
        return None
    labels = _except(call.shapes[0], dims)
    results = [labels + [None] * (len(shape) - len(labels)) for shape in call.result_shapes]
    return Labels([labels] * len(call.operands), results)


@_rule("index_select")
def _index_select(call: Call) -> Labels | None:
    if not (dims := _dims(call.argument(1, "dim"))) or len(call.shapes[1]) != 1:
        return None
    labels = _except(call.shapes[0], dims)
    return Labels([labels, ["index"]], [["index" if label is None else label for label in labels]])


@_rule("stack")
def _stack(call: Call) -> Labels | None:
    if not (dims := _dims(call.argument(1, "dim", 0))):
        return None
    labels = _except(call.result_shapes[0], dims)
    return Labels([[label for label in labels if label is not None]] * len(call.operands), [labels])


# The position and default of `dim`. None stands for all.
_REDUCTIONS: dict[str, tuple[int, int | None]] = {
    **dict.fromkeys(
        words("""
            all amax amin any argmax argmin count_nonzero logsumexp max mean median min nanmean nansum prod
            select std std_mean sum var var_mean
        """),
        (1, None),
    ),
    **dict.fromkeys(words("norm vector_norm"), (2, None)),
    "unbind": (1, 0),
    "cosine_similarity": (2, 1),
    "pairwise_distance": (99, -1),
}


@_rule(_REDUCTIONS)
def _reduction(call: Call) -> Labels | None:
    if call.stem in ("max", "min") and len(call.operands) == 2:
        return _pointwise(call)
    position, default = _REDUCTIONS[call.stem]
    ndim = max(map(len, call.shapes))
    gone = {dim % max(ndim, 1) for dim in _dims(call.argument(position, "dim", default)) or range(ndim)}
    labels = [None if dim in gone else dim - ndim for dim in range(ndim)]
    if len(call.result_shapes[0]) < ndim:
        labels = [label for label in labels if label is not None]
    if len(call.result_shapes[0]) != len(labels) or call.kwargs.get("dtype") == {"dtype": "bool"}:
        return None  # more dimensions follow the first as arguments, or the sum is an `any`
    reduces = {"sum": "sum", "nansum": "sum", "mean": "mean"}.get(call.stem)
    return Labels([*map(_broadcast, call.shapes)], [labels] * len(call.results), reduces)


@_rule("__matmul__ addmm baddbmm bmm dot matmul mm mv")
def _product(call: Call) -> Labels | None:
    *added, left, right = call.shapes
    rows, columns = [-2][: len(left) - 1], [-1][: len(right) - 1]
    batch = len(call.result_shapes[0]) - len(rows) - len(columns) if call.results else 0

    def leading(shape: Sequence[int]) -> list[Hashable]:
        return _broadcast([*shape[:-2], 1, 1])[:-2]

    operands = [
        *map(_broadcast, added),
        [*leading(left), *rows, "inner"],
        [*leading(right), "inner", *columns],
    ]
    result = [*range(-2 - batch, -2), *rows, *columns]
    return None if call.in_place else Labels(operands, [result], None if added else "sum")


@_rule("einsum")
def _einsum(call: Call) -> Labels | None:
    if not isinstance(equation := call.argument(0, "equation"), str):
        return None
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))

    def spelled(term: str, shape: Sequence[int]) -> list[Hashable]:
        before, _, after = term.partition("...")
        labels = [*before, *range(len(before) + len(after) - len(shape), 0), *after]
        return [None if size == 1 else label for label, size in zip(labels, shape, strict=True)]

    operands = [spelled(*each) for each in zip(given.split(","), call.shapes, strict=True)]
    return Labels(operands, [spelled(wanted, call.result_shapes[0])], "sum")


@_rule("bilinear layer_norm linear multinomial one_hot pad constant_pad_nd rms_norm tril triu")
def _on_last_dimensions(call: Call) -> Labels | None:
    count = {"one_hot": 0, "tril": 2, "triu": 2}.get(call.stem, 1)
    if call.stem.endswith("norm"):
        count = len(items(call.argument(1, "normalized_shape")))
    elif "pad" in call.stem:
        count = len(items(call.argument(1, "pad"))) // 2
    kept = len(call.shapes[0]) - count
    labels = [_except(shape, range(kept, len(shape))) for shape in (call.shapes[0], *call.result_shapes)]
    if call.stem == "linear" and len(call.shapes) == 3:  # the bias is broadcast, and may have rows
        _, weight, bias = call.shapes
        if len(bias) > len(labels[1]):
            return None
        return Labels([labels[0], [None] * len(weight), _aligned(bias, labels[1])], labels[1:])
    return Labels(labels[:1] * (2 if call.stem == "bilinear" else 1), labels[1:])


@_rule("embedding")
def _embedding(call: Call) -> Labels | None:
    dims = range(len(call.shapes[1]))
    counts_words = call.argument(3, "scale_grad_by_freq")
    return None if counts_words else Labels([[None, None], dims], [[*dims, None]])


def _layer_ranks() -> dict[str, int]:
    """How many dimensions each layer's input has at least, if the first is a batch."""
    ranks = dict.fromkeys(words("batch_norm group_norm instance_norm prelu"), 2)
    ranks |= dict.fromkeys(words("channel_shuffle col2im"), 3)
    ranks |= dict.fromkeys(words("grid_sampler im2col pixel_shuffle pixel_unshuffle"), 4)
    for name in allowlist.FUNCTIONS | allowlist.NN:
        for space in (1, 2, 3):
            if f"{space}d" in name and name.startswith(("conv", "upsample", "_upsample")):
                ranks[name] = space + 2
            elif f"_pool{space}d" in name and "fractional" not in name:
                ranks[name] = space + 1
    return ranks


_LAYER_RANKS = _layer_ranks()


@_rule(_LAYER_RANKS)
def _layer(call: Call) -> Labels | None:
    """Batch norm is one of these because replicas have one of their own for training."""
    tracks = call.stem == "instance_norm" and call.argument(3, "running_mean")
    if len(call.shapes[0]) < _LAYER_RANKS[call.stem] or (tracks and call.argument(5, "use_input_stats")):
        return None
    batched = call.shapes[: 2 if call.stem == "grid_sampler" else 1]
    return Labels([*map(_first, batched)], [*map(_first, call.result_shapes)])


@_rule(RECURRENT | {f"{name}_cell" for name in RECURRENT})
def _recurrence(call: Call) -> Labels | None:
    states = len(call.results) - (call.stem in RECURRENT)
    if call.stem not in RECURRENT:
        return Labels([[0, None]] * (1 + states), [[0, None]] * states)
    if len(call.shapes[0]) != 3:
        return None
    sequence = [0, None, None] if call.argument(8, "batch_first") else [None, 0, None]
    labels = [sequence, *[[None, 0, None]] * states]
    return Labels(labels, labels)


@_rule("scaled_dot_product_attention")
def _attention(call: Call) -> Labels | None:
    *operands, result = (_broadcast([*shape[:-2], 1, 1]) for shape in (*call.shapes, *call.result_shapes))
    return Labels(operands, [result])


# The position of each loss's `reduction`.
_POINTWISE_LOSSES = {
    **dict.fromkeys(words("huber_loss kl_div l1_loss mse_loss smooth_l1_loss soft_margin_loss"), 2),
    **dict.fromkeys(words("binary_cross_entropy hinge_embedding_loss"), 3),
    **dict.fromkeys(words("binary_cross_entropy_with_logits margin_ranking_loss"), 4),
    "poisson_nll_loss": 5,
}
# And for a loss of each row, how many of its tensors have rows.
_ROW_LOSSES = {
    "cosine_embedding_loss": (4, 3),
    "cross_entropy_loss": (3, 2),
    "multi_margin_loss": (5, 2),
    "multilabel_margin_loss": (2, 2),
    "nll_loss_nd": (3, 2),
    "triplet_margin_loss": (7, 3),
}


@_rule([*_POINTWISE_LOSSES, *_ROW_LOSSES])
def _loss(call: Call) -> Labels | None:
    if call.stem in _POINTWISE_LOSSES:
        position, label, shapes = _POINTWISE_LOSSES[call.stem], _broadcast, call.shapes
    else:
        (position, count), label = _ROW_LOSSES[call.stem], _first
        shapes = call.shapes[:count]
        if len(shapes[0]) < 2 or (count == 3 and any(len(shape) > 2 for shape in shapes)):
            return None
    reduces = {1: "mean", 2: "sum"}.get(call.argument(position, "reduction", 1))
    return Labels([*map(label, shapes)], [*map(label, call.result_shapes)], reduces)


@_rule("__getitem__ __setitem__")
def _indexing(call: Call) -> Labels | None:
    shape, *others = call.shapes
    index = call.args[1]
    parts = index["tuple"] if isinstance(index, dict) and "tuple" in index else [index]
    values = [others.pop()] if call.in_place and is_ref(call.args[2]) else []
    if call.in_place and others:
        return None  # the index may be a mask
    ellipsis = [isinstance(part, dict) and "ellipsis" in part for part in parts]
    left = len(shape) - sum(part is not None for part in parts) + sum(ellipsis)
    at = ellipsis.index(True) if any(ellipsis) else len(parts)
    source: list[Hashable] = []
    result: list[Hashable] = []
    tensors: list[Dims] = []
    places: list[int] = []  # of the tensors and lists, which are broadcast together
    rank = 0
    for part in [*parts[:at], *[{"slice": [None] * 3}] * left, *parts[at + 1 :]]:
        if part is None:
            result.append(None)
        elif type(part) is int:
            source.append(None)
        elif isinstance(part, dict) and "slice" in part:
            start, stop, step = part["slice"]
            takes_all = start in (None, 0) and stop is None and step in (None, 1)
            source.append(len(source) if takes_all else None)
            result.append(source[-1])
        elif is_ref(part) and others[len(tensors)]:
            tensors.append(_broadcast(others[len(tensors)]))
            source.append(None)
            places, rank = [*places, len(result)], max(rank, len(tensors[-1]))
        elif isinstance(part, list) and not others and all(type(item) is int for item in part):
            source.append(None)
            places, rank = [*places, len(result)], max(rank, 1)
        else:
            return None
    at = places[0] if len(set(places)) == 1 else 0
    result[at:at] = range(-rank, 0)
    if not call.in_place:
        return Labels([source, *tensors], [result])
    if any(len(value) > len(result) for value in values):
        return None
    return Labels([source, *(_aligned(value, result) for value in values)], [])
