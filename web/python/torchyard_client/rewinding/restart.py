"""How a script that is over goes on from a branch: the top-level statement that trained runs again, and all after it."""

import ast
import functools
import linecache
import sys
from types import CodeType, FrameType
from typing import NamedTuple


class Place(NamedTuple):
    """Where a script's or a cell's top level was at a snapshot."""

    code: CodeType
    line: int
    counter: int | None = None
    """That of `for name in range(...)` there."""
    has_turned: bool = False
    """Whether that turn was over. If not, as in the middle of an epoch, it begins again."""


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


def _counting(statement: ast.stmt | None) -> tuple[str, ast.Call] | None:
    """The name and the call of `for name in range(...)`, which may have a progress bar around it."""
    if not (isinstance(statement, ast.For) and isinstance(statement.target, ast.Name)):
        return None
    values = statement.iter
    match values:
        case ast.Call(func=ast.Name(id="tqdm") | ast.Attribute(attr="tqdm"), args=[first, *_]):
            values = first
    match values:
        case ast.Call(func=ast.Name(id="range")) if values.lineno == values.end_lineno:
            return statement.target.id, values
    return None


def _top_level(frame: FrameType | None) -> FrameType | None:
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame


def place_of(top: tuple[CodeType, int] | None, turning: FrameType | None) -> Place | None:
    """`turning` is the frame whose loop is about to go round."""
    if top is None:
        return None
    statement, frame = _statement_at(*top), _top_level(sys._getframe())
    if statement and (counting := _counting(statement)) and frame and frame.f_code is top[0]:
        counter = frame.f_globals.get(counting[0])
        if type(counter) is int:
            return Place(*top, counter, frame is turning and frame.f_lineno == statement.lineno)
    return Place(*top)


def origin_of(caller: FrameType) -> Place | None:
    frame = _top_level(caller)
    return frame and Place(frame.f_code, frame.f_lineno)


def rest_from(place: Place | None, origin: Place | None) -> Rest | None:
    """None if it is not known, or would only begin another history, as the statement at `origin` did."""
    if place is None or (statement := _statement_at(place.code, place.line)) is None:
        return None
    filename, first = place.code.co_filename, statement.lineno
    if origin and origin.code.co_filename == filename and first <= origin.line <= (statement.end_lineno or 0):
        return None
    lines = _source_of(place.code)[0][first - 1 :]
    if place.counter is not None and (counting := _counting(statement)):
        call = counting[1]
        line = lines[at := call.lineno - first].encode()
        # The range may start later this time, as `range(history.step, 100)` does.
        done = f"range(all.start, {place.counter} + {place.has_turned} * all.step, all.step).__len__()"
        skipping = f"(lambda all: all[{done} :])(".encode()
        parts = line[: call.col_offset], skipping, line[call.col_offset : call.end_col_offset], b")"
        lines[at] = b"".join((*parts, line[call.end_col_offset :])).decode()
    opening = ["if True:\n"] if statement.col_offset else []
    return Rest("".join(opening + lines), filename, first - len(opening))
