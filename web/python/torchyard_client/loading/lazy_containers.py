"""A worker's long lists and dicts. An item is copied when it is first taken, and the rest are not copied at all."""

from collections.abc import Callable, Iterator
from typing import Any


class LazyList(list[Any]):
    _own: Callable[[Any], Any] | None = None  # gives the worker's copy of an item, until all are copies

    def _fill(self) -> None:
        if (own := self._own) is not None:
            list.__setitem__(self, slice(None), [own(item) for item in list.__iter__(self)])
            self._own = None

    def __getitem__(self, index: Any) -> Any:
        found = list.__getitem__(self, index)
        if self._own is None:
            return found
        return list(map(self._own, found)) if isinstance(index, slice) else self._own(found)

    def __iter__(self) -> Iterator[Any]:
        return (item if self._own is None else self._own(item) for item in list.__iter__(self))

    def __radd__(self, other: Any) -> Any:
        return other + list(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return list, (), None, iter(self)


class LazyDict(dict[Any, Any]):
    """Its keys never change, so they need no copies."""

    _own: Callable[[Any], Any] | None = None

    def _fill(self) -> None:
        if (own := self._own) is not None:
            dict.update(self, {key: own(item) for key, item in dict.items(self)})
            self._own = None

    def __getitem__(self, key: Any) -> Any:
        found = dict.__getitem__(self, key)
        return found if self._own is None else self._own(found)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[Any]:
        """Having one of its own makes `dict(self)` and `**self` ask for each item."""
        return dict.__iter__(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (), None, None, iter(self.items())


def _after_filling(method: Callable[..., Any]) -> Callable[..., Any]:
    def filled(self: Any, *args: Any, **kwargs: Any) -> Any:
        for each in (self, *args):
            if isinstance(each, LazyList | LazyDict):
                each._fill()
        return method(self, *args, **kwargs)

    return filled


_BOTH = "__setitem__ __delitem__ __eq__ __ne__ __repr__ copy pop"
for _kind, _names in (
    (LazyList, "__add__ __iadd__ __mul__ __rmul__ __imul__ __contains__ __reversed__"),
    (LazyList, f"{_BOTH} append count extend index insert remove sort"),
    (LazyDict, f"{_BOTH} __or__ __ror__ __ior__ items values popitem setdefault update"),
):
    for _name in _names.split():
        setattr(_kind, _name, _after_filling(getattr(_kind.__base__, _name)))
