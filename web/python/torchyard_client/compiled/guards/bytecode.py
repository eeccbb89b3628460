"""What each line of a function names, read from its bytecode."""

import dis
import functools
from collections import defaultdict
from dataclasses import dataclass, field
from types import CodeType
from typing import Any


@dataclass
class Line:
    globals: list[tuple[str, tuple[str, ...]]] = field(default_factory=list)  # with the attributes after each
    names: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    imports: list[tuple[str, Any, int]] = field(default_factory=list)
    asks_identity: bool = False
    compares: bool = False  # two things for equality, and the second is no constant


@functools.lru_cache(maxsize=2048)
def read_code(code: CodeType) -> tuple[dict[int | None, Line], int | None]:
    """What each line names, and a line of the first `except` or `finally`."""
    lines: dict[int | None, Line] = defaultdict(Line)
    handler, chain, jumped_to = None, None, False
    earlier: list[dis.Instruction] = []
    for instruction in dis.get_instructions(code):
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
