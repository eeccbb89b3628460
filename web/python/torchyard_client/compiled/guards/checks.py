"""What a walk is for. Guards can

- tell quickly that nothing has changed, since every place still holds the same object;
- be compared with a later walk, in which other objects may have the same contents;
- say what a step has changed, and put that back.
"""

import itertools
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

from torchyard_client.compiled.guards.kinds import EQUALITY
from torchyard_client.compiled.guards.origins import describe_class
from torchyard_client.compiled.guards.places import (
    GONE,
    Place,
    Shape,
    array_state,
    is_same,
    is_set,
    layout_of,
    tensor_attributes,
)
from torchyard_client.compiled.guards.walk import Reads, Walk
from torchyard_client.compiled.optimizers import is_optimizer
from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import meta_of
from torchyard_client.core.modes import modes

MAX_REPLACED = 200  # containers that are compared in place; more are left to a new walk


class Guards(Walk):
    def __init__(
        self, reads: Reads, is_variable: Callable[[int, Place], bool] | None = None, growing: bool = False
    ) -> None:
        super().__init__(reads, is_variable, growing)
        self._mode = modes.key
        self._columns: tuple[Any, ...] = ()
        self._column_count = -1

    def match(self) -> dict[int, Handle] | None:
        """None if something may have changed. Otherwise, by the old one's identity, each tensor that is now another.

        Settings and batches are often made afresh, so plain data that is equal counts as unchanged.
        """
        if modes.key != self._mode or (replaced := self._replaced()) is None:
            return None
        swaps: dict[int, Handle] = {}
        met: set[int] = set()
        for place in replaced:
            if not self._is_equivalent(place.get(place.owner, place.key), place.value, swaps, met):
                return None
        return swaps

    def _replaced(self) -> list[Place] | None:
        """The places that hold another object, or None if something has changed its shape. Its loops run in C."""
        if self._column_count != len(self._places) + len(self._shapes):
            self._column_count = len(self._places) + len(self._shapes)
            fixed = [place for index, place in enumerate(self._places) if index not in self.variables]
            self._columns = (
                *([shape[column] for shape in self._shapes] for column in range(3)),
                *([place[column] for place in fixed] for column in range(4)),
                fixed,
            )
        measures, measured, sizes, getters, owners, keys, values, places = self._columns
        try:
            if any(map(operator.ne, map(operator.call, measures, measured), sizes)):
                return None
            now = map(operator.call, getters, owners, keys)
            return [*itertools.compress(places, map(operator.is_not, now, values))]
        except GONE:
            return None

    def _is_equivalent(self, new: Any, old: Any, swaps: dict[int, Handle], met: set[int]) -> bool:
        kind = type(new)
        if is_same(new, old):
            return True
        # Neither may be reached in a second way, or the step could tell them apart.
        if kind is not type(old) or id(old) in self._shared or id(new) in self._seen or id(new) in met:
            return False
        if id(old) not in self._seen:
            return False
        met.add(id(new))
        if issubclass(kind, Handle):
            swaps[id(old)] = new
            plain = not (meta_of(new).requires_grad or tensor_attributes(new) or tensor_attributes(old))
            return plain and layout_of(new) is layout_of(old)
        pairs: Any
        if kind is list or kind is tuple:
            pairs = zip(new, old, strict=True) if len(new) == len(old) else None
        elif kind is dict:
            pairs = zip(new.items(), old.items(), strict=True) if len(new) == len(old) else None
            pairs = pairs and itertools.chain.from_iterable(zip(*each, strict=True) for each in pairs)
        elif kind is types.SimpleNamespace and EQUALITY in self.reads.names:
            pairs = [(new.__dict__, old.__dict__)]
        elif self._is_plain_object(old):
            names = [name for name in old.__dict__ if name in self.reads.names or self.reads.every_name]
            same_names = new.__dict__.keys() == old.__dict__.keys()
            pairs = ((new.__dict__[name], old.__dict__[name]) for name in names) if same_names else None
        else:
            return False
        return (
            pairs is not None
            and len(met) < MAX_REPLACED
            and all(self._is_equivalent(now, before, swaps, met) for now, before in pairs)
        )

    def _is_plain_object(self, value: Any) -> bool:
        facts = describe_class(type(value))
        if facts.is_clients or is_optimizer(value) or facts.members or not is_set(value, "__dict__"):
            return False
        return facts.base is object or (
            facts.base is types.SimpleNamespace and EQUALITY not in self.reads.names
        )

    def again(self) -> "Guards":
        """The same walk over the present state."""
        return Guards(self.reads, lambda index, _: index in self.variables)

    def numbers_changed_since(self, old: "Guards") -> list[Place] | None:
        """The places whose numbers differ, or None if anything else does."""
        if self._mode != old._mode or len(self.tokens) != len(old.tokens):
            return None
        if self.tokens == old.tokens:
            return []
        differing = [at for at, token in enumerate(self.tokens) if token != old.tokens[at]]
        if all(at in self._numbers and at in old._numbers for at in differing):
            return [self._numbers[at] for at in differing]
        return None

    def changes(self, with_arrays: bool = True) -> Iterator[Place | Shape]:
        if with_arrays and self._replaced() == []:
            return
        for shape in self._shapes:
            checked = shape.undo is not None and (with_arrays or shape.measure is not array_state)
            if checked and shape.measure(shape.owner) != shape.size:
                yield shape
        for place in self._places:
            try:
                now = place.get(place.owner, place.key)
            except GONE:
                yield place
            else:
                if now is not place.value and not is_same(now, place.value):
                    yield place

    def restore(self) -> None:
        for change in self.changes():  # shapes come first, so a list has its length back before its items
            if isinstance(change, Place):
                change.put(change.key, change.value)
            elif change.undo is not None:
                change.undo()
