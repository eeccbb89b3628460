"""The kinds of tensor that a replica holds, and which kinds an operation needs and gives.

- WHOLE is the same on every replica: a weight, or something that each has computed for the whole batch.
- `Rows` is the replica's own rows of the batch, along one dimension.
- MEAN is the replica's estimate of a value of the whole batch: the replicas' average is that value. A mean
  over the rows is one, and so is a sum once it is scaled up. Only linear operations keep that true.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from torchyard.engine.ops.allowlist import words
from torchyard.engine.replicas.calls import Call, Form, is_ref
from torchyard.engine.replicas.labels import labels_of

WHOLE, MEAN = "whole", "mean"


class Rows(NamedTuple):
    dim: int
    lead: int = 1
    """How often the rows come round in that dimension, as after merging (time, batch) into one."""


Kind = Rows | str


class Placement(NamedTuple):
    operands: Sequence[Kind]
    results: Sequence[Kind]
    reduces: str | None = None
    picks: bool = False
    """Its second operand counts the rows of its first."""


_LINEAR = words("alias clone contiguous data detach mean neg reshape stack sum to view __neg__")
_SUMS = words("add rsub sub __add__ __iadd__ __isub__ __radd__ __rsub__ __sub__")
_SCALINGS = words("mul __imul__ __mul__ __rmul__")
_OF_THE_FIRST = words("div true_divide __getitem__ __itruediv__ __truediv__")


def on_whole(call: Call) -> Placement:
    return Placement([WHOLE] * len(call.operands), [WHOLE] * len(call.results))


def on_means(call: Call, kinds: Sequence[Kind], forms: Mapping[str, Form]) -> Placement | None:
    """If the operation is linear in its estimates, and would not make more of them to average."""
    sizes = [math.prod(shape) for shape, kind in zip(call.shapes, kinds, strict=True) if kind == MEAN]
    made = [forms[name] for name in call.results or call.operands[:1]]
    first = kinds[0] == MEAN and bool(call.args) and is_ref(call.args[0])
    linear = (
        call.stem in _LINEAR
        or (call.stem in _SUMS and len(kinds) <= 2 and not is_ref(call.kwargs.get("alpha")))
        or (call.stem in _SCALINGS and len(sizes) == 1)
        or (call.stem in _OF_THE_FIRST and len(sizes) == 1 and first and not call.kwargs)
    )
    grows = call.stem != "stack" and any(math.prod(form.shape) > max(sizes) for form in made)
    reinterprets = call.stem == "view" and made[0].dtype != forms[call.operands[0]].dtype
    if not linear or grows or reinterprets or "out" in call.kwargs or any(form.is_integral for form in made):
        return None
    return Placement(kinds, [MEAN] * len(call.results))


def on_rows(call: Call, index: int, rows: Rows, total: int) -> Placement | None:
    """If the operation can do with only some `rows` of its operand `index`. The batch has `total`."""
    if call.stem in ("reshape", "view"):
        return _reshaping(call, rows, total)
    labels = labels_of(call)
    if labels is None or index >= len(labels.operands) or (label := labels.operands[index][rows.dim]) is None:
        return None
    kinds: list[Kind] = []
    operands = [*labels.operands, *[()] * (len(call.operands) - len(labels.operands))]
    for dims, shape in zip([*operands, *labels.results], [*call.shapes, *call.result_shapes], strict=True):
        if label not in dims:
            kinds.append(WHOLE)
        elif dims.count(label) == 1 and shape[dims.index(label)] == call.shapes[index][rows.dim]:
            kinds.append(Rows(dims.index(label), rows.lead))
        else:
            return None
    needed, given = kinds[: len(operands)], kinds[len(operands) :]
    if WHOLE not in given:
        return Placement(needed, given)
    return Placement(needed, [MEAN], labels.reduces) if labels.reduces else None


def end_to_end(call: Call, kinds: Sequence[Kind | None]) -> Placement | None:
    """`cat` along the rows, as of real and made-up samples, makes the rows come round once more for each."""
    parts = [kind for kind in kinds if isinstance(kind, Rows)]
    dim = call.argument(1, "dim", 0)
    if call.stem != "cat" or len(parts) < len(kinds) or type(dim) is not int or "out" in call.kwargs:
        return None
    dim %= len(call.result_shapes[0])
    if any(rows.dim != dim for rows in parts):
        return None
    rounds = {shape[dim] // rows.lead for shape, rows in zip(call.shapes, parts, strict=True)}
    return Placement(parts, [Rows(dim, sum(rows.lead for rows in parts))]) if len(rounds) == 1 else None


def _reshaping(call: Call, rows: Rows, total: int) -> Placement | None:
    (source,), (shape,) = call.shapes, call.result_shapes
    if call.kwargs or not isinstance(call.args[1], list) or not math.prod(source):
        return None  # a view as another dtype, or of nothing
    before = rows.lead * math.prod(source[: rows.dim])
    for dim in range(len(shape)):
        if before % math.prod(shape[:dim]) == 0 and math.prod(shape[: dim + 1]) % (before * total) == 0:
            return Placement([rows], [Rows(dim, before // math.prod(shape[:dim]))])
    return None
