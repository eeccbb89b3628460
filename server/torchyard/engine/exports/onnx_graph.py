"""ONNX, from PyTorch's TorchScript-based exporter."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from torchyard.engine.exports.replay import Broken, Call, Model
from torchyard.engine.exports.spellings import FOR_ONNX
from torchyard.engine.ops.context import Context
from torchyard.wire.program import ProgramError, expect

MAX_BYTES = 2**31 - 2**24
"""Of the weights. A protobuf message holds 2 GiB."""

_NEWEST_OPSET = 20  # that the exporter writes
_FROZEN = "an_input_has_a_size_that_the_model_was_not_exported_for"


class _Check(nn.Module):
    """ONNX cannot assert, so a broken guard is an index out of range, on which every output depends."""

    def forward(self, holds: Tensor, *outputs: Tensor) -> list[Tensor]:
        zero = torch.zeros(1, dtype=torch.int64).index_select(0, (~holds).long().view(1)).view(())
        return [
            each | zero.bool() if each.dtype is torch.bool else each + zero.to(each.dtype) for each in outputs
        ]


class _Call(Call):
    spellings = FOR_ONNX


class _Graph(Model):
    _call: Call

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        holds, outputs = self._call.run(inputs)
        # Its name is in that of the node that fails.
        return tuple(outputs if holds is None else self.get_submodule(_FROZEN)(holds, *outputs))


def _name(name: Any, field: str) -> str:
    if not (0 < len(expect(name, str, field)) <= 200 and name.isprintable()) or name.isdigit():
        raise ProgramError(field, f"{name!r:.100} must be 1 to 200 printable characters, and no number")
    return str(name)


def save(description: dict[str, Any], tensors: Sequence[Tensor], context: Context) -> bytes:
    import onnx  # here, since it is slow to import and few runs need it

    if (size := sum(tensor.nbytes for tensor in tensors)) > MAX_BYTES:
        raise ValueError(
            f"An ONNX file holds at most 2 GiB, and this model has {size / 2**30:.1f}. Use torch.jit.trace."
        )
    inputs, outputs = (
        [_name(name, role) for name in description[role]] for role in ("input_names", "output_names")
    )
    if len({*inputs, *outputs}) < len(inputs) + len(outputs):
        raise ValueError(
            f"Each input and output needs a name of its own, and they are {inputs} and {outputs}"
        )
    axes: dict[str, dict[int, str]] = {}
    for name, dim, label in description["dynamic_axes"]:
        if name not in inputs + outputs:
            raise ValueError(
                f"dynamic_axes names {name!r:.100}, and the inputs and outputs are {inputs + outputs}"
            )
        axes.setdefault(name, {})[expect(dim, int, "dynamic_axes")] = _name(label, "dynamic_axes")
    opset = expect(description["opset_version"] or _NEWEST_OPSET, int, "opset_version")
    if not 7 <= opset <= onnx.defs.onnx_opset_version():
        raise ValueError(f"opset_version is from 7 to {onnx.defs.onnx_opset_version()}, not {opset}")

    graph = _Graph(description, tensors)
    graph.add_module(_FROZEN, _Check())
    follows_sizes = bool(axes.keys() & inputs or description["has_shapes_from_values"])
    graph._call = call = _Call(graph, description, context, follows_sizes)
    for name, example in zip(inputs, call.examples, strict=True):
        if not all(-example.ndim <= dim < example.ndim for dim in axes.get(name, ())):
            raise ValueError(
                f"{name} has {example.ndim} dimensions, so its dynamic axes cannot be {list(axes[name])}"
            )
        axes[name] = {dim % example.ndim: label for dim, label in axes.get(name, {}).items()}
    if any(axes[name] for name in inputs):
        _try_other_sizes(call, [axes[name] for name in inputs])
        graph._restore()
    with _adjusted_exporter():
        torch.onnx.export(
            graph,
            tuple(call.examples),
            file := io.BytesIO(),  # type: ignore[arg-type]
            dynamo=False,
            input_names=inputs,
            output_names=outputs,
            dynamic_axes={name: each for name, each in axes.items() if each},
            opset_version=min(opset, _NEWEST_OPSET),
            training=torch.onnx.TrainingMode.TRAINING
            if description["training"]
            else torch.onnx.TrainingMode.EVAL,
            **{
                name: bool(description[name])
                for name in ("export_params", "do_constant_folding", "keep_initializers_as_inputs")
            },  # type: ignore[arg-type]
        )
    if opset <= _NEWEST_OPSET:
        return file.getvalue()
    newer = onnx.version_converter.convert_version(onnx.load_from_string(file.getvalue()), opset)
    newer.ir_version = max(newer.ir_version, onnx.helper.find_min_ir_version_for(newer.opset_import))
    return bytes(newer.SerializeToString())


@contextlib.contextmanager
def _adjusted_exporter() -> Iterator[None]:
    mark_inputs = torch._C._jit_pass_onnx_set_dynamic_input_shape

    def forget_sizes(graph: Any, axes: Any, names: Any) -> None:
        """Where it cannot infer a size, the exporter would take the example's, and fold that into constants."""
        for value in (value for node in graph.nodes() for value in node.outputs()) if axes else ():
            if isinstance(kind := value.type(), torch._C.TensorType) and kind.dim():
                value.setType(kind.with_sizes([None] * (kind.dim() or 0)))
        mark_inputs(graph, axes, names)

    # A failure would also put the whole graph in the server's log.
    with mock.patch.multiple(
        torch._C, _jit_pass_onnx_set_dynamic_input_shape=forget_sizes, _jit_onnx_log=mock.DEFAULT
    ):
        yield


def _try_other_sizes(call: Call, axes: Sequence[dict[int, str]]) -> None:
    """Say now if a dynamic axis was frozen. The file would only say so when it is given another size."""
    doubled = [
        example.repeat([2 if dim in dynamic else 1 for dim in range(example.ndim)])
        for example, dynamic in zip(call.examples, axes, strict=True)
    ]
    try:
        call.run(doubled)
    except Broken as broken:
        if broken.freezes:
            raise RuntimeError(
                f"This model cannot have these dynamic axes: at {call.source['ops'][call.failed_at or 0].get('line')}, "
                "it uses a size that depends on them as a plain number, as `int`, `range` and a loop do."
            ) from None
    except (RuntimeError, IndexError, ValueError):
        pass  # these sizes are too large for it in some other way, which says nothing about smaller ones
