"""What the two formats share: recording a model as a tracer would see it, and getting the engine's file."""

import contextlib
import copy
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from torchyard_client.core import reading
from torchyard_client.core.dispatch import query
from torchyard_client.core.internals import id_of
from torchyard_client.core.keys import Loose
from torchyard_client.exporting.recorder import Recording, record


def own_copies(arguments: Any) -> Any:
    """So that no input is another one, or a weight, too."""
    return tree_map_only(
        torch.Tensor, lambda tensor: tensor.detach().as_subclass(torch.Tensor).clone(), arguments
    )


def sharing_copy(module: Any) -> Any:
    """Other modules with the same tensors, so that their modes and attributes go their own way."""
    twins = {id(part): object.__new__(type(part)) for part in module.modules()}
    for part in module.modules():
        state: dict[str, Any] = {
            name: copy.copy(each) if isinstance(each, dict | list | set) else each
            for name, each in vars(part).items()
        }
        state["_modules"].update(
            {name: twins[id(child)] for name, child in part._modules.items() if child is not None}
        )
        vars(twins[id(part)]).update(state)
    return twins[id(module)]


def record_call(call: Callable[[], Any], inputs: Sequence[Any], format: str) -> Recording:
    with torch.no_grad(), torch._jit_internal.tracing():
        return record(call, inputs, format)


def named_arguments(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """By the names of the function's parameters, and in their order."""
    try:
        signature = inspect.signature(function)
        bound = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return {f"input_{at}": value for at, value in enumerate(args)} | kwargs
    named: dict[str, Any] = {}
    for name, value in bound.items():
        kind = signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:
            named |= {f"{name}_{at}": item for at, item in enumerate(value)}
        else:
            named |= value if kind is inspect.Parameter.VAR_KEYWORD else {name: value}
    return named


@contextlib.contextmanager
def in_modes(module: Any, modes: Sequence[bool]) -> Iterator[None]:
    """Inside, each of its parts is training or not."""
    before = [(part, part.training) for part in module.modules()]
    for (part, _), mode in zip(before, modes, strict=True):
        part.training = mode
    try:
        yield
    finally:
        for part, mode in before:
            part.training = mode


class Request:
    """The tensors that go to the engine with a description, which names each by its place."""

    def __init__(self, module: Any) -> None:
        self._tensors: list[Any] = []
        self._places: dict[int, int] = {}
        self._weights = {
            role: [[plain_path(name), self._place(tensor)] for name, tensor in named(remove_duplicate=False)]
            for role, named in (("parameters", module.named_parameters), ("buffers", module.named_buffers))
        }

    def _place(self, tensor: Any) -> int:
        if id_of(tensor) not in self._places:
            self._places[id_of(tensor)] = len(self._tensors)
            self._tensors.append(tensor)
        return self._places[id_of(tensor)]

    def call(self, recording: Recording) -> dict[str, Any]:
        return {"program": recording.program, "tensors": list(map(self._place, recording.tensors))}

    def send(self, operation: str, description: dict[str, Any]) -> bytearray:
        made = query(operation, Loose(self._weights | description), self._tensors)
        content = bytearray(len(made))
        reading.read_into(made, memoryview(content))
        return content


def plain_path(name: str) -> str:
    """A file names a weight in its source code, so the engine takes only letters, digits and underscores."""
    return "".join(
        each if each.isascii() and (each.isalnum() or each in "._") else f"_{ord(each):x}_" for each in name
    )


def write(content: bytes | bytearray, destination: Any) -> None:
    if isinstance(destination, str | os.PathLike):
        Path(destination).write_bytes(content)
    else:
        destination.write(bytes(content))
