"""The program format: a training step as data that JSON can express. docs/reference/programs.md describes it.

This module checks a program's structure. The engine checks its operations against the allow-list.
"""

from collections.abc import Iterator
from typing import Any

from torchyard.wire.catalog import OPTIMIZERS
from torchyard.wire.messages import MAX_DEPTH

VERSION = 2
"""Version 1 has no `label`, and is read as it is."""
LABELS = ("cpu", "cuda", "mps", "meta")
MAX_OPERATIONS = 100_000
MAX_NAME_LENGTH = 200

NAME_LISTS = ("inputs", "parameters", "state")
_PROGRAM_FIELDS = {"version", *NAME_LISTS, "optimizers", "ops", "outputs", "default_dtype"}
_OPERATION_FIELDS = {"op", "args", "kwargs", "out", "grad", "inference", "autocast", "label", "line"}


class ProgramError(ValueError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


def expect(value: Any, kind: type, field: str) -> Any:
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        words = {dict: "an object", list: "a list", str: "text", int: "a whole number", bool: "true or false"}
        raise ProgramError(field, "is missing" if value is None else f"must be {words[kind]}")
    return value


def expect_fields(value: Any, known: set[str], field: str) -> None:
    for name in expect(value, dict, field):
        if name not in known:
            raise ProgramError(f"{field}.{name!s:.50}", f"is not a field; use {', '.join(sorted(known))}")


def references(value: Any, field: str, depth: int = 0) -> Iterator[Any]:
    """The names that an argument value refers to."""
    if depth > MAX_DEPTH:
        raise ProgramError(field, f"is nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict) and "ref" in value:
        yield value["ref"]
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references(item, field, depth + 1)


def operation_references(operation: dict[str, Any], field: str = "") -> Iterator[Any]:
    return references([operation.get("args", []), list(operation.get("kwargs", {}).values())], field)


def output_names(operation: dict[str, Any]) -> list[Any]:
    """A name, or None, for each tensor in the operation's result."""
    names = operation.get("out", [])
    return names if isinstance(names, list) else [names]


def cleared_first(program: dict[str, Any]) -> set[str]:
    """The tensors whose gradients the step drops before it does anything else with gradients."""
    cleared: set[str] = set()
    for op in program["ops"]:
        if op["op"] in ("backward", "grad", "zero_grads", "step"):
            break
        if op["op"] == "clear_grads" and op.get("args"):
            cleared.update(references(op["args"], ""))
    return cleared


class _Names(set[str]):
    def define(self, name: Any, field: str) -> None:
        if not 0 < len(expect(name, str, field)) <= MAX_NAME_LENGTH:
            raise ProgramError(field, f"a name has 1 to {MAX_NAME_LENGTH} characters")
        if name in self:
            raise ProgramError(field, f"{name!r} is already defined")
        self.add(name)

    def use(self, name: Any, field: str) -> None:
        if expect(name, str, field) not in self:
            raise ProgramError(field, f"{name!r:.220} is not defined before this point")


def check_program(program: Any) -> None:
    expect_fields(program, _PROGRAM_FIELDS, "program")
    if expect(program.get("version"), int, "program.version") not in range(1, VERSION + 1):
        raise ProgramError("program.version", f"this server reads versions 1 to {VERSION}")
    expect(program.get("default_dtype", ""), str, "program.default_dtype")
    names = _Names()
    for role in NAME_LISTS:
        for index, name in enumerate(expect(program.get(role, []), list, f"program.{role}")):
            names.define(name, f"program.{role}[{index}]")
    optimizers = expect(program.get("optimizers", {}), dict, "program.optimizers")
    for name, optimizer in optimizers.items():
        _check_optimizer(optimizer, names, f"program.optimizers.{name!s:.50}")
    operations = expect(program.get("ops"), list, "program.ops")
    if len(operations) > MAX_OPERATIONS:
        raise ProgramError("program.ops", f"has {len(operations)} operations; the limit is {MAX_OPERATIONS}")
    for index, operation in enumerate(operations):
        _check_operation(operation, names, optimizers, f"program.ops[{index}]")
    for index, name in enumerate(expect(program.get("outputs"), list, "program.outputs")):
        names.use(name, f"program.outputs[{index}]")


def check_optimizer_kind(kind: Any, field: str) -> None:
    if expect(kind, str, field) not in OPTIMIZERS:
        raise ProgramError(field, f"must be one of {', '.join(OPTIMIZERS)}")


def _check_optimizer(optimizer: Any, names: _Names, field: str) -> None:
    expect_fields(optimizer, {"kind", "groups"}, field)
    check_optimizer_kind(optimizer.get("kind"), f"{field}.kind")
    for index, group in enumerate(expect(optimizer.get("groups"), list, f"{field}.groups")):
        where = f"{field}.groups[{index}]"
        for name in expect(expect(group, dict, where).get("params"), list, f"{where}.params"):
            names.use(name, f"{where}.params")


def _check_operation(operation: Any, names: _Names, optimizers: dict[str, Any], field: str) -> None:
    expect_fields(operation, _OPERATION_FIELDS, field)
    expect(operation.get("op"), str, f"{field}.op")
    args = expect(operation.get("args", []), list, f"{field}.args")
    expect(operation.get("kwargs", {}), dict, f"{field}.kwargs")
    for name, default in (("grad", True), ("inference", False), ("autocast", ""), ("line", "")):
        expect(operation.get(name, default), type(default), f"{field}.{name}")
    if operation.get("label", "cpu") not in LABELS:
        raise ProgramError(f"{field}.label", f"must be one of {', '.join(LABELS)}")
    if operation["op"] == "step" and not (
        len(args) == 1 and isinstance(args[0], str) and args[0] in optimizers
    ):
        raise ProgramError(f"{field}.args", "must hold the name of one of program.optimizers")
    for name in operation_references(operation, f"{field}.args"):
        names.use(name, f"{field}.args")
    for name in output_names(operation):
        if name is not None:
            names.define(name, f"{field}.out")
