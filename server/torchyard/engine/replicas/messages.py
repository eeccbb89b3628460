"""What the coordinator and a replica send each other: named tensors among plain data, in messages of bounded size."""

from collections.abc import Iterator
from typing import Any

import torch

from torchyard.engine.tensors import values
from torchyard.engine.tensors.arguments import named
from torchyard.wire.messages import pack, unpack

_PIECE_BYTES = 2 * 2**20
_MORE, _LAST = b"+", b"."


def pieces(message: dict[str, Any]) -> Iterator[bytes]:
    data = pack(message)
    for start in range(0, len(data), _PIECE_BYTES):
        end = start + _PIECE_BYTES
        yield (_MORE if end < len(data) else _LAST) + data[start:end]


class Assembly:
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def add(self, piece: bytes) -> dict[str, Any] | None:
        """The message, if this is its last piece."""
        self._pieces.append(piece[1:])
        if piece.startswith(_MORE):
            return None
        data, self._pieces = b"".join(self._pieces), []
        return dict(unpack(data))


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
