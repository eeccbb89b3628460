"""`safetensors.torch`."""

import io
import os
from collections import defaultdict
from typing import IO, Any

import torch

from safetensors import read_tensor, safe_open
from torchyard.wire.safe_format import header_for, read_header
from torchyard_client.core import internals
from torchyard_client.core.internals import known_offset, meta_of, storage_of
from torchyard_client.core.tensor import Tensor
from torchyard_client.files import transfer

__all__ = [
    "load",
    "load_file",
    "load_model",
    "save",
    "save_file",
    "save_model",
    "storage_ptr",
    "storage_size",
]

Tensors = dict[str, Any]
Metadata = dict[str, str] | None
Path = str | os.PathLike[str]


def storage_ptr(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def storage_size(tensor: Any) -> int:
    return internals.storage_size(tensor)


def _span(tensor: Any) -> tuple[int, int]:
    """The bytes of its storage that a tensor may touch."""
    start = known_offset(tensor)
    last = sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return start, start + (last + 1) * tensor.itemsize


def _overlapping(tensors: Tensors) -> list[list[str]]:
    """The groups of names whose tensors share memory."""
    by_storage = defaultdict(list)
    for name, tensor in tensors.items():
        if tensor.numel() and not tensor.is_meta:
            by_storage[storage_of(tensor)].append(name)
    groups: list[list[str]] = []
    for names in (names for names in by_storage.values() if len(names) > 1):
        reached = -1
        for (start, end), name in sorted((_span(tensors[name]), name) for name in names):
            if start >= reached:
                groups.append([])
            groups[-1].append(name)
            reached = max(reached, end)
    return [sorted(group) for group in groups if len(group) > 1]


def _check(tensors: Tensors) -> None:
    if not isinstance(tensors, dict):
        raise ValueError(f"Expected a dict of [str, torch.Tensor] but received {type(tensors)}")
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise ValueError(f"Key `{name}` is invalid, expected torch.Tensor but received {type(tensor)}")
        if tensor.layout is not torch.strided:
            raise ValueError(
                f"The tensor `{name}` is sparse, which safetensors cannot hold. Use .to_dense()."
            )
    if shared := _overlapping(tensors):
        raise RuntimeError(
            f"Some tensors share memory, and would no longer do so when loaded: {shared}. "
            "Use `save_model`, or clone them."
        )
    for name, tensor in tensors.items():
        if not tensor.is_contiguous():
            raise ValueError(f"You are trying to save a non contiguous tensor: `{name}`. Use .contiguous().")


def _write(file: IO[bytes], tensors: Tensors, metadata: Metadata) -> None:
    _check(tensors)
    forms = {name: (tensor.dtype.name, list(tensor.shape)) for name, tensor in tensors.items()}
    header, order = header_for(forms, metadata)
    transfer.prefetch(tensors.values())
    file.write(header)
    for tensor in (tensors[name] for name in order if tensors[name].numel()):
        plain = tensor if meta_of(tensor).plain else tensor.resolve_conj().resolve_neg()
        file.writelines(transfer.download(transfer.byte_view(plain, _span(plain)[0], plain.nbytes)))


def save(tensors: Tensors, metadata: Metadata = None) -> bytes:
    file = io.BytesIO()
    _write(file, tensors, metadata)
    return file.getvalue()


def save_file(tensors: Tensors, filename: Path, metadata: Metadata = None) -> None:
    with transfer.replacing(filename) as file:
        _write(file, tensors, metadata)


def load(data: bytes) -> Tensors:
    file = io.BytesIO(data)
    return {name: read_tensor(file, entry, "cpu") for name, entry in read_header(file)[0].items()}


def load_file(filename: Path, device: Any = "cpu", *, backend: str = "mmap") -> Tensors:
    with safe_open(filename, "pt", device, backend=backend) as file:
        return file.get_tensors()


def _duplicates(tensors: Tensors, preferred: Any = ()) -> dict[str, str]:
    """For each name that need not be stored, the name whose tensor covers it."""
    covered: dict[str, str] = {}
    for group in _overlapping(tensors):
        whole = [name for name in group if tensors[name].nbytes == storage_size(tensors[name])]
        if not whole:
            raise RuntimeError(f"The tensors {group} share memory, and none of them covers all of it")
        kept = next((name for name in whole if name in preferred), whole[0])
        covered |= {name: kept for name in group if name != kept}
    return covered


def save_model(model: Any, filename: Path, metadata: Metadata = None, force_contiguous: bool = True) -> None:
    """Save a model's state, with tied weights stored once."""
    state = model.state_dict()
    covered = _duplicates(state)
    tensors = {
        name: t.contiguous() if force_contiguous else t for name, t in state.items() if name not in covered
    }
    save_file(tensors, filename, covered | (metadata or {}) if covered else metadata)


def load_model(
    model: Any, filename: Path, strict: bool = True, device: Any = "cpu", *, backend: str = "mmap"
) -> tuple[set[str], list[str]]:
    """Load a model's state. Gives the names that the file lacks, and those that the model does."""
    state = load_file(filename, device, backend=backend)
    covered = _duplicates(model.state_dict(), preferred=state)
    absent, extra = model.load_state_dict(state, strict=False)
    missing = set(absent) - set(covered)
    unexpected = [*extra, *(name for name in covered if name in state)]
    if strict and (missing or unexpected):
        lines = [f"Error(s) in loading state_dict for {type(model).__name__}:"]
        for label, names in (("Missing", missing), ("Unexpected", unexpected)):
            if names:
                quoted = ", ".join(f'"{name}"' for name in sorted(names))
                lines.append(f"    {label} key(s) in state_dict: {quoted}")
        raise RuntimeError("\n".join(lines))
    return missing, unexpected
