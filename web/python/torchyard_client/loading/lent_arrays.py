"""A worker's NumPy arrays. All workers use one copy of a large array's memory, each with its own changes.

NumPy cannot report a write. So a worker holds a `LentArray`, which notes each part that it hands out as an
ordinary array. At the end of the turn only those parts are compared, and put back (`wire/pages.py`).

`numpy.asarray`, and indexing another array, read a `LentArray` without telling it. So a worker's changes are all
laid over the memory when its turn begins. Once they are too many for that, such a read is made to fail.
"""

import mmap
import weakref
from typing import Any

import numpy as np

from torchyard.wire.pages import Overlay, pages_of
from torchyard_client.core import mirrors
from torchyard_client.core.arrays import address_of, bytes_of, is_packed, owner_of
from torchyard_client.core.internals import storage_of

_EAGER_PAGES = 4096
_FACTS = frozenset({"dtype", "itemsize", "nbytes", "ndim", "shape", "size", "strides"})
_OWN = frozenset({
    "__class__", "_lent", "_loans",
    "__array_finalize__", "__array_function__", "__array_priority__", "__array_ufunc__", "__array_wrap__",
})  # fmt: skip
_UNREADABLE = np.dtype([("a DataLoader's worker changed much of this array, so write array[...] for it", [])])
"""It has no values. NumPy shows it in the error that any use of them raises."""


def is_shared_natively(array: Any) -> bool:
    """Whether its memory cannot change, or is of a kind that forked processes have in common."""
    owner = owner_of(array)
    source = owner.base.obj if isinstance(owner.base, memoryview) else owner.base
    if isinstance(source, mmap.mmap):
        return getattr(owner, "mode", None) != "c"
    if (mirror := mirrors.mirror_of(owner)) is not None and storage_of(mirror.anchor).shared:
        return True
    in_common = type(source).__module__.startswith("multiprocessing") or hasattr(source, "_wrapper")
    return in_common or (type(source) is bytes and not owner.flags.writeable)


def has_plain_memory(array: Any) -> bool:
    owner = owner_of(array)
    plain = type(array) in (np.ndarray, np.memmap) and not owner.dtype.hasobject
    return plain and array.size > 0 and is_packed(owner)


class Place:
    """Where an array lies in its owner's memory."""

    __slots__ = ("dtype", "offset", "shape", "strides", "writeable")

    def __init__(self, array: Any, owner: Any) -> None:
        self.shape, self.dtype, self.strides = array.shape, array.dtype, array.strides
        self.offset = 0 if array is owner else address_of(array) - address_of(owner)
        self.writeable = array.flags.writeable

    def within(self, memory: Any, start: int = 0, kind: type = np.ndarray) -> Any:
        array: Any = np.ndarray.__new__(
            kind, self.shape, self.dtype, memory, self.offset - start, self.strides
        )
        if not self.writeable:
            np.ndarray.setflags(array, write=False)
        return array

    def span(self) -> tuple[int, int]:
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        back = sum(reach for reach in reaches if reach < 0)
        return self.offset + back, self.offset + sum(reaches) - back + self.dtype.itemsize


def image_of(owner: Any) -> bytearray:
    return bytearray(bytes_of(owner))


def memory_in(image: bytearray) -> Any:
    return np.frombuffer(image, np.uint8)


