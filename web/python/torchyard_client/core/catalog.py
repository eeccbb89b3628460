"""The engine's allow-list and its PyTorch's facts, from the catalog that is served with PyTorch's sources."""

import json
import os
from collections.abc import Callable
from typing import Any

from torchyard_client.interpreter import importer

with open(os.path.join(importer.torch_sources(), "catalog.json"), encoding="utf-8") as _file:
    CATALOG: dict[str, Any] = json.load(_file)


class Operation:
    __slots__ = ("doc", "flags", "name", "public")

    def __init__(self, name: str, flags: int, doc: str | None) -> None:
        self.name = name
        self.flags = flags
        self.doc = doc
        self.public: Callable[..., Any] | None = None  # what a `__torch_function__` is told was called


OPERATIONS = {name: Operation(name, *entry) for name, entry in CATALOG.pop("operations").items()}
