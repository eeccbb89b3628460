"""Tells whether the script could catch an error, so that the call must wait to raise it at its line.

Nothing of the script's is run to find out: each frame's handlers are read, and their names looked up.
"""

import bisect
import builtins
import inspect
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from torchyard_client.interpreter import handlers
from torchyard_client.interpreter.handlers import Mention, Name
from torchyard_client.interpreter.origins import is_library
from torchyard_client.transport import errors

_RUNNER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "runner", "program.py")
_EDGES = (-(2**31), -(2**15), -128, -1, 0, 1, 127, 255, 2**15 - 1, 65504, 2**31 - 1, 3.4e38)
_MAX_PLACES = 4096

_handlers: dict[tuple[int, int], tuple[CodeType, tuple[Name, ...]]] = {}
"""By a code object's id and an offset in it. The code is kept, so that no other can take its id."""


def _value(name: Name, code: CodeType, outer: Mapping[str, Any], frame: FrameType | None) -> Any:
    """What a name stands for now, or None if that is not known."""
    if name[0] in code.co_varnames or name[0] in code.co_cellvars or name[0] in code.co_freevars:
        value = frame and frame.f_locals.get(name[0])
    else:
        value = outer.get(name[0], vars(builtins).get(name[0]))
    for attribute in name[1:]:
        is_module = type(value) is ModuleType
        value = vars(value).get(attribute) if is_module else inspect.getattr_static(value, attribute, None)
    return value


def _catches(clause: Any, kinds: Iterable[str]) -> bool:
    caught = clause if type(clause) is tuple else (clause,)
    return not all(isinstance(each, type) for each in caught) or any(
        issubclass(errors.kind_named(kind), caught) for kind in kinds
    )


def _swallows(manager: Any, kinds: Iterable[str]) -> bool:
    """Of a context manager, its class, or a generator function under `contextlib.contextmanager`."""
    if type(manager) is FunctionType:
        function = getattr(manager, "__wrapped__", None)
        if type(function) is not FunctionType or is_library[(code := function.__code__).co_filename]:
            return False
        clauses = (name for name in handlers.caught_at_yields(code) if type(name) is not Mention)
        return any(
            _catches(_value(it, code, function.__globals__, None) if it else None, kinds) for it in clauses
        )
    leave = getattr(manager if isinstance(manager, type) else type(manager), "__exit__", None)
    if type(leave) is not FunctionType or is_library[leave.__code__.co_filename]:
        return False
    return handlers.may_return_true(leave.__code__)


def _hands_errors_on(frame: FrameType) -> bool:
    """As PyTorch's code and ours do, and so does an import, a task or IPython."""
    path, package = frame.f_code.co_filename, str(frame.f_globals.get("__package__")).partition(".")[0]
    return is_library[path] or path.startswith("<frozen ") or package in ("asyncio", "IPython")


def _handlers_of(frame: FrameType) -> tuple[Name, ...]:
    """What would catch an error at the frame's present instruction."""
    code = frame.f_code
    place = id(code), frame.f_lasti  # since hashing code reads all of it
    if place not in _handlers:
        if len(_handlers) >= _MAX_PLACES:
            _handlers.clear()
        _handlers[place] = code, () if _hands_errors_on(frame) else handlers.caught_at(code, frame.f_lasti)
    return _handlers[place][1]


def could_catch(kinds: Iterable[str]) -> bool:
    """Whether an error of one of these types, raised here, could be caught before it ends the script."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (code := frame.f_code).co_filename != _RUNNER:
        if code.co_exceptiontable:
            for name in _handlers_of(frame):
                value = _value(name, code, frame.f_globals, frame) if name else None
                if (_swallows if type(name) is Mention else _catches)(value, kinds):
                    return True
        frame = frame.f_back
    return False


def ranges_of(numbers: Sequence[Any]) -> tuple[Any, ...]:
    """Calls with equal results here fare alike: PyTorch refuses a number by its sign, its size or its order."""
    plain = [number for number in numbers if type(number) is float or type(number) is int]
    places = [bisect.bisect_left(_EDGES, number) + bisect.bisect_right(_EDGES, number) for number in plain]
    return *places, len(plain) > 1 and (plain[0] < plain[1], plain[0] == plain[1])
