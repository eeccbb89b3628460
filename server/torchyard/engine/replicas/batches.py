"""Finds the batch of a recorded step: in its arguments, or else where it draws one itself."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from torchyard.engine.ops import traits
from torchyard.engine.replicas.calls import Call, Form, is_ref, items


class Batch(NamedTuple):
    total: int
    names: set[str]
    """The tensors whose first dimension is the batch."""


def find_batch(program: dict[str, Any], forms: Mapping[str, Form]) -> Batch:
    calls = [Call(op, forms) for op in program["ops"]]
    tables = {*program["inputs"], *program["state"]}
    indices: list[str] = []
    looked_up, used = set(), set()
    for call in calls:
        index = _looked_up_by(call)
        if index and forms[index].shape and call.operands[0] in tables:
            indices.append(index)
            looked_up.add(call.operands[0])
            used.update(call.operands[1:])
        else:
            used.update(call.operands)
    arguments = [name for name in program["inputs"] if name in used or name not in looked_up]
    draws = [name for call in calls if call.stem in traits.DRAWS for name in call.results]
    for names in (arguments, indices, draws):
        if lengths := Counter(forms[name].shape[0] for name in names if forms[name].shape):
            ((total, _),) = lengths.most_common(1)
            return Batch(total, {name for name in names if forms[name].shape[:1] == [total]})
    raise ValueError(
        "Replicas split a batch, and this step has none. Pass it to prepare() as arguments, or draw it in the "
        "step, as in data[torch.randint(len(data), (64,))]"
    )


def _looked_up_by(call: Call) -> str | None:
    """The tensor that picks rows of the first operand."""
    if call.stem == "__getitem__" and is_ref(items(call.args[1])[0]):
        return call.operands[1]
    return call.operands[1] if call.stem == "index_select" and call.argument(1, "dim") == 0 else None
