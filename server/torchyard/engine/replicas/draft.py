"""The replicas' program while it is written: its operations, and the kinds in which it has each tensor."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch

from torchyard.engine.replicas.calls import Form, Op, ref
from torchyard.engine.replicas.placing import MEAN, WHOLE, Kind, Rows


class Draft:
    """A recorded tensor lives in one kind, its home. In any other it is a copy, made when first needed."""

    def __init__(self, forms: dict[str, Form]) -> None:
        self.forms = forms
        self.ops: list[Op] = []
        self.homes: dict[str, Kind] = {}
        self.line = "the step"
        self.purpose = ""
        self.meetings: dict[str, None] = {}
        """The recorded operations for which the replicas must hear from each other, in order."""
        self._names: dict[str, str] = {}
        self._copies: dict[int, dict[tuple[str, Kind], str]] = defaultdict(dict)  # by storage

    def settle(self, name: str, kind: Kind, held_as: str) -> None:
        self.homes[name], self._names[name] = kind, held_as

    def add(self, op: Op, results: int = 1) -> list[str]:
        """Gives the names of its results, which are new."""
        names = [f"{len(self.ops)}.{index}" for index in range(results)]
        fresh, out = iter(names), op.get("out", "")
        listed = [name and next(fresh) for name in out] if isinstance(out, list) else names
        self.ops.append(op | ({"out": listed} if listed else {}) | {"line": self.line})
        return names

    def compute(self, operation: str, name: str, *args: Any, like: Op | None = None) -> str:
        """It keeps gradients whatever the mode is now, since it may be used again, unless it is `like` another."""
        modes: Op = {field: like[field] for field in ("grad", "inference", "label") if like and field in like}
        return self.add({"op": operation, "args": [ref(name), *args], **modes})[0]

    def get(self, name: str, kind: Kind | None = None) -> str:
        """The program's name for a recorded tensor, in its home unless another kind is wanted."""
        home, form = self.homes[name], self.forms[name]
        if kind in (None, home):
            return self._names[name]
        copies = self._copies[form.storage]
        if (name, kind) not in copies:
            if isinstance(kind, Rows):
                copy = self.move("take", self.get(name, WHOLE), name, kind)
            elif isinstance(home, Rows):
                copy = self.move("gather", self.get(name), name, home)
                self.meet()
            else:
                copy = self.compute("shard.average", self.get(name, MEAN), {"dtype": form.dtype})
                self.meet()
            copies[name, kind or home] = copy
        return copies[name, kind or home]

    def move(self, how: str, held_as: str, name: str, rows: Rows) -> str:
        """From the whole to the rows or back, laid out as the recorded tensor was."""
        form = self.forms[name]
        strides = torch.empty_like(torch.empty_strided(form.shape, form.strides, device="meta")).stride()
        order = sorted(range(len(strides)), key=lambda dim: -strides[dim])
        return self.compute(f"shard.{how}", held_as, *rows, order)

    def meet(self) -> None:
        self.meetings[f"{self.purpose} at {self.line}"] = None

    def forget_copies(self, storages: Iterable[int]) -> None:
        for storage in storages:
            self._copies.pop(storage, None)
