"""Sizes that follow the inputs, while a model is recorded for export.

A tensor's size is then a `Symbol`. Arithmetic on it becomes part of the program. Whatever else the model does with
it, such as comparing it or making an `int` of it, becomes a *guard*: the file checks that the outcome is still the
same, and raises if not. So a size that was frozen never gives a wrong result.
"""

import math
import numbers
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from torchyard_client.compiled.variables import Formulas
from torchyard_client.core import keys
from torchyard_client.core.handle import Handle
from torchyard_client.core.values import Size

_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}


class Sizes(Formulas):
    """Takes the place of a recorder's formulas. `add` writes an operation and its result's name into the program."""

    def __init__(self, add: Callable[[str, list[Any], str | None], None]) -> None:
        super().__init__([])
        self.is_open = True
        self.rank_matters = False
        self.squeezed: list[Any] = []
        """The sizes on which a rank depends, by being 1 or not. They get guards once a rank is asked for."""
        self.followed: tuple[type, ...] = ()
        """The kinds of symbol that the call now being written down can take. It freezes any other."""
        self._add = add
        self._made: dict[Any, Symbol] = {}
        self._guards: set[Any] = set()
        self._pending: list[tuple[list[Any], int, Symbol]] = []

    def symbol(self, operation: str, args: list[Any], value: Any, version: Any = None) -> "Symbol":
        if (key := (operation, repr(args), version)) not in self._made:
            symbol = self._made[key] = Symbol(self, f"s{len(self._made)}", value)
            self._add(operation, args, symbol.name)
        return self._made[key]

    def guard(self, relation: str, left: Any, right: Any, freezes: bool = False) -> None:
        args = [relation, _spelled(left), _spelled(right), freezes]
        if repr(args) not in self._guards:
            self._guards.add(repr(args))
            self._add("guard", args, None)

    def note_rank(self) -> None:
        self.rank_matters = True
        while self.squeezed:
            operator.eq(self.squeezed.pop(), 1)

    def send(self, numbers: list[Any], symbol: "Symbol") -> None:
        self._pending.append((numbers, len(numbers), symbol))
        numbers.append(symbol.value)

    def is_sent(self, numbers: list[Any]) -> bool:
        return any(sent is numbers for sent, _, _ in self._pending)

    def named(self, numbers: list[Any]) -> list[Any]:
        spelled, pending, self._pending = list(numbers), self._pending, []
        for sent, at, symbol in pending:
            if sent is numbers and type(symbol.value) in self.followed:
                spelled[at] = _spelled(symbol)
            else:
                symbol.frozen()
        return spelled

    def close(self) -> None:
        """A model may keep a symbol, which is an ordinary number from now on."""
        self.named([])
        self.is_open = False


def _is_live(value: Any) -> bool:
    return type(value) is Symbol and value.sizes.is_open and not value.is_frozen


def _value(value: Any) -> Any:
    return value.value if type(value) is Symbol else value


def _spelled(value: Any) -> Any:
    return {"ref": value.name} if _is_live(value) else _value(value)


class Symbol(keys.StandIn):
    """No subclass of `int`, or code in C would take its value unseen."""

    def __init__(self, sizes: Sizes, name: str, value: Any) -> None:
        self.sizes, self.name, self.value, self.is_frozen = sizes, name, value, False

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def frozen(self) -> Any:
        if _is_live(self):
            self.sizes.guard("eq", self, self.value, freezes=True)
            self.is_frozen = True
        return self.value

    def split(self, flags: int, key: list[Any], numbers: list[Any]) -> None:
        if _is_live(self):
            key.append(("number", ("size", repr(self.value))))
            self.sizes.send(numbers, self)
        else:
            keys.split([self.value], flags, key, [], numbers)

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)  # one that numbers lack says nothing of the value
        return getattr(self.frozen(), name)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return type(self.value), (self.frozen(),)

    def __repr__(self) -> str:
        return repr(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __bool__(self) -> bool:
        return bool(_comparison("ne")(self, 0))

    def __neg__(self) -> Any:
        return _arithmetic("mul", False)(self, -1)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return _arithmetic("floordiv", False)(self, other), _arithmetic("mod", False)(self, other)

    def __pos__(self) -> "Symbol":
        return self


def _as_number(value: Any) -> Any:
    """None if it is not one that a program can hold."""
    if type(value) is Symbol:
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, float) and math.isfinite(value) else None


def _arithmetic(name: str, reflected: bool) -> Callable[[Symbol, Any], Any]:
    function = getattr(operator, f"__{name}__")

    def method(self: Symbol, other: Any) -> Any:
        if isinstance(other, Handle):
            return NotImplemented
        number = _as_number(other)
        operands = [self, other if number is None else number][:: -1 if reflected else 1]
        if number is None or name not in _FOLLOWED or not any(map(_is_live, operands)):
            return function(*(each.frozen() if type(each) is Symbol else each for each in operands))
        outcome = function(*map(_value, operands))
        sizes = next(filter(_is_live, operands)).sizes
        return sizes.symbol("arithmetic", [name, *map(_spelled, operands), type(outcome) is float], outcome)

    return method


def _comparison(relation: str) -> Callable[[Symbol, Any], Any]:
    def method(self: Symbol, other: Any) -> Any:
        if isinstance(other, Handle) or not isinstance(other, numbers.Number):
            return NotImplemented
        if (number := _as_number(other)) is None:
            return getattr(operator, relation)(self.frozen(), other)
        outcome = getattr(operator, relation)(self.value, _value(number))
        if number is not self and (live := next(filter(_is_live, (self, number)), None)) is not None:
            live.sizes.guard(relation if outcome else _OPPOSITES[relation], self, number)
        return outcome

    return method


def _conversion(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Symbol, *more: Any) -> Any:
        keeps = type(self.value) is int and function in (math.floor, math.ceil, math.trunc)
        return self if keeps else function(self.frozen(), *more)

    return method


_FOLLOWED = ("add", "sub", "mul", "truediv", "floordiv", "mod")


def _complete() -> None:
    for name in (*_FOLLOWED, "pow", "and", "or", "xor", "lshift", "rshift"):
        setattr(Symbol, f"__{name}__", _arithmetic(name, False))
        setattr(Symbol, f"__r{name}__", _arithmetic(name, True))
    for relation in _OPPOSITES:
        setattr(Symbol, f"__{relation}__", _comparison(relation))
    functions: list[Any] = [int, float, complex, hash, abs, round, operator.index, operator.invert]
    for function in (*functions, math.floor, math.ceil, math.trunc):
        setattr(Symbol, f"__{function.__name__}__", _conversion(function))


_complete()


class Shape(Size):
    """A `torch.Size` of symbols. Any use but taking one of them from the front depends on how many there are."""

    sizes: Sizes

    @classmethod
    def of(cls, sizes: Sizes, items: Iterable[Any]) -> "Shape":
        shape = tuple.__new__(cls, items)
        shape.sizes = sizes
        return shape

    def _all(self) -> tuple[Any, ...]:
        self.sizes.note_rank()
        return tuple(tuple.__iter__(self))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return Shape.of(self.sizes, self._all()[index])
        return self._all()[index] if index < 0 else tuple.__getitem__(self, index)

    def __add__(self, other: Any) -> Any:
        return Shape.of(self.sizes, (*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: Any) -> Any:
        return Shape.of(self.sizes, (*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and len(self) == len(other) and self._all() == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._all())
