"""Spells one placed operation for the replicas. Most stay as they are, on other tensors."""

from torchyard.engine.replicas.calls import Call, Op, is_ref, ref
from torchyard.engine.replicas.draft import Draft
from torchyard.engine.replicas.placing import MEAN, WHOLE, Placement, Rows


def write(draft: Draft, call: Call, placement: Placement) -> list[str]:
    """Gives the program's names for the results."""
    on_rows = any(isinstance(kind, Rows) for kind in placement.operands)
    if on_rows and call.draws:
        return _draw(draft, call, placement)
    names = [draft.get(*each) for each in zip(call.operands, placement.operands, strict=True)]
    if placement.picks:
        names[1] = draft.compute("shard.positions", names[1])
    for index, (name, kind) in enumerate(zip(call.operands, placement.operands, strict=True)):
        if kind == MEAN and draft.forms[name].is_integral:  # the estimate of a count is a float64
            dtype = draft.forms[(call.results or call.operands)[0]].dtype
            names[index] = draft.compute("Tensor.to", names[index], {"dtype": dtype})
    op = call.on(names)
    if (
        on_rows
        and call.stem in ("expand", "reshape", "view")
        and isinstance(rows := placement.results[0], Rows)
    ):
        op["args"][1][rows.dim] = -1
    elif on_rows and call.stem == "batch_norm" and call.argument(5, "training"):
        op["op"] = "shard.batch_norm"
        draft.meet()
    elif placement.reduces == "mean" and _takes_labels(draft, call):
        return [_mean_of_labels(draft, call, op)]
    results = draft.add(op, len(call.results))
    if placement.reduces == "sum":
        return [draft.compute("shard.scale_up", results[0], like=op)]
    return results


def _draw(draft: Draft, call: Call, placement: Placement) -> list[str]:
    """Each replica draws for the whole batch and keeps its rows, so the numbers are those of one device."""
    names = []
    for name, kind in zip(call.operands, placement.operands, strict=True):
        if isinstance(kind, Rows) and draft.homes[name] != WHOLE:
            names.append(draft.move("fill_up", draft.get(name, kind), name, kind))
        else:
            names.append(draft.get(name, WHOLE))
    drawn = draft.add(call.on(names), len(call.results))
    if call.in_place and isinstance(rows := placement.operands[0], Rows):
        own = draft.move("take", names[0], call.operands[0], rows)
        draft.compute("Tensor.copy_", draft.get(call.operands[0], rows), ref(own), like=call.op)
    kept = zip(drawn, call.results, placement.results, strict=True)
    return [draft.move("take", held_as, name, kind) for held_as, name, kind in kept if isinstance(kind, Rows)]


def _takes_labels(draft: Draft, call: Call) -> bool:
    return call.stem in ("cross_entropy_loss", "nll_loss_nd") and draft.forms[call.operands[1]].is_integral


def _mean_of_labels(draft: Draft, call: Call, op: Op) -> str:
    """With class weights or ignored labels, rows count unequally, so the mean is over the whole batch's weight."""
    labels, ignored = call.operands[1], call.argument(4, "ignore_index", -100)
    weights = ref(draft.get(call.operands[2], WHOLE)) if is_ref(call.argument(2, "weight")) else None
    if draft.homes[labels] == WHOLE:
        weight = draft.compute("shard.label_weight", draft.get(labels), weights, ignored)
    else:
        own = draft.compute("shard.label_weight", op["args"][1]["ref"], weights, ignored)
        dtype = "int64" if weights is None else "float64"
        weight = draft.compute("shard.average", draft.compute("shard.scale_up", own), {"dtype": dtype})
        draft.meet()
    smoothing = [call.argument(5, "label_smoothing", 0.0)] * (call.stem == "cross_entropy_loss")
    (losses,) = draft.add(op | {"args": [*op["args"][:2], weights, 0, ignored, *smoothing], "kwargs": {}})
    return draft.compute("shard.mean_loss", losses, ref(weight), like=op)
