"""Reads the data sets that the server keeps. Files are mapped, so every run shares one copy in memory.

The mapping is private: a run that writes to its tensor changes no file and no other run.
"""

import itertools
import json
import math
import os
from pathlib import Path
from typing import Any

import torch

from torchyard.engine.tensors.arguments import named
from torchyard.wire.datasets import FOLDER_VARIABLE, FORMAT, MANIFEST, NAME, PIXELS


def names() -> list[str]:
    folder = os.environ.get(FOLDER_VARIABLE)
    manifests = Path(folder).glob(f"*/{MANIFEST}") if folder else ()
    return sorted(path.parent.name for path in manifests if NAME.fullmatch(path.parent.name))


def _folder(name: str) -> Path:
    if name not in (known := names()):
        raise FileNotFoundError(
            f"The server has no data set {name!r:.100}; it has {', '.join(known) or 'none'}. "
            "Its owner can add one with `torchyard datasets add NAME PATH`."
        )
    return Path(os.environ[FOLDER_VARIABLE], name)


def _damaged(name: str, reason: str) -> RuntimeError:
    return RuntimeError(
        f"The data set {name} cannot be read: {reason}. The server's owner should add it again."
    )


def manifest(name: str) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads((_folder(name) / MANIFEST).read_bytes())
    except ValueError:
        raise _damaged(name, "its manifest is damaged") from None
    if content.get("format") != FORMAT:
        raise _damaged(name, f"it has format {content.get('format')}, and this version reads {FORMAT}")
    return content


def _mapped(name: str, file: str, dtype: torch.dtype, count: int) -> torch.Tensor:
    path = _folder(name) / file
    if not path.is_file() or path.stat().st_size != count * dtype.itemsize:
        raise _damaged(name, f"its file {file} is missing or cut short")
    return torch.from_file(str(path), shared=False, size=count, dtype=dtype)


def array(name: str, key: str) -> torch.Tensor:
    entry = manifest(name)["arrays"][key]
    flat = _mapped(name, entry["file"], named("dtype", entry["dtype"]), math.prod(entry["shape"]))
    return flat.view(entry["shape"]).detach()


class Pictures:
    """Pictures of any sizes. They stay in the host's memory, however large the device's is."""

    def __init__(self, name: str) -> None:
        self._sizes = manifest(name)["sizes"]
        self._starts = [0, *itertools.accumulate(3 * height * width for height, width in self._sizes)]
        self._pixels = _mapped(name, PIXELS, torch.uint8, self._starts[-1])

    def __getitem__(self, index: int) -> torch.Tensor:
        pixels = self._pixels[self._starts[index] : self._starts[index + 1]]
        return pixels.view(*self._sizes[index], 3).permute(2, 0, 1)
