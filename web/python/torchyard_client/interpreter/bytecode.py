"""What a function's lines name, read from its bytecode. Nothing is run to find out."""

import dis
import functools
from collections import defaultdict
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

_STORES = ("STORE_FAST", "STORE_NAME", "STORE_GLOBAL", "STORE_DEREF")


@dataclass
class LineNames:
    globals: list[tuple[str, tuple[str, ...]]] = field(default_factory=list)  # with the attributes after each
    names: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    imports: list[tuple[str, Any, int]] = field(default_factory=list)
    asks_identity: bool = False
    compares: bool = False  # two things for equality, and the second is no constant


@functools.lru_cache(64)
def instructions(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


@functools.lru_cache(4096)
def read_code(code: CodeType) -> tuple[dict[int | None, LineNames], int | None]:
    """What each line names, and a line of the first `except` or `finally`."""
    lines: dict[int | None, LineNames] = defaultdict(LineNames)
    handler, chain, jumped_to = None, None, False
    earlier: list[dis.Instruction] = []
    for instruction in instructions(code):
        jumped_to = jumped_to or instruction.is_jump_target
        if (kind := instruction.opname) == "EXTENDED_ARG":
            continue
        number, name = instruction.positions and instruction.positions.lineno, instruction.argval
        line = lines[number]
        if earlier and earlier[-1].opname == "PUSH_EXC_INFO" and kind != "WITH_EXCEPT_START":
            handler = handler or number or code.co_firstlineno
        if chain is not None and not jumped_to and kind in ("LOAD_ATTR", "LOAD_METHOD"):
            chain.globals[-1] = (chain.globals[-1][0], (*chain.globals[-1][1], name))
        else:
            chain = None
            if "GLOBAL" in kind or kind == "LOAD_NAME":
                line.globals.append((name, ()))
                chain = line if kind == "LOAD_GLOBAL" else None
            elif kind == "IMPORT_NAME":
                line.imports.append((name, earlier[-1].argval, earlier[-2].argval))
                line.names.update(name.split("."))
            elif instruction.opcode in dis.hasname:
                line.names.add(name)
            elif kind == "IS_OP":
                line.asks_identity |= earlier[-1].opname != "LOAD_CONST"
            elif kind == "COMPARE_OP" and name in ("==", "!="):
                line.compares |= not earlier[-1].opname.startswith(("LOAD_CONST", "LOAD_SMALL_INT"))
            elif kind == "MATCH_CLASS":
                line.names.add("__dict__")
            elif kind == "LOAD_CONST" and type(name) is str:
                line.texts.add(name)
        earlier.append(instruction)
        jumped_to = False
    return dict(lines), handler


@functools.lru_cache(4096)
def names_within(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that it or the functions within it use, and every name that they use."""
    used = frozenset(name for line in read_code(code)[0].values() for name, _ in line.globals)
    inner = [names_within(each) for each in code.co_consts if isinstance(each, CodeType)]
    return used.union(*(each[0] for each in inner)), frozenset(code.co_names).union(
        *(each[1] for each in inner)
    )


def imported_packages(code: CodeType) -> set[str]:
    return {name.partition(".")[0] for line in read_code(code)[0].values() for name, *_ in line.imports}


def assigned_at(code: CodeType, offset: int) -> str | None:
    """The variable that takes the result of the call at `offset`."""
    later = (each for each in instructions(code) if each.offset > offset and each.opname != "EXTENDED_ARG")
    following = next(later, None)
    if following is None or not following.opname.startswith(_STORES):
        return None
    return str(following.argval[0] if isinstance(following.argval, tuple) else following.argval)
