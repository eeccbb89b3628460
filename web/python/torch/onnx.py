"""`torch.onnx.export`. A call of the model is recorded here, and PyTorch's exporter runs on the engine."""

import enum
import functools
import importlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._refusals import missing_from
from torch.utils._pytree import tree_leaves

from torchyard_client.exporting import files

__getattr__ = missing_from(__name__)

# These choose how PyTorch goes about it, or what it reports, and not what the file computes.
_WITHOUT_EFFECT = {
    "artifacts_dir", "autograd_inlining", "custom_opsets", "dump_exported_program", "export_modules_as_functions",
    "external_data", "fallback", "optimize", "profile", "report", "verbose", "verify",
}  # fmt: skip
_exporting: list[None] = []


class TrainingMode(enum.Enum):
    EVAL, PRESERVE, TRAINING = range(3)


class OperatorExportTypes(enum.Enum):
    ONNX = 0


class ONNXProgram:
    def __init__(self, content: bytearray) -> None:
        self._content = content

    def save(self, destination: Any, **options: Any) -> None:
        files.write(self._content, destination)

    def optimize(self) -> None:
        """Its constants are folded already."""

    @property
    def model_proto(self) -> Any:
        return importlib.import_module("onnx").load_from_string(bytes(self._content))


def is_in_onnx_export() -> bool:
    return bool(_exporting)


def export(
    model: Any,
    args: Any = (),
    f: Any = None,
    export_params: bool = True,
    *,
    kwargs: dict[str, Any] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    dynamic_axes: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    training: TrainingMode = TrainingMode.EVAL,
    do_constant_folding: bool = True,
    keep_initializers_as_inputs: bool | None = False,
    operator_export_type: OperatorExportTypes = OperatorExportTypes.ONNX,
    dynamo: bool = True,
    **options: Any,
) -> ONNXProgram | None:
    """Write a model as an ONNX file, to a path or a file object. It is in eval mode there, unless `training` is set."""
    if unknown := [
        name for name, value in options.items() if name not in _WITHOUT_EFFECT and value is not None
    ]:
        raise TypeError(f"torch.onnx.export takes no argument {unknown[0]!r} in Torchyard")
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"torch.onnx.export takes a torch.nn.Module, not a {type(model).__name__}")
    args = args if isinstance(args, tuple) or (dynamo and isinstance(args, list)) else (args,)
    if not dynamo and kwargs is None and args and isinstance(args[-1], dict):
        args, kwargs = args[:-1], args[-1]
    args, kwargs = files.own_copies((tuple(args), kwargs or {}))
    named = files.named_arguments(model.forward, args, kwargs)
    inputs = dict(each for name, value in named.items() for each in _named_tensors(name, value))
    names = _names("input", input_names, list(inputs))

    is_training = model.training if training is TrainingMode.PRESERVE else training is TrainingMode.TRAINING
    modes = [part.training if training is TrainingMode.PRESERVE else is_training for part in model.modules()]
    _exporting.append(None)
    try:
        with files.in_modes(model, modes):
            recording = files.record_call(
                functools.partial(model, *args, **kwargs), [*inputs.values()], "ONNX"
            )
    finally:
        _exporting.pop()
    defaults = ["output", *(f"output_{at}" for at in range(1, len(recording.program["outputs"])))]
    axes = {name: _named_axes(name, each) for name, each in (dynamic_axes or {}).items()}
    if dynamic_shapes:
        axes |= _axes_of_shapes(dynamic_shapes, named, names)
    request = files.Request(model)
    description = request.call(recording) | {
        "input_names": names,
        "output_names": _names("output", output_names, defaults),
        "dynamic_axes": [[name, *axis] for name, each in axes.items() for axis in each.items()],
        "has_shapes_from_values": recording.has_shapes_from_values,
        "opset_version": opset_version,
        "training": is_training,
        "export_params": bool(export_params),
        "do_constant_folding": bool(do_constant_folding),
        "keep_initializers_as_inputs": bool(keep_initializers_as_inputs),
    }
    program = ONNXProgram(request.send("export_onnx", description))
    if f is not None:
        program.save(f)
    return program if dynamo else None


def _named_tensors(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Any other argument is a constant of the file."""
    if torch.is_tensor(value):
        yield name, value
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _named_tensors(f"{name}_{key}", item)


def _names(role: str, given: Sequence[str] | None, defaults: list[str]) -> list[str]:
    if isinstance(given, str):
        raise TypeError(f"{role}_names is a list of names, not the string {given!r}")
    if len(names := list(given or ())) > len(defaults):
        raise RuntimeError(
            f"number of {role} names provided ({len(names)}) exceeded number of {role}s ({len(defaults)})"
        )
    return names + defaults[len(names) :]


def _named_axes(tensor: str, axes: Any) -> dict[int, str]:
    named = axes if isinstance(axes, Mapping) else dict.fromkeys(axes, "")
    return {dim: getattr(name, "name", name) or f"{tensor}_dim_{dim}" for dim, name in named.items()}


def _axes_of_shapes(shapes: Any, named: dict[str, Any], names: list[str]) -> dict[str, dict[int, str]]:
    """`dynamic_shapes` is laid out as the arguments are, by their names or their order."""
    if isinstance(shapes, Mapping) and (unknown := shapes.keys() - named.keys()):
        raise ValueError(
            f"dynamic_shapes names {', '.join(map(str, unknown))}, and the arguments are {', '.join(named)}"
        )
    by_argument = shapes if isinstance(shapes, Mapping) else dict(zip(named, shapes, strict=False))
    each_input = [each for name, value in named.items() for each in _shapes_for(value, by_argument.get(name))]
    return {
        name: _named_axes(
            name, {dim: size for dim, size in shape.items() if not isinstance(size, int | None)}
        )
        for name, shape in zip(names, each_input, strict=True)
    }


def _shapes_for(value: Any, shapes: Any) -> Iterator[Mapping[int, Any]]:
    if shapes is None:
        yield from ({} for leaf in tree_leaves(value) if torch.is_tensor(leaf))
    elif torch.is_tensor(value):
        yield shapes if isinstance(shapes, Mapping) else dict(enumerate(shapes))
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _shapes_for(item, shapes[key])
