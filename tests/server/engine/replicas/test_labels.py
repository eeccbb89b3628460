"""Wherever a rule says that an operation can be cut into rows, PyTorch's own samples must agree."""

import warnings

import pytest
import torch
from torch.overrides import TorchFunctionMode

from torchyard.engine.operations import OPERATIONS
from torchyard.engine.ops import operations, traits
from torchyard.engine.replicas import labels
from torchyard.engine.replicas.calls import Call, Form
from torchyard.engine.replicas.placing import MEAN, Rows, on_rows

NAMES = {operation.function: name for name, operation in OPERATIONS.items() if name[:2] != "F."}
# `writing` spells these anew for a replica, so the whole step is their test.
RESPELLED = {"broadcast_to", "expand", "reshape", "view"}


class Calls(TorchFunctionMode):
    """Notes the allowed operations that a sample comes down to."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in NAMES:
            self.seen.append((function, args, kwargs or {}))
        elif getattr(function, "__module__", None) in ("torch.nn.functional", "torch.functional"):
            with self, torch._C.DisableTorchFunctionSubclass():
                return torch.overrides.redispatch_function(function, types, args, kwargs)
        return function(*args, **(kwargs or {}))


def mapped(value, change):
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(mapped(item, change) for item in value)
    return change(value) if isinstance(value, torch.Tensor) else value


def spelled(value, tensors):
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return {"ref": str(len(tensors) - 1)}
    if isinstance(value, slice):
        return {"slice": [value.start, value.stop, value.step]}
    if isinstance(value, list | tuple):
        listed = [spelled(item, tensors) for item in value]
        return listed if isinstance(value, list) else {"tuple": listed}
    return {"ellipsis": True} if value is ... else value


def cuts_that_hold(function, args, kwargs):
    def results_on(operands):
        each = iter(operands)
        own_args, own_kwargs = mapped((args, kwargs), lambda _: next(each).clone())
        result = function(*own_args, **own_kwargs)
        return own_args[:1] if result is None else list(traits.tensors_in(result))

    operands = []
    op = {"op": NAMES[function], "args": spelled(list(args), operands)}
    op["kwargs"] = {name: spelled(value, operands) for name, value in kwargs.items()}
    whole = results_on(operands)
    sets = function is torch.Tensor.__setitem__
    everything = [*operands, *([] if sets else whole)]
    op["out"] = [str(index) for index in range(len(operands), len(everything))]
    call = Call(op, {str(i): Form(list(t.shape), "", [], i) for i, t in enumerate(everything)})
    weighs = "nll_loss" in call.stem or "cross_entropy_loss" in call.stem
    if (
        not whole
        or call.draws
        or call.stem in RESPELLED
        or "empty" in call.stem
        or (call.stem == "batch_norm" and args[5])
        or not traits.is_static(call.stem, False, args, kwargs)
    ):
        return
    for index, operand in enumerate(operands):
        for dim, total in enumerate(operand.shape):
            if total < 2 or not (placement := on_rows(call, index, Rows(dim), total)):
                continue
            if weighs and placement.reduces == "mean" and not operands[1].is_floating_point():
                continue
            shares = [(0, 1), (1, total - 1)]
            parts = [
                results_on(
                    tensor.narrow(kind.dim, *share) if isinstance(kind, Rows) else tensor
                    for tensor, kind in zip(operands, placement.operands, strict=True)
                )
                for share in shares
            ]
            kinds = placement.results or placement.operands[:1]
            for expected, kind, first, rest in zip(whole, kinds, *parts, strict=True):
                if kind != MEAN:
                    actual = torch.cat([first, rest], kind.dim)
                else:
                    actual = (
                        first + rest if placement.reduces == "sum" else (first + rest * (total - 1)) / total
                    )
                problem = f"{op} along {dim} of operand {index}, with shapes {call.shapes}"
                torch.testing.assert_close(actual, expected, equal_nan=True, msg=problem)
            yield call.stem


@pytest.mark.long
def test_every_cut_that_a_rule_allows_leaves_the_result_as_it_was():
    from torch.testing._internal.common_methods_invocations import op_db

    checked = set()
    for info in op_db:
        if torch.float64 not in info.supported_dtypes("cpu") or info.name.startswith(("jiterator", "torch.")):
            continue
        with warnings.catch_warnings(action="ignore"):
            for sample in info.sample_inputs("cpu", torch.float64):
                with Calls() as calls:
                    info.op(sample.input, *sample.args, **sample.kwargs)
                for function, args, kwargs in calls.seen:
                    known = operations.find(NAMES[function]).stem in labels._RULES
                    if known and all(t.layout is torch.strided for t in traits.tensors_in(args)):
                        checked.update(cuts_that_hold(function, args, kwargs))
    assert {"__getitem__", "conv2d", "cross_entropy_loss", "einsum", "layer_norm", "matmul", "pad"} <= checked
    assert len(checked) > 200
