"""Rewrites a step for a share of the batch, or refuses it where the shares would not add up to the whole.

The step has been recorded twice, on the whole batch and on the share, so the shapes that differ show where
the rows are. Every tensor is then one of three kinds:

- SHARED does not depend on the batch, and is the same on every replica.
- `Rows` holds the replica's own rows along one dimension.
- MEAN is the replica's estimate of a value of the whole batch: the replicas' average is that value. A mean
  over the rows is one, and so is a sum once it is scaled up. Only linear operations keep that true.

An operation on rows must be known to treat each row by itself. Anything else is refused by name.
"""

import math
from typing import Any, NamedTuple, NoReturn

from torchyard.engine import allowlist, operations, traits
from torchyard.engine.allowlist import words
from torchyard.wire.program import operation_references, output_names, references

SHARED, MEAN = "shared", "mean"


class Rows(NamedTuple):
    dim: int
    lead: int = 1
    """How often the rows come round in that dimension, as after merging (time, batch) into one."""


Kind = Rows | str
Op = dict[str, Any]

_DROPOUTS = words("dropout alpha_dropout feature_dropout feature_alpha_dropout native_dropout rrelu")
_POINTWISE = (allowlist.POINTWISE | allowlist.OPERATORS | _DROPOUTS) | words("""
    alias celu clone contiguous copy data detach elu gelu hardsigmoid hardswish hardtanh leaky_relu
    log_sigmoid mish relu6 selu silu softplus softshrink threshold to
""")
_RESHAPES = words("flatten reshape reshape_as squeeze unflatten unsqueeze view view_as")
_FILLS = (traits.DRAWS - {"randperm"}) | words("""
    empty empty_like expand expand_as broadcast_to broadcast_tensors full full_like new_empty new_full new_ones
    new_zeros ones ones_like zeros zeros_like
""")
# These can mix rows only by changing their number, which the result's shape shows.
_SHAPE_TELLS = words("""
    T addmm all amax amin any argmax argmin baddbmm bmm chunk einsum embedding linear logsumexp mT matmul
    __matmul__ max mean min mm movedim mv norm one_hot permute prod select split split_with_sizes stack std sum
    swapaxes t transpose unbind var vector_norm cosine_similarity pairwise_distance
""")
# These need the rows in the first of several dimensions.
_LAYERS = (
    "conv",
    "pool",
    "upsample",
    "group_norm",
    "instance_norm",
    "batch_norm",
    "pixel_",
    "pad",
    "prelu",
    "_cell",
)
_RECURRENT = words("gru lstm rnn_relu rnn_tanh")
# These work along a dimension, which must not be the rows': its position among the arguments, and its default.
_ALONG = {
    **dict.fromkeys(words("softmax log_softmax cumsum cumprod sort argsort glu flip gather"), (1, -1)),
    **dict.fromkeys(words("cat concat concatenate narrow"), (1, 0)),
    "topk": (2, -1),
    "layer_norm": (99, -1),
    "rms_norm": (99, -1),
}
# The position of each loss's `reduction`, which is 0 for none, 1 for the mean and 2 for the sum.
_LOSSES = {
    **dict.fromkeys(words("mse_loss l1_loss smooth_l1_loss huber_loss kl_div soft_margin_loss"), 2),
    **dict.fromkeys(words("cross_entropy_loss nll_loss_nd binary_cross_entropy hinge_embedding_loss"), 3),
    **dict.fromkeys(words("binary_cross_entropy_with_logits margin_ranking_loss cosine_embedding_loss"), 4),
    "poisson_nll_loss": 5,
    "multi_margin_loss": 5,
    "triplet_margin_loss": 7,
}
_LINEAR = _RESHAPES | words("""
    add sub rsub neg __add__ __radd__ __iadd__ __sub__ __rsub__ __isub__ __neg__ alias clone contiguous data
    detach mean stack sum
""")
_SCALINGS = words("mul __mul__ __rmul__ __imul__")
_DIVISIONS = words("div true_divide __truediv__ __itruediv__ __getitem__")


class Unsplittable(Exception):
    """Its arguments are what the step does, with advice after a semicolon, and the line where it does it."""


def _argument(op: Op, position: int, name: str, default: Any = None) -> Any:
    args = op.get("args", [])
    return args[position] if len(args) > position else op.get("kwargs", {}).get(name, default)


