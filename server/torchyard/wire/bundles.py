"""A bundle: named tensors as bytes, which is how a job's tensors and checkpoints travel and are stored.

It is a safetensors file. A plain name is one of the program's tensors. Names that begin with @ hold the
rest of what a training step depends on, so that another engine can take the next step.
"""

import io
from collections.abc import Mapping
from typing import NamedTuple

from torchyard.wire.safe_format import SafetensorError, header_for, read_header

MAX_HEADER_BYTES = 8 * 2**20

RESERVED = "@"
OUTPUT = "@output:"  # and an output's name: its value in the last step
GRADIENT = "@grad:"  # and a tensor's name
GENERATOR = "@generator:"  # and a name in the program's state: that generator's state
SHARED = "@shared"  # empty, and there if some of the final tensors shared their memory
RANDOM = "@random:"  # and a type of device: its default generator's state


def optimizer_prefix(optimizer: str, kind: str, parameter: str) -> str:
    """With a key such as `exp_avg` after it, the name of one tensor of an optimizer's state."""
    return f"@optimizer:{optimizer}:{kind}:{parameter}:"


def without_key(name: str) -> str:
    """The `optimizer_prefix` of such a name."""
    return name[: name.rfind(":") + 1]


class Packed(NamedTuple):
    dtype: str
    shape: list[int]
    data: bytes | memoryview


Bundle = dict[str, Packed]


def read_bundle(content: bytes) -> Bundle:
    """Raises `SafetensorError`. The tensors are views of `content`."""
    if not content:
        return {}
    if MAX_HEADER_BYTES < int.from_bytes(content[:8], "little") < len(content):
        raise SafetensorError(f"its header is over the limit of {MAX_HEADER_BYTES} bytes")
    entries, _ = read_header(io.BytesIO(content))
    view = memoryview(content)
    return {
        name: Packed(entry.dtype, entry.shape, view[entry.start : entry.start + entry.size])
        for name, entry in entries.items()
    }


def write_bundle(bundle: Mapping[str, Packed], metadata: dict[str, str] | None = None) -> bytes:
    header, order = header_for({name: (each.dtype, each.shape) for name, each in bundle.items()}, metadata)
    return b"".join([header, *(bundle[name].data for name in order)])


def size_of(bundle: Mapping[str, Packed]) -> int:
    return sum(len(each.data) for each in bundle.values())
