"""Moves a tensor's values to and from bytes: little-endian, in row-major order."""

import ctypes
from typing import Any

import torch

from torchyard.engine.tensors.describe import byte_offset
from torchyard.wire.messages import CHUNK_BYTES, ProtocolError


def bytes_of(tensor: torch.Tensor) -> bytes:
    tensor = tensor.resolve_conj().resolve_neg().cpu().contiguous()
    return ctypes.string_at(tensor.data_ptr(), tensor.nbytes) if tensor.nbytes else b""


def memory_of(tensor: torch.Tensor) -> memoryview:
    """A contiguous host tensor's own bytes, for as long as it lives. An engine need not have NumPy."""
    return memoryview((ctypes.c_ubyte * tensor.nbytes).from_address(tensor.data_ptr())).cast("B")


def storage_view(tensor: torch.Tensor) -> torch.Tensor:
    """All of a tensor's storage as bytes, outside autograd and its version counter."""
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def read(tensor: torch.Tensor, storage_limit: int, start: int, count: int) -> tuple[bytes, int | None]:
    """The whole storage and the tensor's offset in it, if it is within the limit; else the elements."""
    if tensor.is_meta:
        raise NotImplementedError("Cannot copy out of meta tensor; no data!")
    if count * tensor.element_size() > CHUNK_BYTES or storage_limit > CHUNK_BYTES or min(start, count) < 0:
        raise ProtocolError(f"One read gives at most {CHUNK_BYTES} bytes")
    if tensor._is_zerotensor():  # some gradients are known to be zero, and have no memory
        return bytes(min(count, tensor.numel() - start) * tensor.element_size()), None
    storage = tensor.untyped_storage()
    if 0 < storage.nbytes() <= storage_limit:
        if tensor.is_cpu:
            return ctypes.string_at(storage.data_ptr(), storage.nbytes()), byte_offset(tensor)
        return bytes_of(storage_view(tensor)), byte_offset(tensor)
    return bytes_of(tensor.detach().reshape(-1)[start : start + count]), None


def from_bytes(data: bytes, dtype: torch.dtype, shape: list[int], device: Any = "cpu") -> torch.Tensor:
    if not isinstance(data, bytes) or torch.Size(shape).numel() * dtype.itemsize != len(data):
        raise ValueError(f"The bytes given do not make a {dtype} tensor of shape {list(shape)}")
    tensor = torch.empty(shape, dtype=dtype)
    ctypes.memmove(tensor.data_ptr(), data, len(data))
    return tensor.to(device)


def from_list(items: list[float], dtype: torch.dtype, shape: list[int], device: Any = "cpu") -> torch.Tensor:
    return torch.tensor(items, dtype=dtype, device=device).view(shape).detach()


def write_storage(tensor: torch.Tensor, start: int, data: bytes) -> None:
    """Replace part of a tensor's storage, as a write through shared memory would."""
    storage_view(tensor)[start : start + len(data)] = from_bytes(
        data, torch.uint8, [len(data)], tensor.device
    )
