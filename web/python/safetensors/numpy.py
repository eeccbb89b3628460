"""`safetensors.numpy`."""

import io
import os
from typing import Any

import numpy as np

from safetensors import read_array, safe_open
from torchyard.wire.safe_format import header_for, read_header
from torchyard_client.files import transfer

__all__ = ["load", "load_file", "save", "save_file"]


def save(tensor_dict: dict[str, Any], metadata: dict[str, str] | None = None) -> bytes:
    forms = {name: (array.dtype.name, list(array.shape)) for name, array in tensor_dict.items()}
    header, order = header_for(forms, metadata)
    arrays = (tensor_dict[name] for name in order)
    return header + b"".join(np.asarray(array, array.dtype.newbyteorder("<")).tobytes() for array in arrays)


def save_file(
    tensor_dict: dict[str, Any], filename: str | os.PathLike[str], metadata: dict[str, str] | None = None
) -> None:
    with transfer.replacing(filename) as file:
        file.write(save(tensor_dict, metadata))


def load(data: bytes) -> dict[str, Any]:
    file = io.BytesIO(data)
    return {name: read_array(file, entry) for name, entry in read_header(file)[0].items()}


def load_file(filename: str | os.PathLike[str], *, backend: str = "mmap") -> dict[str, Any]:
    with safe_open(filename, "np", backend=backend) as file:
        return file.get_tensors()
