"""Asks ahead for the answers of calls whose sizes keep growing, as they do while a model writes text.

Each new length is a new key, and so would be a round trip for every operation that sees it. When a line's sizes have
grown steadily, we guess its next key, and the engine rehearses that call on zeros. The answer comes back with whatever
is read next. Only the key is a guess: its answer is PyTorch's own, and is used only by a call with exactly that key.
"""

import math
import operator
from typing import Any, NamedTuple

from torchyard.wire import messages
from torchyard.wire.answers import Answer, read_answer
from torchyard.wire.catalog import DTYPES
from torchyard.wire.messages import Definition
from torchyard_client.core import keys
from torchyard_client.core.handle import Meta
from torchyard_client.core.modes import modes
from torchyard_client.interpreter.origins import line_number, script_line
from torchyard_client.transport.session import Request, session

COUNTING = "counting_flops"
"""Among the settings while operations are counted, which a rehearsal would add to."""
MAX_LINES = 2000
MAX_REHEARSALS = 1000
SERIES_IN_A_LINE = 8

Key = tuple[Any, ...]


class _Measures(NamedTuple):
    """The whole numbers in a key, or the differences between two keys'."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    def plus(self, other: "_Measures") -> "_Measures":
        return _Measures(*(tuple(map(operator.add, *pair)) for pair in zip(self, other, strict=True)))

    def minus(self, other: "_Measures") -> "_Measures":
        return _Measures(*(tuple(map(operator.sub, *pair)) for pair in zip(self, other, strict=True)))


_seen: dict[Key, dict[_Measures, _Measures | None]] = {}
"""For each line and kind of call, its latest measures, each with how it had grown."""
_rehearsals: dict[Key, Request] = {}


def _is_length(token: Any) -> bool:
    """Of a slice, whose start and stop are this number and the next (`core/indexing.py`)."""
    return type(token) is tuple and token[:1] == ("number",) and type(token[1]) is int


def _measure(key: Key) -> tuple[Key, _Measures] | None:
    """A key without its whole numbers, and those. None if zeros cannot stand in for its arguments."""
    kind: list[Any] = [*key[:2], key[-1]]
    sizes: list[int] = []
    strides: list[int] = []
    for token in key[2:-1]:
        if type(token) is int or _is_length(token):
            sizes.append(token if type(token) is int else token[1])
            kind.append(type(token))
        elif type(token) is Meta and token.plain and token.device.type != "meta":
            sizes += token.form.shape
            strides += token.form.strides
            kind.append((len(token.shape), token.form[2:], token.device))
        elif type(token) is Meta or token is keys.OBJECT:
            return None
        else:
            kind.append(token)
    return tuple(kind), _Measures(tuple(sizes), tuple(strides))


def _with_measures(key: Key, measures: _Measures) -> Key:
    sizes, strides = map(iter, measures)

    def changed(token: Any) -> Any:
        if type(token) is Meta:
            shape = tuple([next(sizes) for _ in token.shape])
            return token.but(shape=shape, strides=tuple([next(strides) for _ in shape]))
        return next(sizes) if type(token) is int else ("number", next(sizes)) if _is_length(token) else token

    return (*key[:2], *map(changed, key[2:-1]), key[-1])


def _following(series: dict[_Measures, _Measures | None], now: _Measures) -> _Measures | None:
    """Note a call's measures. Gives the next, if its sizes have grown by one, or by as much as the last time."""
    last = min(series, key=lambda each: [sum(map(abs, part)) for part in now.minus(each)], default=None)
    growth = series[now] = last and now.minus(last)
    if len(series) > SERIES_IN_A_LINE:
        del series[next(iter(series))]
    if last is None or growth is None:
        return None
    earlier = series.get(last)
    if earlier is not None and earlier.sizes == growth.sizes:
        growth = growth.plus(growth.minus(earlier))  # a stride can be the product of two growing sizes
    elif max(map(abs, growth.sizes), default=0) > 1:
        return None
    series.pop(last, None)
    return now.plus(growth)


def _numbers_for(key: Key, numbers: list[Any]) -> list[Any]:
    """They do not decide the answer, so the last call's will do. Only a slice must have its new length."""
    given = list(numbers)
    for place, token in enumerate(
        each for each in key[2:-1] if type(each) is tuple and each[:1] == ("number",)
    ):
        if _is_length(token):
            given[place : place + 2] = 0, token[1]
    return given


def look_ahead(
    key: Key, definition: Definition, numbers: list[Any], answer: Answer, known: dict[Key, Any]
) -> None:
    """Given each new key, once its answer is known."""
    if modes.grad or session.hook_depth or session.recorder is not None or COUNTING in modes.settings:
        return
    made = sum(
        math.prod(each.form.shape) * DTYPES[each.form.dtype] for each in answer.outputs if each.shares is None
    )
    if (
        made > messages.MAX_REHEARSED_BYTES
        or "." not in definition.operation
        or (measured := _measure(key)) is None
    ):
        return
    if len(_seen) >= MAX_LINES:
        _seen.clear()
    line = script_line()  # whose offset moves when Python specialises the instruction
    measures = _following(_seen.setdefault((line[0], line_number(line), measured[0]), {}), measured[1])
    if measures is None or (coming := _with_measures(key, measures)) in known or coming in _rehearsals:
        return
    args, kwargs = keys.template(coming[2:-1])
    forms = [token.form for token in coming if type(token) is Meta]
    call = (definition._replace(args=args, kwargs=kwargs), forms, coming[-1], _numbers_for(coming, numbers))
    _rehearsals[coming] = session.request((messages.REHEARSE, *call), None)
    if len(_rehearsals) > MAX_REHEARSALS:
        del _rehearsals[next(iter(_rehearsals))]


def answer_for(key: Key) -> Answer | None:
    if (request := _rehearsals.pop(key, None)) is None:
        return None
    if session.hook_depth and not request.done:
        return None  # its reply may be that of the backward pass, which is waiting for this hook
    session.wait_for(request)
    return None if request.result is None else read_answer(request.result)
