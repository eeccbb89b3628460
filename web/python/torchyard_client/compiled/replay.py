"""Sends a run of calls that the engine has seen before as its number and the numbers that changed."""

import math
from typing import Any

from torchyard.wire import messages
from torchyard_client.core import dispatch
from torchyard_client.transport.session import session
from torchyard_client.transport.turns import in_turn

MAX_CALLS = 20_000
"""A longer run of calls is sent as it comes."""

_recordings: dict[tuple[Any, ...], tuple[int, list[Any]]] = {}
dispatch.forget_too.append(_recordings.clear)
_UNSENT = object()


def _is_same(new: Any, old: Any) -> bool:
    if type(new) is float and type(old) is float:
        return new == old and math.copysign(1, new) == math.copysign(1, old)
    return type(new) is type(old) and not isinstance(new, list) and bool(new == old)


class Capture:
    """Holds back the calls queued inside it, and on leaving replaces them if it can."""

    @in_turn
    def __enter__(self) -> "Capture":
        session.queue_frees()
        self._sent, self._commands, self._lines = session.sent, len(session.commands), len(session.lines)
        self._first = session.next_id
        self._batch, session.batch = session.batch, MAX_CALLS
        self.replayed = False
        return self

    @in_turn
    def __exit__(self, error: object, *_: object) -> None:
        if self._batch != MAX_CALLS:  # or it lies within another, which may be another thread's
            session.batch = self._batch
        calls = session.commands[self._commands :]
        whole = error is None and session.sent == self._sent and self._batch != MAX_CALLS
        if whole and calls and all(call[0] == messages.CALL for call in calls):
            self._replace(calls)
        if len(session.lines) >= session.batch:
            session.flush()

    def _replace(self, calls: list[Any]) -> None:
        first = self._first
        outside: dict[int, int] = {}

        def places(ids: list[int]) -> tuple[int, ...]:
            return tuple([i - first if i >= first else ~outside.setdefault(i, len(outside)) for i in ids])

        shape = tuple(
            [(call[1], places(call[2]), len(call[3]), call[4] - first, places(call[5])) for call in calls]
        )
        numbers = [number for call in calls for number in call[3]]
        del session.commands[self._commands :]
        self.replayed = shape in _recordings
        if not self.replayed:
            if len(_recordings) >= messages.MAX_RECORDINGS:
                _recordings.clear()
            _recordings[shape] = (len(_recordings), [_UNSENT] * len(numbers))
            session.commands.append((messages.RECORD, _recordings[shape][0], shape))
            session.lines.insert(self._lines, None)
        number, known = _recordings[shape]
        changed = [(index, new) for index, new in enumerate(numbers) if not _is_same(new, known[index])]
        known[:] = numbers
        session.commands.append((messages.REPLAY, number, list(outside), changed, first))
