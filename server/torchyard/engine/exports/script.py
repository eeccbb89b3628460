"""TorchScript. Each recorded call is traced, and a method is written that picks one and checks its guards.

That method is the only source that is generated here. Of the request it has only numbers and checked names.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from torchyard.engine.exports.replay import Call, Model, checked_name
from torchyard.engine.ops.context import Context
from torchyard.engine.tensors.arguments import named
from torchyard.wire.messages import MAX_DEPTH
from torchyard.wire.program import ProgramError, expect

MAX_METHODS = 32

_TEXT = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_ ./:-]{0,199}")
_FROZEN = "The model used the size or rank of its example input as a constant, and this input has another"
_FROZEN_DTYPE = "The model looked at the dtype of its example input, and this input has another"


def save(description: dict[str, Any], tensors: Sequence[Tensor], context: Context) -> bytes:
    model, sources = Model(description, tensors), []
    examples: dict[str, tuple[Tensor, ...]] = {}
    if len(description["methods"]) > MAX_METHODS:
        raise ProgramError("methods", f"a file has at most {MAX_METHODS}")
    for name, method in description["methods"].items():
        traced = []
        for recorded in method["calls"][:2]:
            call = Call(model, recorded, context)
            traced.append(inner := f"_traced_{len(examples)}")
            setattr(model, inner, _flat(call))
            examples[inner] = tuple(call.examples)
        sources.append(
            "".join(f"{line}\n" for line in _method(checked_name(name, "methods"), method, traced))
        )
    model.train(bool(description["training"]))
    module = torch.jit.trace_module(model, examples, check_trace=False)  # type: ignore[no-untyped-call]
    for inner, inputs in examples.items():  # the tracer writes some graphs that fail only when they are run
        getattr(module, inner)(*inputs)
    model._restore()
    for source in sources:
        module._actual_script_module.define(source)
    extra = {_text(name): expect(content, bytes, "extra") for name, content in description["extra"].items()}
    torch.jit.save(module, file := io.BytesIO(), extra)
    return _without_debug_records(file)


def _without_debug_records(file: io.BytesIO) -> bytes:
    """They have the paths and lines of the server's own code, which would be shown with every error."""
    with zipfile.ZipFile(file) as whole, zipfile.ZipFile(kept := io.BytesIO(), "w") as archive:
        for name in whole.namelist():
            if not name.endswith(".py.debug_pkl"):
                archive.writestr(zipfile.ZipInfo(name), whole.read(name))
    return kept.getvalue()


def _flat(call: Call) -> Callable[..., tuple[Tensor, ...]]:
    def run(*inputs: Tensor) -> tuple[Tensor, ...]:
        holds, outputs = call.run(inputs)
        return torch.ones((), dtype=torch.bool) if holds is None else holds, *outputs

    return run


def _text(text: Any) -> str:
    if not isinstance(text, str) or not _TEXT.fullmatch(text) or ".." in text:
        raise ValueError(
            f"A key or a file's name in TorchScript has letters, digits and `_ ./:-`, unlike {text!r:.100}"
        )
    return text


def _method(name: str, method: dict[str, Any], traced: list[str]) -> Iterator[str]:
    arguments = {checked_name(each, "arguments"): structure for each, structure in method["arguments"]}
    parameters = "".join(f", {each}: {_annotation(structure)}" for each, structure in arguments.items())
    yield f"def {name}(self{parameters}):"
    inputs: list[str] = []
    for each, structure in arguments.items():
        yield from _unpacked(each, structure, inputs)
    for each, rank in zip(inputs, method["ranks"], strict=False):
        yield f"    assert {each}.dim() == {expect(rank, int, 'ranks')}, {_FROZEN!r}"
    for each, dtype in zip(inputs, method.get("dtypes", ()), strict=False):
        yield f"    assert {each}.dtype == {named('dtype', dtype)}, {_FROZEN_DTYPE!r}"
    calls, training = (
        [f"self.{inner}({', '.join(inputs)})" for inner in traced],
        method["calls"][0]["training"],
    )
    is_first = "self.training" if training else "not self.training"
    if len(calls) == 1 and training is not None:
        yield f"    assert {is_first}, 'The model could be saved only in {'train' if training else 'eval'} mode'"
    yield f"    _out = {calls[0]}" + (f" if {is_first} else {calls[1]}" if len(calls) > 1 else "")
    yield f"    assert _out[0], {_FROZEN!r}"
    yield f"    return {_packed(method['calls'][0]['result'])}"


def _parts(structure: Any, depth: int) -> tuple[str, list[Any], list[Any]]:
    """The kind of a container, its keys as they are written, and its items."""
    ((kind, items),) = expect(structure, dict, "structure").items()
    if kind not in ("tuple", "list", "dict") or depth > MAX_DEPTH:
        raise ProgramError("structure", f"has tuples, lists and dicts, at most {MAX_DEPTH} deep")
    if kind != "dict":
        return kind, list(range(len(items))), items
    return (
        kind,
        [key if type(key) is int else repr(_text(key)) for key, _ in items],
        [item for _, item in items],
    )


def _annotation(structure: Any, depth: int = 0) -> str:
    if not isinstance(structure, dict):
        return "None" if structure is None else "Tensor"
    kind, keys, items = _parts(structure, depth)
    inner = [_annotation(item, depth + 1) for item in items]
    if kind == "tuple":
        return f"Tuple[{', '.join(inner) or '()'}]"
    item = inner[0] if inner else "Tensor"
    return (
        f"List[{item}]" if kind == "list" else f"Dict[{'int' if int in map(type, keys) else 'str'}, {item}]"
    )


def _unpacked(value: str, structure: Any, inputs: list[str], depth: int = 0) -> Iterator[str]:
    """Appends an expression for each of an argument's tensors to `inputs`, and gives the lines that check it."""
    if isinstance(structure, dict):
        _, keys, items = _parts(structure, depth)
        yield f"    assert len({value}) == {len(items)}, {_FROZEN!r}"
        for key, item in zip(keys, items, strict=True):
            yield from _unpacked(f"{value}[{key}]", item, inputs, depth + 1)
    elif structure is not None:
        inputs.append(value)


def _packed(structure: Any, depth: int = 0) -> str:
    if not isinstance(structure, dict):
        return "None" if structure is None else f"_out[{expect(structure, int, 'result') + 1}]"
    kind, keys, items = _parts(structure, depth)
    parts = [_packed(item, depth + 1) for item in items]
    if kind == "dict":
        return "{" + ", ".join(f"{key}: {part}" for key, part in zip(keys, parts, strict=True)) + "}"
    return f"[{', '.join(parts)}]" if kind == "list" else f"({''.join(f'{part}, ' for part in parts)})"