class Loans:
    """The parts of one image that one worker has been given."""

    def __init__(self, image: bytearray) -> None:
        memory = self._memory = memoryview(image)
        self.whole = memory_in(image)
        self.readable: list[weakref.ref[Any]] = []  # the `LentArray`s that show the memory
        self._all: dict[Place, Any] = {}  # for the rest of a busy turn
        self._lent_parts = 0  # in this turn
        self._lent_whole = self._rewritten = False

        def write(start: int, data: bytes) -> None:
            memory[start : start + len(data)] = data

        self._overlay = Overlay(lambda start, stop: bytes(memory[start:stop]), write, {})
        # Every array that NumPy derives from a loan keeps it alive.
        self._loans: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()

    @property
    def has_changes(self) -> bool:
        return bool(self._overlay.own)

    def all_if_busy(self, place: Place) -> Any:
        """All of an array, once noting its parts has cost more than comparing the whole will, as in a shuffle."""
        if self._lent_parts <= 256 + len(self.whole) // 2**14:
            return None
        if place not in self._all:
            self._all[place] = self.lend(place)
        return self._all[place]

    def lend(self, place: Place) -> Any:
        start, stop = place.span()
        self._lent_parts += 1
        if stop - start > len(self.whole) // 2:  # such as a row of an array in column order
            start, stop, self._lent_whole = 0, len(self.whole), True
        self.enter(start, stop)
        if (loan := self._loans.get((start, stop))) is None:
            loan = self._loans[start, stop] = np.frombuffer(self._memory[start:stop], np.uint8)
        return place.within(loan, start)

    def enter(self, start: int, stop: int, writing: bool = True) -> None:
        self._overlay.enter(pages_of(start, stop), writing)

    def begin_turn(self) -> None:
        for start, stop in list(self._loans):
            self.enter(start, stop)
        if self._shows_all:
            self.enter(0, len(self.whole), writing=False)
        self.hide_if_stale()

    @property
    def _shows_all(self) -> bool:
        return len(self._overlay.own) <= _EAGER_PAGES or self._rewritten

    def hide_if_stale(self) -> None:
        while self.readable and not self._shows_all:
            if (array := self.readable.pop()()) is not None:
                state: Any = (array.shape, _UNREADABLE, False, b"")
                np.ndarray.__setstate__(array, state)

    def end_turn(self) -> None:
        before = len(self._overlay.own)
        self._overlay.leave()
        # What a worker changes all at once, it tends to use all at once.
        self._rewritten |= self._lent_whole and len(self._overlay.own) > before
        self._lent_parts, self._lent_whole = 0, False
        self._all.clear()


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if type(value) is dict:
        return {name: _plain(item) for name, item in value.items()}
    return value._lent() if type(value) is LentArray else value


class LentArray(np.ndarray):
    """It is read-only to code that gets past these methods, so no write goes unnoticed."""

    __module__ = "numpy"
    _lends = True
    _loans: tuple[Loans, Place, Any] | None = None  # with a plain array for finding where an index leads

    @classmethod
    def over(cls, loans: Loans, place: Place) -> "LentArray":
        array = place.within(loans.whole, kind=cls)
        np.ndarray.setflags(array, write=False)
        array._loans = (loans, place, place.within(loans.whole))
        loans.readable.append(weakref.ref(array))
        loans.hide_if_stale()
        return array  # type: ignore[no-any-return]

    def _lent(self) -> Any:
        """All of it, as an ordinary array."""
        if self._loans is None:
            return np.asarray(self)
        loans, place, _ = self._loans
        return loans.lend(place) if (whole := loans.all_if_busy(place)) is None else whole

    def __getattribute__(self, name: str) -> Any:
        if name in _OWN:
            return object.__getattribute__(self, name)
        return getattr(self._loans[2] if name in _FACTS and self._loans else self._lent(), name)

    def __getitem__(self, index: Any) -> Any:
        if self._loans is None:
            return np.asarray(self)[index]
        loans, place, finder = self._loans
        if (whole := loans.all_if_busy(place)) is not None:
            return whole[_plain(index)]
        if loans.has_changes:  # which a scalar or a copy must show
            first = index[0] if type(index) is tuple and index else index
            reached = finder[first, ...] if type(first) in (int, slice) else finder
            loans.enter(*Place(reached, loans.whole).span(), writing=False)
        found = finder[_plain(index)]
        if type(found) is np.void:  # a record, through which the array can be written
            return self._lent()[index]
        if type(found) is not np.ndarray or not found.size or found.base is not loans.whole:
            return found
        return loans.lend(Place(found, loans.whole))

    def __setitem__(self, index: Any, value: Any) -> None:
        first, *rest = index if type(index) is tuple and index else (index,)
        if self._loans and (whole := self._loans[0].all_if_busy(self._loans[1])) is not None:
            whole[_plain(index)] = _plain(value)
        elif isinstance(first, int | np.integer) and type(first) is not bool:
            self[first, ...][tuple(rest)] = _plain(value)
        else:
            self._lent()[_plain(index)] = _plain(value)

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(len(self)))

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        result = getattr(ufunc, method)(*_plain(args), **_plain(kwargs))
        outs = kwargs.get("out", ())
        return outs[0] if len(outs) == 1 else result

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        plain_args, plain_kwargs = _plain(args), _plain(kwargs)
        return getattr(function, "_implementation", function)(*plain_args, **plain_kwargs)

    def __repr__(self) -> str:
        return repr(self._lent())

    def __str__(self) -> str:
        return str(self._lent())
