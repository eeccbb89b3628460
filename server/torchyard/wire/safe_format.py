"""The safetensors format: the header's length, the header as JSON, then each tensor's row-major bytes."""

import io
import json
import math
import struct
from typing import IO, Any, NamedTuple

from torchyard.wire.catalog import DTYPES

MAX_HEADER_BYTES = 100_000_000
MAX_DIMENSIONS = 255
_LENGTH = struct.Struct("<Q")

# Tensors are laid out in this order, widest first, so that each is aligned.
LIBRARY_VERSION = "0.8.0"
"""The release of safetensors whose files and interface ours are checked against."""

CODES = {
    "uint64": "U64", "int64": "I64", "float64": "F64", "complex64": "C64", "float32": "F32", "uint32": "U32",
    "int32": "I32", "bfloat16": "BF16", "float16": "F16", "uint16": "U16", "int16": "I16",
    "float8_e5m2fnuz": "F8_E5M2FNUZ", "float8_e4m3fnuz": "F8_E4M3FNUZ", "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2", "int8": "I8", "uint8": "U8", "bool": "BOOL",
}  # fmt: skip
_NAMES = {code: name for name, code in CODES.items()}


class SafetensorError(Exception):
    __module__ = "safetensors"


class Entry(NamedTuple):
    start: int
    size: int
    dtype: str
    shape: list[int]


def _is_text_map(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(part, str) for item in value.items() for part in item)


def header_for(
    forms: dict[str, tuple[str, list[int]]], metadata: dict[str, str] | None
) -> tuple[bytes, list[str]]:
    """From each tensor's dtype and shape: the file's opening, and the order of the tensors after it."""
    if metadata is not None and not _is_text_map(metadata):
        raise TypeError("argument 'metadata' must be a dict from str to str")
    for name, (dtype, _) in forms.items():
        if not isinstance(name, str) or name == "__metadata__":
            raise TypeError(f"{name!r} cannot be a tensor's name")
        if dtype not in CODES:
            raise SafetensorError(f"The tensor {name} is {dtype}, which safetensors cannot hold")
    order = sorted(forms, key=lambda name: (list(CODES).index(forms[name][0]), name))
    header: dict[str, Any] = {} if metadata is None else {"__metadata__": metadata}
    end = 0
    for name in order:
        dtype, shape = forms[name]
        start, end = end, end + math.prod(shape) * DTYPES[dtype]
        header[name] = {"dtype": CODES[dtype], "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-len(text) % 8)
    return _LENGTH.pack(len(text)) + text, order


def _invalid(reason: str) -> SafetensorError:
    return SafetensorError(f"Error while deserializing header: {reason}")


def _entry(name: str, fields: Any, base: int) -> Entry:
    match fields:
        case {"dtype": str(code), "shape": list(shape), "data_offsets": [int(start), int(end)]}:
            if code not in _NAMES:
                raise _invalid(f"the tensor {name} has the dtype {code}, which Torchyard does not have")
            sizes = len(shape) <= MAX_DIMENSIONS and all(
                type(size) is int and 0 <= size < 2**63 for size in shape
            )
            if sizes and math.prod(shape) * DTYPES[_NAMES[code]] == end - start:
                return Entry(base + start, end - start, _NAMES[code], shape)
    raise _invalid(f"invalid shape, data type, or offset for tensor {name}")


def read_header(file: IO[bytes]) -> tuple[dict[str, Entry], dict[str, str] | None]:
    """The entries in the order of their bytes, and the metadata. They must cover the file exactly."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    opening = file.read(_LENGTH.size)
    if len(opening) < _LENGTH.size:
        raise _invalid("header too small")
    (length,) = _LENGTH.unpack(opening)
    end = _LENGTH.size + length
    if length > MAX_HEADER_BYTES or end > size:
        hint = " (this is a zip file; try torch.load)" if opening.startswith(b"PK\x03\x04") else ""
        raise _invalid(f"header too large{hint}")
    try:
        header = json.loads(file.read(length).decode())
    except (ValueError, RecursionError) as error:
        raise _invalid(f"invalid JSON in header: {error}") from None
    if not isinstance(header, dict):
        raise _invalid("the header is not a JSON object")
    metadata = header.pop("__metadata__", None)
    if metadata is not None and not _is_text_map(metadata):
        raise _invalid("the metadata is not all text")
    entries = {name: _entry(name, fields, end) for name, fields in header.items()}
    entries = dict(sorted(entries.items(), key=lambda item: item[1][:2]))
    for name, entry in entries.items():
        if entry.start != end:
            raise _invalid(f"invalid offset for tensor {name}")
        end += entry.size
    if end != size:
        raise _invalid(f"incomplete metadata, file not fully covered: it has {size:,} bytes, not {end:,}")
    return entries, metadata