class Split:
    """`program` is the step for the part's rows, and `outputs` has the kind of each of its outputs."""

    def __init__(self, whole: dict[str, Any], part: dict[str, Any]) -> None:
        self._whole, self._part = whole, part
        source = whole["program"]
        self._kinds: dict[str, Kind] = dict.fromkeys(source["inputs"], Rows(0))
        self._ops: list[Op] = []
        self._line = "the step"
        self._backward_seen = False
        if _outline(source) != _outline(part["program"]):
            self._refuse("does other operations on a smaller batch; do the same for any number of rows")
        for op, own in zip(source["ops"], part["program"]["ops"], strict=True):
            self._line = op.get("line", self._line)
            self._add(op, own)
        self.program = source | {"ops": self._ops}
        self.outputs = [self._kinds.get(name, SHARED) for name in source["outputs"]]
        if any(isinstance(kind, Rows) and kind.lead > 1 for kind in self.outputs):
            self._refuse("returns a tensor whose rows are merged into an earlier dimension; reshape it first")

    def _refuse(self, what: str) -> NoReturn:
        raise Unsplittable(what, self._line)

    def _shape(self, name: str) -> list[int]:
        return list(self._whole["forms"][name][0])

    def _varying(self, name: str) -> list[int]:
        """The dimensions whose size depends on the number of rows."""
        pairs = zip(self._shape(name), self._part["forms"][name][0], strict=False)
        return [dim for dim, (whole, part) in enumerate(pairs) if whole != part]

    def _add(self, op: Op, own: Op) -> None:
        if op["op"] in ("step", "backward", "grad", "autograd_grad", "manual_seed", "seed_generator"):
            self._check_training(op)
            self._ops.append(op)
            return
        operation = operations.find(op["op"])
        stem = operation.stem or operation.name
        used = list(operation_references(op))
        kinds = [self._kinds.get(name, SHARED) for name in used]
        made = [name for name in output_names(op) if name is not None]
        rows = {name: kind for name, kind in zip(used, kinds, strict=True) if isinstance(kind, Rows)}
        writes = operation.in_place or stem in ("set_data", "set_grad") or "out" in op.get("kwargs", {})
        if writes and set(kinds) - {SHARED}:
            if kinds[0] == SHARED or "out" in op.get("kwargs", {}):
                self._refuse("writes values from the batch into another tensor; return them")
            made = used[:1]
        if MEAN in kinds:
            self._check_linear(op, stem, kinds, made)
            self._kinds.update(dict.fromkeys(made, MEAN))
            self._ops.append(op)
        elif any(map(self._varying, made)):
            self._check_row_wise(op, stem, rows)
            self._kinds.update(
                {name: self._rows_of(name, stem, rows) for name in made if self._varying(name)}
            )
            # A number in arithmetic, such as len(x), must be the whole batch's; a size must be the part's.
            self._ops.append(op if stem in _POINTWISE or stem in _LOSSES else own)
        elif rows and made and stem not in _FILLS - traits.DRAWS:
            self._add_reduction(op, stem, made[0])
        elif (made or writes) and (stem in traits.DRAWS or stem in _DROPOUTS):
            self._refuse(f"draws with {stem} once for the whole batch; draw a value for each row")
        else:
            self._ops.append(own if rows else op)

    def _check_training(self, op: Op) -> None:
        if op["op"] == "backward":
            if self._backward_seen:
                self._refuse("calls backward() twice; add the losses, or prepare a step for each")
            self._backward_seen = True
            args = op.get("args", [])
            if any(isinstance(self._kinds.get(name), Rows) for name in operation_references(op)):
                self._refuse("calls backward() on rows of the batch; take their mean or sum first")
            if list(references(args[1:2], "")) or _argument(op, 3, "create_graph"):
                self._refuse("calls backward() with a gradient or with create_graph; call it on a plain loss")
        elif op["op"] == "grad":
            if op["args"][0]["ref"] not in self._whole["program"]["parameters"]:
                self._refuse("reads the .grad of a tensor that it made; read only those of parameters")
        elif op["op"] != "step":
            self._refuse(f"calls {op['op'].replace('d_grad', 'd.grad')}; do that outside the step")

    def _check_linear(self, op: Op, stem: str, kinds: list[Kind], made: list[str]) -> None:
        alone = kinds.count(MEAN) == 1
        first = isinstance(_argument(op, 0, ""), dict) and kinds[0] == MEAN
        linear = (
            stem in _LINEAR
            or (stem in _SCALINGS and alone)
            or (stem in _DIVISIONS and alone and first and not op.get("kwargs"))
            or (stem == "to" and all("float" in self._whole["forms"][name][1] for name in made))
        )
        if any(isinstance(kind, Rows) for kind in kinds):
            self._refuse("applies a mean or sum of the whole batch to its rows; compute that before the step")
        if made and not linear:
            self._refuse(f"calls {stem} on a mean or sum of the whole batch; return that, and go on outside")

    def _check_row_wise(self, op: Op, stem: str, rows: dict[str, Rows]) -> None:
        if stem.endswith("batch_norm") and _argument(op, 5, "training"):
            self._refuse(
                "trains batch norm, which needs the whole batch; use GroupNorm, LayerNorm or eval mode"
            )
        if (
            stem == "instance_norm"
            and _argument(op, 3, "running_mean")
            and _argument(op, 5, "use_input_stats")
        ):
            self._refuse("keeps running statistics of the whole batch; set track_running_stats=False")
        if not self._is_row_wise(op, stem, rows):
            self._refuse(f"calls {stem} in a way that may mix the batch's rows, which replicas cannot do")

    def _is_row_wise(self, op: Op, stem: str, rows: dict[str, Rows]) -> bool:
        if stem in _FILLS:
            return True
        if not rows:
            return False
        name, (dim, lead) = next(iter(rows.items()))
        ndim = len(self._shape(name))
        if any(other.lead != lead for other in rows.values()):
            return False
        if stem in _ALONG:
            position, default = _ALONG[stem]
            along = _argument(op, position, "dims" if stem == "flip" else "dim", default)
            along = along.get("tuple") if isinstance(along, dict) else along
            dims = (
                along if isinstance(along, list) else [along, *op["args"][2:]] if stem == "flip" else [along]
            )
            return all(isinstance(each, int) and each % ndim != dim for each in dims)
        if stem == "__getitem__":  # a table looked up by rows, or rows indexed by no tensor
            return op["args"][0].get("ref") not in rows or not list(references(op["args"][1:], ""))
        if stem == "scaled_dot_product_attention":
            return dim < ndim - 2
        if stem in _RECURRENT:
            return dim == (0 if _argument(op, 8, "batch_first") else 1)
        if stem in _LOSSES or any(word in stem for word in _LAYERS):
            return dim == 0 and (ndim > 1 or stem in _LOSSES)
        return stem in _POINTWISE or stem in _RESHAPES or stem in _SHAPE_TELLS

    def _rows_of(self, name: str, stem: str, rows: dict[str, Rows]) -> Rows:
        dim, *more = self._varying(name)
        shape, lead = self._shape(name), 1.0
        if rows:
            source, kind = next(iter(rows.items()))
            lead = kind.lead
            if stem in _RESHAPES:
                lead = lead * math.prod(self._shape(source)[: kind.dim]) / math.prod(shape[:dim])
        in_proportion = (
            shape[dim] * self._part["rows"] == self._part["forms"][name][0][dim] * self._whole["rows"]
        )
        if more or not in_proportion or lead % 1 or shape[dim] % (lead * self._whole["rows"]):
            self._refuse(f"calls {stem} in a way that mixes the batch's rows, which replicas cannot do")
        return Rows(dim, int(lead))

    def _add_reduction(self, op: Op, stem: str, name: str) -> None:
        if stem in _LOSSES:
            sums = _argument(op, _LOSSES[stem], "reduction", 1) == 2
        elif stem in ("mean", "sum"):
            sums = stem == "sum"
        else:
            self._refuse(f"calls {stem} across the batch's rows; use a mean or a sum, or return the rows")
        if stem in ("cross_entropy_loss", "nll_loss_nd"):
            if self._kinds.get(op["args"][0]["ref"], Rows(0))[0] != 0:
                self._refuse("takes the batch's rows for classes; put the rows first")
            if not sums:
                if _argument(op, 2, "weight") is not None or _argument(op, 4, "ignore_index", -100) != -100:
                    advice = 'use reduction="sum", and divide by a number'
                    self._refuse(f"takes a mean loss with class weights or ignore_index; {advice}")
                self._ops.append({"op": "refuse_ignored", "args": op["args"][1:2], "line": self._line})
        self._kinds[name] = MEAN
        if sums:
            scale = self._whole["rows"] / self._part["rows"]
            own = f"{name} of a part"
            self._ops += [
                op | {"out": own},
                op | {"op": "Tensor.mul", "args": [{"ref": own}, scale], "kwargs": {}},
            ]
        else:
            self._ops.append(op)


def _outline(program: dict[str, Any]) -> list[Any]:
    ops = [(op["op"], op.get("out"), list(operation_references(op))) for op in program["ops"]]
    return [ops, program["parameters"], program["state"], program["outputs"]]
