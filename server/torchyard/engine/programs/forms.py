"""A step as the compiler is told of it: its operations and its tensors' forms, with no names, lines or values.

The compiled code takes the step's **operands**: its tensor arguments, the gradients that outlast a step, and the
optimizers' state. Numbers that may change, such as learning rates, come in one more tensor.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch

from torchyard.engine.programs.flat import FlatProgram
from torchyard.engine.tensors.describe import is_dense
from torchyard.wire import messages
from torchyard.wire.catalog import NOT_OPTIMIZER_SETTINGS
from torchyard.wire.program import NAME_LISTS, output_names

MAX_OPERATIONS = 5_000
_SCHEDULED = ("lr", "momentum", "betas", "weight_decay")
_NOT_SETTINGS = {*NOT_OPTIMIZER_SETTINGS, "initial_lr", "max_lr", "min_lr", "max_momentum", "base_momentum"}


class Uncompilable(Exception):
    """The message says why, as a clause. `at` is the index of the operation to blame."""

    def __init__(self, reason: str, at: int | None = None) -> None:
        super().__init__(reason)
        self.at = at


class Operands(NamedTuple):
    tensors: list[torch.Tensor]
    arguments: list[Any]
    """For each of the program's: the index of its tensor and that of its gradient, or the name of its type."""
    states: list[list[dict[str, int]]]
    """For each optimizer and parameter, the indices of its state's tensors."""


def argument_names(source: dict[str, Any]) -> list[str]:
    return [name for role in NAME_LISTS for name in source.get(role, [])]


def operands_of(program: FlatProgram) -> Operands:
    tensors: list[torch.Tensor] = []

    def add(tensor: torch.Tensor) -> int:
        tensors.append(tensor)
        return len(tensors) - 1

    arguments: list[Any] = []
    for name, value in program.arguments():
        if not isinstance(value, torch.Tensor):
            arguments.append(type(value).__name__)
        elif name in program.renewed or not value.is_leaf or value.grad is None:
            arguments.append((add(value), None))
        else:
            arguments.append((add(value), add(value.grad)))
    states = [
        [
            {key: add(value) for key, value in sorted(node.optimizer.state.get(param, {}).items())}
            for param in node.params
        ]
        for node in program.optimizers.values()
    ]
    return Operands(tensors, arguments, states)


def state_entries(
    optimizers: Iterable[str], states: list[list[dict[str, int]]], tensors: list[torch.Tensor]
) -> list[tuple[str, int, str, torch.Tensor]]:
    """The optimizers' state as a program binds it, from `Operands.states` and tensors in the operands' order."""
    return [
        (name, index, key, tensors[at])
        for name, parameters in zip(optimizers, states, strict=True)
        for index, state in enumerate(parameters)
        for key, at in state.items()
    ]


def _groups(program: FlatProgram) -> Iterator[dict[str, Any]]:
    return (group for node in program.optimizers.values() for group in node.optimizer.param_groups)


def _varies(name: str, value: Any) -> bool:
    """An optimizer takes another path for a momentum or a decay of zero."""
    return name in _SCHEDULED and (name == "lr" or value != 0)


def numbers_of(program: FlatProgram) -> list[float]:
    """The arguments that are numbers, and then the settings that a scheduler may change."""
    numbers = [value for _, value in program.arguments() if isinstance(value, int | float)]
    for group in _groups(program):
        for name in _SCHEDULED:
            if name in group and _varies(name, value := group[name]):
                numbers += value if isinstance(value, tuple) else (value,)
    return numbers


def fixed_settings(program: FlatProgram) -> list[dict[str, Any]]:
    """Each group's, with None for those that `numbers_of` gives."""
    return [
        {
            name: None if _varies(name, value) else value
            for name, value in group.items()
            if name not in _NOT_SETTINGS
        }
        for group in _groups(program)
    ]


def scheduled_in(settings: dict[str, Any]) -> list[str]:
    return [name for name in _SCHEDULED if settings.get(name, 0) is None]


