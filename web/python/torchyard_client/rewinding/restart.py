"""How a script that is over goes on from a branch: the top-level statement that trained runs again, and all after it."""

import ast
import functools
import linecache
from types import CodeType, FrameType
from typing import NamedTuple


class Place(NamedTuple):
    """Where a script's or a cell's top level was at a snapshot."""

    code: CodeType
    line: int
    counter: int | None = None
    """That of `for name in range(...)` there, if it had just finished a turn."""


class Rest(NamedTuple):
    source: str
    filename: str
    first_line: int


@functools.lru_cache(16)
def _source_of(code: CodeType) -> tuple[list[str], list[ast.stmt]]:
    """As it was when first asked for, though the file may be edited later."""
    lines = list(linecache.getlines(code.co_filename))
    try:
        return lines, ast.parse("".join(lines)).body
    except (SyntaxError, ValueError):
        return lines, []


@functools.lru_cache(16)
def _statement_at(code: CodeType, line: int) -> ast.stmt | None:
    def holding(statements: list[ast.stmt]) -> ast.stmt | None:
        return next((each for each in statements if each.lineno <= line <= (each.end_lineno or 0)), None)

    lines, statements = _source_of(code)
    statement = holding(statements)
    if isinstance(statement, ast.If) and not statement.orelse:  # as under `if __name__ == "__main__":`
        statement = holding(statement.body)
    return (
        None
        if statement is None or lines[statement.lineno - 1][: statement.col_offset].strip()
        else statement
    )


def place_of(top: tuple[CodeType, int] | None, turning: FrameType | None) -> Place | None:
    """`turning` is the frame whose loop is about to go round."""
    if top is None:
        return None
    match _statement_at(*top):
        case ast.For(target=ast.Name(id=name), iter=ast.Call(func=ast.Name(id="range")) as call) as loop:
            is_turning = turning and turning.f_code is top[0] and turning.f_lineno == loop.lineno
            if turning and is_turning and call.lineno == call.end_lineno:
                counter = turning.f_globals.get(name)
                return Place(*top, counter if type(counter) is int else None)
    return Place(*top)


def origin_of(caller: FrameType) -> Place | None:
    frame: FrameType | None = caller
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame and Place(frame.f_code, frame.f_lineno)


def rest_from(place: Place | None, origin: Place | None) -> Rest | None:
    """None if it is not known, or would only begin another history, as the statement at `origin` did."""
    if place is None or (statement := _statement_at(place.code, place.line)) is None:
        return None
    filename, first = place.code.co_filename, statement.lineno
    if origin and origin.code.co_filename == filename and first <= origin.line <= (statement.end_lineno or 0):
        return None
    lines = _source_of(place.code)[0][first - 1 :]
    if isinstance(statement, ast.For) and place.counter is not None:
        call, line = statement.iter, lines[at := statement.iter.lineno - first].encode()
        skipping = f"(lambda all: all[all.index({place.counter}) + 1 :])(".encode()
        parts = line[: call.col_offset], skipping, line[call.col_offset : call.end_col_offset], b")"
        lines[at] = b"".join((*parts, line[call.end_col_offset :])).decode()
    opening = ["if True:\n"] if statement.col_offset else []
    return Rest("".join(opening + lines), filename, first - len(opening))
