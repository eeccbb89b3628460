"""Lets a script's threads share its one session. They take turns, a whole operation at a time.

Some work spans many operations, and puts the engine into a state that is not meant for other threads: a step being
recorded, a checkpointed function, a DataLoader worker's batch. That is a section. Other threads wait for its end,
unless its thread is itself waiting for a thread, as when a data set hands its work to a pool.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

HAS_THREADS = sys.platform != "emscripten"
"""In the browser, `browser/scheduler.py` changes threads only between operations, so nothing needs a lock."""
_LOOK_SECONDS = 0.002

_lock: Any = threading.RLock()
_section_ended = threading.Condition(_lock)
_sections: list[int] = []
"""The thread of each open section."""


def is_in_section() -> bool:
    return bool(_sections)


def _is_my_turn() -> bool:
    if not _sections or _sections[-1] == threading.get_ident():
        return True
    frame = sys._current_frames().get(_sections[-1])
    return frame is None or frame.f_code.co_filename == threading.__file__


def in_turn(function: Function) -> Function:
    """No other thread uses the session while this function runs."""
    if not HAS_THREADS:
        return function
    is_mine = _lock._is_owned

    @functools.wraps(function)
    def taking_turns(*args: Any, **kwargs: Any) -> Any:
        if is_mine():
            return function(*args, **kwargs)
        with _lock:
            while _sections and not _is_my_turn():
                _section_ended.wait(_LOOK_SECONDS)
            return function(*args, **kwargs)

    return cast(Function, taking_turns)


@contextlib.contextmanager
def section() -> Iterator[None]:
    in_turn(_sections.append)(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _sections.remove(threading.get_ident())
            _section_ended.notify_all()
