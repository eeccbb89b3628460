"""Reads from a function's bytecode what would handle an error at one of its instructions.

The exception table names the handler around an instruction, and that handler's first instructions name what it
catches. A clause that is more than names, attributes and tuples counts as catching everything.
"""

import dis
import functools
from collections.abc import Iterator
from types import CodeType
from typing import Any

from torchyard_client.interpreter.bytecode import instructions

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
_ENTERS = ("BEFORE_WITH", "LOAD_SPECIAL")
# These make a context manager that swallows an error.
_SWALLOWING = frozenset({"suppress", "raises", "assertRaises", "assertRaisesRegex"})


class Mention(Name):
    """A name in a `with` statement. The manager itself is out of sight, on the frame's stack."""


class _Handlers:
    def __init__(self, code: CodeType) -> None:
        bytecode: Any = dis.Bytecode(code)
        self._entries = bytecode.exception_entries
        self._instructions = instructions(code)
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
            else:
                yield from self._mentions(self._instructions[place + 1], entry.start)

    def _mentions(self, handler: dis.Instruction, body: int) -> list[Name]:
        before, span = self._instructions[: self._places[body]], handler.positions
        entering = [n for n, it in enumerate(before) if it.opname in _ENTERS and it.positions == span]
        first_line = (span and span.lineno) or 0
        names: list[Name] = []
        for instruction in before[: max(entering, default=0)]:
            if ((instruction.positions and instruction.positions.lineno) or 0) < first_line:
                names = []
            elif isinstance(instruction.argval, str) and instruction.argval in _SWALLOWING:
                names.append(_EVERYTHING)
            elif instruction.opname in _LOADS:
                names.append(Mention([instruction.argval]))
            elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD") and names and names[-1]:
                names[-1] = Mention([*names[-1], instruction.argval])
        return names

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
def caught_at(code: CodeType, offset: int) -> tuple[Name, ...]:
    """The empty name stands for every exception."""
    return tuple(_handlers(code).around(offset))


@functools.lru_cache(256)
def caught_at_yields(code: CodeType) -> tuple[Name, ...]:
    yields = (it.offset for it in instructions(code) if it.opname == "YIELD_VALUE")
    return tuple(name for offset in yields for name in caught_at(code, offset))


@functools.lru_cache(256)
def may_return_true(code: CodeType) -> bool:
    constant = None
    for instruction in instructions(code):
        if instruction.opname in ("LOAD_CONST", "RETURN_CONST"):
            constant = instruction
        if instruction.opname.startswith("RETURN_") and (constant is None or constant.argval):
            return True
        constant = instruction if instruction.opname == "LOAD_CONST" else None
    return False
