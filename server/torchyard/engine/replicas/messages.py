"""What the hub and a replica send each other: named tensors among plain data, in messages of bounded size."""

from collections.abc import Iterator
from typing import Any

import torch

from torchyard.engine.ops.intrinsics.machine import default_generator
from torchyard.engine.programs.program import Program
from torchyard.engine.tensors import values
from torchyard.engine.tensors.arguments import named
from torchyard.wire import messages

_PIECE_BYTES = 2 * 2**20
_MORE, _LAST = b"+", b"."


def pieces(parcel: dict[str, Any]) -> Iterator[bytes]:
    data = messages.pack(parcel)
    for start in range(0, len(data), _PIECE_BYTES):
        end = start + _PIECE_BYTES
        yield (_MORE if end < len(data) else _LAST) + data[start:end]


class Assembly:
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def add(self, piece: bytes) -> dict[str, Any] | None:
        """The parcel, if this is its last piece."""
        self._pieces.append(piece[1:])
        if piece.startswith(_MORE):
            return None
        data, self._pieces = b"".join(self._pieces), []
        return dict(messages.unpack(data))


def packed(tensor: torch.Tensor | None) -> list[Any] | None:
    if tensor is None:
        return None
    if tensor.layout is not torch.strided:
        raise NotImplementedError("Replicas cannot share a sparse tensor or gradient")
    strides = torch.empty_like(tensor, device="meta").stride()
    dtype = str(tensor.dtype).removeprefix("torch.")
    return [dtype, list(tensor.shape), strides, values.bytes_of(tensor.detach())]


def unpacked(fields: list[Any], device: torch.device) -> torch.Tensor:
    dtype, shape, strides, data = fields
    tensor = values.from_bytes(data, named("dtype", dtype), shape, device)
    if list(tensor.stride()) == list(strides):
        return tensor
    return torch.empty_strided(shape, strides, dtype=tensor.dtype, device=device).copy_(tensor)


def _generators(device: torch.device) -> list[torch.Generator]:
    return [torch.default_generator, *([] if device.type == "cpu" else [default_generator(device)])]


def generators(device: torch.device) -> list[bytes]:
    """The states of those that a step may draw from."""
    return [values.bytes_of(generator.get_state()) for generator in _generators(device)]


def set_generators(states: list[bytes], device: torch.device) -> None:
    for generator, state in zip(_generators(device), states, strict=False):
        generator.set_state(values.from_bytes(state, torch.uint8, [len(state)]))


def lasting(program: Program) -> dict[str, torch.Tensor]:
    """The tensors that may have a gradient. A frozen one may have kept its own, or be unfrozen by the step."""
    return program.tensors("parameters") | program.tensors("state")


def gradient_key(name: str) -> str:
    return f"@grad:{name}"


def optimizer_state(program: Program) -> dict[str, torch.Tensor]:
    return {
        f"@optimizer:{name}:{index}:{key}": tensor
        for name, node in program.optimizers.items()
        for index, param in enumerate(node.params)
        for key, tensor in node.optimizer.state.get(param, {}).items()
    }


def optimizer_place(key: str) -> tuple[str, int, str] | None:
    """The optimizer, parameter and key of state that `optimizer_state` has named so."""
    match key.split(":"):
        case ["@optimizer", name, index, field]:
            return name, int(index), field
    return None