def forms_of(tensors: list[torch.Tensor]) -> list[Any]:
    try:
        return [(t.shape, t.stride(), t.dtype, t.requires_grad, _is_plain(t)) for t in tensors]
    except RuntimeError:  # which has no strides
        raise Uncompilable("it uses a sparse or nested tensor") from None


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.is_leaf and not (tensor.is_inference() or tensor.is_neg())


def describe(program: FlatProgram, operands: Operands, device: torch.device, device_name: str) -> bytes:
    """The request for the compiler. Equal steps give equal bytes."""
    if len(program.source["ops"]) > MAX_OPERATIONS:
        raise Uncompilable(f"it has more than {MAX_OPERATIONS:,} operations")
    for tensor in operands.tensors:
        if not is_dense(tensor) or tensor.is_complex() or tensor.device.type != device.type:
            raise Uncompilable("it uses a sparse, nested, complex or meta tensor")
        if not _is_plain(tensor):
            raise Uncompilable("it uses a tensor that has a history, or was made in inference mode")
    settings = fixed_settings(program)
    values = [*numbers_of(program), *(value for group in settings for value in group.values())]
    if any(isinstance(value, torch.Tensor) for value in values):
        raise Uncompilable("one of its optimizer's settings is a tensor")
    forms = [
        [list(t.shape), list(t.stride()), str(t.dtype).removeprefix("torch."), t.requires_grad]
        for t in operands.tensors
    ]
    return messages.pack(
        {
            "program": _anonymous(program.source, iter(settings)),
            "forms": forms,
            "arguments": operands.arguments,
            "states": operands.states,
            "equal_counts": equal_counts(operands),
            "number_count": len(numbers_of(program)),
            "device": device.type,
            "device_name": device_name,
            "threads": torch.get_num_threads(),
        }
    )


def equal_counts(operands: Operands) -> list[list[int]]:
    """The optimizers' step counts, in sets of equal ones. Each set needs only one bias correction."""
    sets: dict[tuple[int, float], list[int]] = {}
    for optimizer, states in enumerate(operands.states):
        if places := [state["step"] for state in states if "step" in state]:
            counts = torch.stack([operands.tensors[at] for at in places]).tolist()
            for at, count in zip(places, counts, strict=True):
                sets.setdefault((optimizer, count), []).append(at)
    return list(sets.values())


def _anonymous(source: dict[str, Any], settings: Iterator[dict[str, Any]]) -> dict[str, Any]:
    given = argument_names(source)
    made = [name for op in source["ops"] for name in output_names(op) if name is not None]
    names = {name: f"t{index}" for index, name in enumerate(given + made)}
    optimizers = {name: f"o{index}" for index, name in enumerate(source.get("optimizers", {}))}

    def renamed(value: Any) -> Any:
        if isinstance(value, list):
            return [renamed(item) for item in value]
        if not isinstance(value, dict) or "data" in value:
            return value
        return {tag: names[item] if tag == "ref" else renamed(item) for tag, item in value.items()}

    def operation(op: dict[str, Any]) -> dict[str, Any]:
        out = op.get("out")
        args = [optimizers[op["args"][0]]] if op["op"] == "step" else renamed(op.get("args", []))
        return {
            **{field: op[field] for field in ("op", "grad", "inference", "autocast", "label") if field in op},
            "args": args,
            "kwargs": {name: renamed(value) for name, value in op.get("kwargs", {}).items()},
            "out": [names.get(name) for name in out] if isinstance(out, list) else names.get(out or ""),
        }

    def group(members: list[str]) -> dict[str, Any]:
        return dict(sorted(next(settings).items())) | {"params": [names[name] for name in members]}

    return {
        "version": 1,
        "inputs": [names[name] for name in given],
        "optimizers": {
            optimizers[name]: {"kind": it["kind"], "groups": [group(each["params"]) for each in it["groups"]]}
            for name, it in source.get("optimizers", {}).items()
        },
        "ops": [operation(op) for op in source["ops"]],
        "outputs": [names[name] for name in source["outputs"]],
        "default_dtype": source.get("default_dtype", "float32"),
    }
