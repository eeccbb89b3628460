"""Numbers that keep changing, as inputs of a program.

While the step is recorded a `Variable` stands in the number's place. Arithmetic on it is written down, to be
done again at each submission. Whatever else the step does with it, such as comparing or converting it, is
written down with its outcome, and the recording is used only while that outcome stays the same.
"""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from torchyard_client.compiled.guards.places import is_number, is_same
from torchyard_client.core import keys
from torchyard_client.core.handle import Handle

MAX_FORMULAS = 10_000
MAX_LISTED = 64
_MATH = ("cos", "exp", "expm1", "log", "log10", "log1p", "log2", "pow", "sin", "sqrt", "tan", "tanh")


class _Formula(NamedTuple):
    function: Callable[..., Any]
    operands: list[tuple[int | None, Any]]  # each the index of an earlier value, or else a constant
    outcome: Any
    is_fixed: bool


class Formulas:
    def __init__(self, values: Sequence[Any]) -> None:
        self.sent: list[int] = []  # the values that the program takes
        self.values = list(values)  # as recorded: the variables, and then each formula's
        self.count = len(values)
        self._formulas: list[_Formula] = []
        self._in_lists: list[tuple[list[Any], int, int]] = []  # a list, a position in it, and the value there

    def apply(self, function: Callable[..., Any], operands: Sequence[Any], is_fixed: bool = False) -> Any:
        if len(self._formulas) >= MAX_FORMULAS:
            raise OverflowError(f"A step may do {MAX_FORMULAS:,} sums with numbers that change")
        parts: list[Any] = [
            (each._index, None) if type(each) is Variable else (None, each) for each in operands
        ]
        outcome = function(*(constant if at is None else self.values[at] for at, constant in parts))
        is_fixed = is_fixed or not is_number(outcome)
        self._formulas.append(_Formula(function, parts, outcome, is_fixed))
        self.values.append(outcome)
        return outcome if is_fixed else Variable(self, len(self.values) - 1)

    def note_sent(self, numbers: list[Any], index: int) -> None:
        """The last of a call's numbers is this value."""
        self._in_lists.append((numbers, len(numbers) - 1, index))

    def listed(self, items: list[Any]) -> list[Any] | None:
        """The values of a short list of ordinary numbers, some of them variable, that is to become a tensor."""
        if len(items) > MAX_LISTED or Variable not in map(type, items):
            return None
        values = [self.values[each._index] if type(each) is Variable else each for each in items]
        if not all(type(each) is float or (type(each) is int and abs(each) < 2**63) for each in values):
            return None
        self._in_lists += [
            (values, at, each._index) for at, each in enumerate(items) if type(each) is Variable
        ]
        return values

    def named(self, numbers: list[Any]) -> list[Any]:
        """A call's numbers as the program has them, with a name for each that is variable."""
        if not self._in_lists:
            return numbers
        found = {at: index for sent, at, index in self._in_lists if sent is numbers}
        self._in_lists = [entry for entry in self._in_lists if entry[0] is not numbers]
        self.sent += [index for index in dict.fromkeys(found.values()) if index not in self.sent]
        return [
            {"ref": f"n{found[at]}"} if at in found else self.named(each) if type(each) is list else each
            for at, each in enumerate(numbers)
        ]

    def evaluate(self, variables: Sequence[Any]) -> list[Any] | None:
        """The numbers that the program takes now, or None if the step would do something else with these."""
        values = list(variables)
        try:
            for function, operands, outcome, is_fixed in self._formulas:
                values.append(
                    function(*(constant if at is None else values[at] for at, constant in operands))
                )
                if is_fixed and not is_same(values[-1], outcome):
                    return None
        except (ArithmeticError, TypeError, ValueError):
            return None
        if any(type(new) is not type(old) for new, old in zip(values, self.values, strict=True)):
            return None
        sent = [values[index] if type(values[index]) is int else float(values[index]) for index in self.sent]
        return sent if all(type(each) is float or abs(each) < 2**63 for each in sent) else None


def _itself(value: Any) -> Any:
    return value


class Variable(keys.StandIn):
    def __init__(self, formulas: Formulas, index: int) -> None:
        self._formulas, self._index = formulas, index

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._formulas.values[self._index])

    def _fixed(self) -> Any:
        return self._formulas.apply(_itself, [self], is_fixed=True)

    def __hash__(self) -> int:
        return hash(self._fixed())

    def __getattr__(self, name: str) -> Any:
        getattr(self._formulas.values[self._index], name)  # one that numbers lack says nothing of the value
        return getattr(self._fixed(), name)

    def split(self, flags: int, key: list[Any], numbers: list[Any]) -> None:
        before = len(numbers)
        keys.split([self._formulas.values[self._index]], flags, key, [], numbers)
        if len(numbers) > before:
            self._formulas.note_sent(numbers, self._index)
        else:
            self._fixed()  # it is in the key, so it may decide the result's shape


@contextlib.contextmanager
def following_math() -> Iterator[None]:
    """Inside, `math.cos` and its like give a variable for a variable. They are in C, and would take its value."""

    def follow(function: Callable[..., Any], *args: Any) -> Any:
        variable = next((each for each in args if type(each) is Variable), None)
        if variable is None or not all(type(each) is Variable or is_number(each) for each in args):
            return function(*args)
        return variable._formulas.apply(function, args)

    originals = {name: getattr(math, name) for name in _MATH}
    vars(math).update({name: functools.partial(follow, each) for name, each in originals.items()})
    try:
        yield
    finally:
        vars(math).update(originals)


def _binary(function: Callable[[Any, Any], Any], reflected: bool) -> Callable[[Variable, Any], Any]:
    def method(self: Variable, other: Any) -> Any:
        if isinstance(other, Handle):
            return NotImplemented
        if type(other) in (Variable, bool) or is_number(other):
            return self._formulas.apply(function, (other, self) if reflected else (self, other))
        return function(other, self._fixed()) if reflected else function(self._fixed(), other)

    return method


def _unary(function: Callable[..., Any], is_fixed: bool) -> Callable[..., Any]:
    return lambda self, *more: self._formulas.apply(function, (self, *more), is_fixed)


def _complete() -> None:
    arithmetic = "add sub mul truediv floordiv mod pow and or xor lshift rshift"
    for name in arithmetic.split():
        setattr(Variable, f"__{name}__", _binary(getattr(operator, f"__{name}__"), False))
        setattr(Variable, f"__r{name}__", _binary(getattr(operator, f"__{name}__"), True))
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        setattr(Variable, f"__{name}__", _binary(getattr(operator, name), False))
    functions: list[Any] = [operator.neg, operator.pos, operator.invert, abs, round, math.floor, math.ceil]
    for function in functions:
        setattr(Variable, f"__{function.__name__}__", _unary(function, False))
    for function in (bool, int, float, complex, operator.index, str, repr, format):
        setattr(Variable, f"__{function.__name__}__", _unary(function, True))


_complete()
