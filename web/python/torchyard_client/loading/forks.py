"""One worker's own copy of a snapshot: what a forked process would have.

Python's objects are copied, and those in a long list only when they are taken. The memory of tensors and of
large arrays is not: a worker keeps only the pages that it has changed.
"""

import collections
import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from typing import Any

from torchyard_client.core import mirrors
from torchyard_client.core.internals import (
    attributes_of,
    gradient_of,
    known_offset,
    meta_of,
    offset_of,
    storage_of,
)
from torchyard_client.loading.lazy_containers import LazyDict, LazyList
from torchyard_client.loading.snapshot import ATOMS, LINKED_BYTES, Entry, Snapshot
from torchyard_client.loading.variables import UNSET, Variable

LONG_ITEMS = 100
SMALL_ARRAY_BYTES = 2**16
COPIED_BYTES = 2**25
"""Small arrays are simply copied, and so are larger ones up to this much for all the workers together."""

_process_ids = itertools.count(2**22)  # added to ours, this is above any that the system gives


class Fork:
    def __init__(self, snapshot: Snapshot, number: int, count: int) -> None:
        self._entries, self._storages, self._number = snapshot.entries, snapshot.storages, number
        self._classes, self._linked, self._alone = snapshot.classes, snapshot.linked, count == 1
        self._linked_storages = {key: storage for storage, key in self._linked.items()}
        self._copies: dict[int, Any] = {}
        self._loans: dict[int, Any] = {}
        self._taken: list[dict[int, Any]] = []  # for each item taken in this turn, its copies and their state
        self._new: list[int] | None = None
        self._in_turn = False
        self._room = COPIED_BYTES // count
        self._variables = [[variable, self.own(value)] for variable, value in snapshot.variables.values()]

    def own(self, value: Any) -> Any:
        """This worker's copy of something in the snapshot."""
        key = id(value)
        if type(value) in ATOMS or (entry := self._entries.get(key)) is None:
            return value
        if key not in self._copies:
            self._keep(key, getattr(self, f"_copy_{entry.kind}")(entry))
        return self._copies[key]

    def _keep(self, key: int, copy: Any) -> Any:
        """A container is kept before it is filled, since it may hold itself."""
        if self._new is not None and key not in self._copies:
            self._new.append(key)
        return self._copies.setdefault(key, copy)

    def _take(self, item: Any) -> Any:
        """An item of a long container. If it comes back unchanged, its copy is dropped when the turn ends."""
        if id(item) in self._copies or id(item) not in self._entries or self._new is not None:
            return self.own(item)
        new = self._new = []
        try:
            self.own(item)
        finally:
            self._new = None
        self._taken.append({key: self._state(key) for key in new})
        return self._copies[id(item)]

    def _state(self, key: int) -> Any:
        """What changes if the copy is changed, or if anything new comes to hold it."""
        copy, entry = self._copies[key], self._entries[key]
        holders = sys.getrefcount(copy)
        if entry.kind == "memory":
            return holders, entry.content.startswith(copy.data)
        if entry.kind == "array":
            return holders, copy.shape, copy.strides, copy.dtype
        if entry.kind == "tensor":
            return (
                holders,
                meta_of(copy),
                storage_of(copy),
                offset_of(copy),
                gradient_of(copy) is None,
                [*attributes_of(copy)],
            )
        if entry.kind == "object" and entry.content[0] is object and not entry.content[2]:
            copy = vars(copy)
        elif type(copy) not in (list, tuple, dict):
            return object()  # which equals no other state
        return holders, [*map(id, copy)], [*map(id, copy.values() if type(copy) is dict else ())]

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        names = [set(vars(kind)) for kind in self._classes]
        self._exchange_variables()
        self._in_turn = True
        for loans in self._loans.values():
            loans.begin_turn()
        try:
            yield
        finally:
            self._in_turn = False
            for kind, before in zip(self._classes, names, strict=True):
                known = before | {each.name for each, _ in self._variables if each.home is kind}
                added = [name for name in vars(kind) if name not in known and not name.startswith("__")]
                self._variables += [[Variable(kind, name), UNSET] for name in added]
            self._exchange_variables()
            self._put_back()

    def _exchange_variables(self) -> None:
        for pair in self._variables:
            pair[1] = pair[0].exchange(pair[1])

    def _put_back(self) -> None:
        if self._loans or self._taken:
            mirrors.sweep()
        for loans in self._loans.values():
            loans.end_turn()
        self._storages.leave(self._number)
        while self._taken:
            states = self._taken.pop()
            if all(self._state(key) == state for key, state in states.items()):
                for key in states:
                    del self._copies[key]

    def check_links(self) -> None:
        """A large tensor and its array are two memories in a worker, which is right only while neither changes."""
        for key, loans in self._loans.items():
            storage = self._linked_storages.get(key)
            if storage is not None and (
                loans.has_changes or self._storages.was_written(self._number, storage)
            ):
                raise RuntimeError(
                    "A DataLoader's worker has changed memory that this data set holds both as a tensor and as a "
                    f"NumPy array. Over {LINKED_BYTES // 2**20} MiB, the other would not show the change. "
                    "Keep only one of the two, change a copy of the sample, or use num_workers=0."
                )

    def close(self) -> None:
        """A process ends without `__del__`, which might close or delete what the script still uses."""
        for key, copy in self._copies.items():
            kind: Any = type(copy)
            if self._entries[key].kind == "object" and hasattr(kind, "__del__"):
                with contextlib.suppress(TypeError):
                    quiet = type(kind)(kind.__name__, (kind,), {"__slots__": (), "__del__": lambda _: None})
                    object.__setattr__(copy, "__class__", quiet)
        self._copies, self._variables, self._loans = {}, [], {}

    # One method for each kind of entry.

    def _copy_flat(self, entry: Entry) -> Any:
        return entry.content.copy()

    def _copy_tuple(self, entry: Entry) -> Any:
        items = [self.own(item) for item in entry.original]
        unchanged = all(item is old for item, old in zip(items, entry.original, strict=True))
        return entry.original if unchanged else tuple(items)

    def _copy_list(self, entry: Entry) -> Any:
        if len(entry.content) > LONG_ITEMS:
            lazy = LazyList(entry.content)
            lazy._own = self._take
            return lazy
        copy = self._keep(id(entry.original), [])
        copy += map(self.own, entry.content)
        return copy

    def _copy_dict(self, entry: Entry) -> Any:
        if len(entry.content) <= LONG_ITEMS:
            return self._copy_map(entry)
        lazy = LazyDict(entry.content)
        lazy._own = self._take
        return lazy

    def _copy_map(self, entry: Entry) -> Any:
        copy = self._keep(id(entry.original), {})
        copy.update({self.own(key): self.own(item) for key, item in entry.content.items()})
        return copy

    def _copy_object(self, entry: Entry) -> Any:
        base, attributes, slots, items, extra = entry.content
        kind = type(entry.original)
        copy = tuple.__new__(kind, self.own(items)) if base is tuple else base.__new__(kind)
        if self._keep(id(entry.original), copy) is not copy:  # it is a tuple that leads back to itself
            return self._copies[id(entry.original)]
        if attributes:
            own = {name: self.own(value) for name, value in attributes.items()}
            object.__getattribute__(copy, "__dict__").update(own)
        for slot, value in slots:
            slot.__set__(copy, self.own(value))
        if issubclass(base, dict):
            if base is collections.defaultdict:
                base.__init__(copy, self.own(extra))
            for key, item in items:
                base.__setitem__(copy, self.own(key), self.own(item))
        elif base not in (object, tuple):
            base.__init__(copy, map(self.own, items), *[extra] * (base is collections.deque))
        return copy

    def _copy_call(self, entry: Entry) -> Any:
        function, *args = entry.content
        return function(*map(self.own, args))

    def _copy_process_id(self, entry: Entry) -> Any:
        """Scripts seed their workers with it, and tell by it that they have been forked."""
        number = os.getpid() + next(_process_ids)
        return lambda: number

    def _copy_reduced(self, entry: Entry) -> Any:
        function, setter, (args, state, items, pairs) = entry.content
        args = self.own(args)
        if function in (iter, reversed) and isinstance(args[0], LazyList):
            args[0]._fill()
            function = list.__iter__ if function is iter else function
        copy = self._keep(id(entry.original), function(*args))
        if state is not None:
            state = self.own(state)
            if setter is not None:
                setter(copy, state)
            elif hasattr(copy, "__setstate__"):
                copy.__setstate__(state)
            else:
                vars(copy).update(state[0] or {} if type(state) is tuple else state)
        for item in items or ():
            copy.append(self.own(item))
        for key, item in pairs or ():
            copy[self.own(key)] = self.own(item)
        return copy

    def _copy_refusal(self, entry: Entry) -> Any:
        return _Uncopyable(entry.original)

    def _copy_tensor(self, entry: Entry) -> Any:
        tensor = entry.original
        meta, storage, attributes = entry.content
        if not meta.dense:
            copy = tensor.detach().clone()
        elif (storage_of(tensor), meta_of(tensor).form[:3]) != (storage, meta.form[:3]):
            raise RuntimeError(
                "A tensor of this data set was given another shape or `.data` while the DataLoader's workers ran. "
                "A worker would natively go on with the old one. Change it between epochs, without persistent_workers."
            )
        elif (key := self._linked.get(storage)) and len(self._entries[key].content) <= LINKED_BYTES:
            from torchyard_client.core.arrays import bytes_of  # which needs NumPy

            form = meta.form._replace(requires_grad=False, is_leaf=True, view=0)
            offset = known_offset(tensor)
            copy = mirrors.tensor_over(self._memory(key, True), bytes_of, False, form, offset)
        else:
            copy = self._storages.alias(self._number, tensor)
        copy.requires_grad = meta.requires_grad
        copy.__class__ = type(tensor)
        self._keep(id(tensor), copy)
        vars(copy).update({name: self.own(value) for name, value in attributes.items()})
        return copy

    def _copy_objects(self, entry: Entry) -> Any:
        copy = self._keep(id(entry.original), entry.content.copy())
        flat = copy.reshape(-1)
        for index, item in enumerate(flat.tolist()):
            flat[index] = self.own(item)
        return copy

    def _copy_array(self, entry: Entry) -> Any:
        from torchyard_client.loading import lent_arrays  # which needs NumPy

        key, place = entry.content
        size = entry.original.nbytes
        if (memory := self._memory(key, size == len(self._entries[key].content))) is not None:
            return place.within(memory)
        if size <= SMALL_ARRAY_BYTES and self._in_turn:
            return self._loans[key].lend(place)
        return lent_arrays.LentArray.over(self._loans[key], place)

    def _memory(self, key: int, whole: bool) -> Any:
        """The worker's own copy of an array's memory, or None if that is lent to it."""
        from torchyard_client.loading import lent_arrays  # which needs NumPy

        if key not in self._copies and key not in self._loans:
            image = self._entries[key].content
            if key in self._linked_storages:
                copied = len(image) <= LINKED_BYTES
            elif self._alone:
                return self._keep(key, lent_arrays.memory_in(image))
            else:
                # An item of a long container is dropped again, and so takes no room.
                copied = len(image) <= SMALL_ARRAY_BYTES or (whole and self._new is not None)
                if not copied and len(image) <= self._room:
                    copied, self._room = True, self._room - len(image)
            if copied:
                return self._keep(key, lent_arrays.memory_in(image).copy())
            self._loans[key] = lent_arrays.Loans(image)
        return self._copies.get(key)


class _Uncopyable:
    def __init__(self, iterator: Any) -> None:
        self._name = getattr(iterator, "__qualname__", type(iterator).__name__)

    def __iter__(self) -> "_Uncopyable":
        return self

    def __next__(self, *_: Any) -> Any:
        raise RuntimeError(
            f"A DataLoader's worker needs its own copy of the iterator `{self._name}`, and one that is under way "
            "cannot be copied without a process. Make it in `__iter__` or `worker_init_fn`, or use num_workers=0."
        )

    send = __next__
