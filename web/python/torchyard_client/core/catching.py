"""Tells whether a `try` of the script's could catch an error, so that the call must wait to raise it at its line.

Each frame's exception table names the handler around its current instruction, and that handler's first
instructions name what it catches. Nothing of the script's is run to find out: a clause that is more than
names, attributes and tuples counts as catching everything.
"""

import bisect
import builtins
import dis
import functools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType, FrameType, ModuleType
from typing import Any

from torchyard_client.core import errors

Name = tuple[str, ...]
"""Such as `("torch", "cuda", "OutOfMemoryError")`."""

_EVERYTHING: Name = ()
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW", "LOAD_DEREF")
_MATCHES = ("CHECK_EXC_MATCH", "CHECK_EG_MATCH")
# `except*` gathers its exceptions in a list, and the rest mean nothing.
_IGNORED = ("BUILD_TUPLE", "BUILD_LIST", "COPY", "SWAP", "EXTENDED_ARG", "NOP", "NOT_TAKEN")
_STATEMENT_ENDS = (
    "POP_",
    "STORE_",
    "DELETE_",
    "RERAISE",
    "RETURN",
    "RAISE",
    "JUMP",
    "FOR_ITER",
    "PUSH_EXC_INFO",
)
# A context manager is out of sight on the frame's stack, so those that swallow an error are known by name.
_SWALLOWING = frozenset({"suppress", "raises", "assertRaises", "assertRaisesRegex"})
_RUNNER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "program.py")
_EDGES = (-(2**31), -(2**15), -128, -1, 0, 1, 127, 255, 2**15 - 1, 65504, 2**31 - 1, 3.4e38)


class _Handlers:
    def __init__(self, code: CodeType) -> None:
        bytecode: Any = dis.Bytecode(code)
        self._entries = bytecode.exception_entries
        self._instructions: list[dis.Instruction] = list(bytecode)
        self._places = {instruction.offset: place for place, instruction in enumerate(self._instructions)}

    def around(self, offset: int) -> Iterator[Name]:
        """A handler is itself covered by the entry that leads outwards."""
        seen = set()
        while entry := next(
            (it for it in self._entries if it.start <= offset < it.end and it not in seen), None
        ):
            seen.add(entry)
            offset = entry.target
            place = self._places[offset]
            if self._instructions[place].opname != "PUSH_EXC_INFO":
                continue
            if self._instructions[place + 1].opname != "WITH_EXCEPT_START":
                yield from self._clauses(place + 1)
            elif self._swallows(self._instructions[place + 1]):
                yield _EVERYTHING

    def _swallows(self, handler: dis.Instruction) -> bool:
        line = handler.positions and handler.positions.lineno
        on_line = (it for it in self._instructions if it.positions and it.positions.lineno == line)
        return any(isinstance(it.argval, str) and it.argval in _SWALLOWING for it in on_line)

    def _clauses(self, place: int) -> Iterator[Name]:
        """Nothing for a `finally`, whose first statement ends without a match."""
        names: list[Name] = []
        start = place
        while True:
            instruction = self._instructions[place]
            place += 1
            if instruction.opname == "POP_TOP" and place == start + 1:
                yield _EVERYTHING  # a bare `except`
            if instruction.opname in _MATCHES:
                yield from names
                jump = next(it for it in self._instructions[place:] if it.opname.startswith("POP_JUMP"))
                names, start = [], self._places[jump.argval]
                place = start
                if instruction.opname == "CHECK_EG_MATCH":
                    yield _EVERYTHING
                    return
            elif instruction.opname in _LOADS:
                names.append((instruction.argval,))
            elif instruction.opname == "LOAD_ATTR" and names and names[-1]:
                names[-1] += (instruction.argval,)
            elif instruction.opname.startswith(_STATEMENT_ENDS):
                return
            elif instruction.opname not in _IGNORED:
                names.append(_EVERYTHING)


_handlers = functools.lru_cache(64)(_Handlers)


@functools.lru_cache(4096)
def _caught_at(code: CodeType, offset: int) -> tuple[Name, ...]:
    return tuple(_handlers(code).around(offset))


def _resolved(name: Name, frame: FrameType) -> Any:
    """The class, or tuple of classes, that a name stands for now."""
    if not name:
        return BaseException
    code = frame.f_code
    is_local = name[0] in (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
    value = (frame.f_locals if is_local else frame.f_globals).get(name[0], vars(builtins).get(name[0]))
    for attribute in name[1:]:
        value = vars(value).get(attribute) if isinstance(value, ModuleType | type) else None
    kinds = value if isinstance(value, tuple) else (value,)
    return kinds if all(isinstance(kind, type) for kind in kinds) else BaseException


def could_catch(kinds: Iterable[str]) -> bool:
    """Whether an error of one of these types, raised here, could be caught before it ends the script."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (code := frame.f_code).co_filename != _RUNNER:
        if code.co_exceptiontable and not errors.is_library[code.co_filename]:
            for name in _caught_at(code, frame.f_lasti):
                if frame.f_globals.get("__package__") == "asyncio":  # which hands the error on
                    break
                if any(issubclass(errors.kind_named(kind), _resolved(name, frame)) for kind in kinds):
                    return True
        frame = frame.f_back
    return False


def ranges_of(numbers: Sequence[Any]) -> tuple[Any, ...]:
    """Calls with equal results here fare alike: PyTorch refuses a number by its sign, its size or its order."""
    plain = [number for number in numbers if type(number) is float or type(number) is int]
    places = [bisect.bisect_left(_EDGES, number) + bisect.bisect_right(_EDGES, number) for number in plain]
    return *places, len(plain) > 1 and (plain[0] < plain[1], plain[0] == plain[1])
