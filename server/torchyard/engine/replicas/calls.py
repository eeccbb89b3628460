"""An operation of a recorded step, with the forms that its tensors had when it was recorded."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from torchyard.engine.ops import traits
from torchyard.engine.ops.allowlist import words
from torchyard.engine.ops.registry import OPERATIONS
from torchyard.wire.program import operation_references, output_names

Op = dict[str, Any]

DROPOUTS = words("dropout alpha_dropout feature_dropout feature_alpha_dropout native_dropout")
RECURRENT = words("gru lstm rnn_relu rnn_tanh")
# Elsewhere the same name may take other arguments, as `masked.sum` does, or mean something else.
_FAMILIAR = words("torch Tensor nn property special linalg.matmul linalg.norm linalg.vector_norm")


class Form(NamedTuple):
    shape: list[int]
    dtype: str
    strides: list[int]
    storage: int

    @property
    def is_integral(self) -> bool:
        return "float" not in self.dtype and "complex" not in self.dtype

    @property
    def is_dense(self) -> bool:
        """Whether its entries lie in memory without a gap, in whatever order."""
        span = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return span + 1 == math.prod(self.shape)


class Call:
    """`operands` names the tensor arguments in order, as often as each occurs."""

    def __init__(self, op: Op, forms: Mapping[str, Form]) -> None:
        self.op = op
        self.args: list[Any] = op.get("args", [])
        self.kwargs: dict[str, Any] = op.get("kwargs", {})
        self.operands: list[str] = list(operation_references(op))
        self.results: list[str] = [name for name in output_names(op) if name is not None]
        self.shapes = [forms[name].shape for name in self.operands]
        self.result_shapes = [forms[name].shape for name in self.results]
        operation = OPERATIONS.get(op["op"])
        self.is_pytorchs = bool(operation and operation.stem)
        self.in_place = bool(operation and operation.in_place) or op["op"] == "set_requires_grad"
        familiar = operation and _FAMILIAR & {op["op"], op["op"].partition(".")[0]}
        self.stem: str = operation.stem if operation and familiar else op["op"]

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        if len(self.args) > position:
            return self.args[position]
        return self.kwargs.get(name, self.kwargs.get("axis", default) if name == "dim" else default)

    @property
    def draws(self) -> bool:
        if self.stem in RECURRENT:
            return bool(self.argument(5, "dropout") and self.argument(6, "train"))
        if self.stem == "scaled_dot_product_attention":
            return bool(self.argument(4, "dropout_p"))
        return self.stem in traits.DRAWS or self.stem in DROPOUTS

    def on(self, operands: list[str]) -> Op:
        """The same operation on other tensors."""
        names = iter(operands)
        return self.op | {"args": _renamed(self.args, names), "kwargs": _renamed_each(self.kwargs, names)}


def _renamed(value: Any, names: Iterator[str]) -> Any:
    if isinstance(value, dict):
        return ref(next(names)) if "ref" in value else _renamed_each(value, names)
    return [_renamed(item, names) for item in value] if isinstance(value, list) else value


def _renamed_each(values: dict[str, Any], names: Iterator[str]) -> dict[str, Any]:
    return {key: _renamed(value, names) for key, value in values.items()}


def ref(name: str) -> dict[str, str]:
    return {"ref": name}


def is_ref(value: Any) -> bool:
    return isinstance(value, dict) and "ref" in value


def items(value: Any) -> list[Any]:
    """The members of a list, tuple or size, or else the value alone."""
    if isinstance(value, dict):
        value = value.get("tuple", value.get("size", value))
    return value if isinstance(value, list) else [value]
