"""What a recording shows of how its step trains, for the notices of silent mistakes."""

from typing import Any

from torchyard.wire.program import operation_references
from torchyard_client.compiled.recorder import Recorder
from torchyard_client.core.internals import id_of
from torchyard_client.explaining.training import PreparedUpdate

_CLEARING = ("zero_grads", "set_grad", "zero_", "fill_")
_CLIPPING = ("norm", "clamp_", "clamp_min_")


def _used(recorder: Recorder, ops: list[dict[str, Any]], grad: bool) -> set[int]:
    computing = (op for op in ops if op.get("grad", True) == grad and (op.get("out") or not grad))
    used = {name for op in computing for name in operation_references(op)}
    return {number for number, entry in recorder.outside.items() if entry.name in used}


def updates_of(recorder: Recorder, ops: list[dict[str, Any]]) -> list[PreparedUpdate]:
    names = {op["op"] for op in ops}
    may_clear = any(name.endswith(_CLEARING) for name in names) or (
        "grad" in names and not any(name.endswith(_CLIPPING) for name in names)
    )
    without_grad, with_grad = (_used(recorder, ops, grad) for grad in (False, True))
    updates = []
    for binding in recorder.optimizers:
        line = next(recorder.line_of(op) for op in ops if op["op"] == "step" and op["args"] == [binding.name])
        numbers = set(map(id_of, binding.params))
        keeps = (
            not may_clear
            and numbers.isdisjoint(recorder.cleared)
            and not numbers.isdisjoint(recorder.reached)
        )
        updates.append(PreparedUpdate(binding.optimizer, line, keeps, without_grad, with_grad))
    return updates
