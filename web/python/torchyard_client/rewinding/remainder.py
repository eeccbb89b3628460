"""Compiles what remains of a top level or a function, from one of its statements on, to run with a frame's variables."""

import __future__

import ast
import copy
import gc
import inspect
import linecache
from collections.abc import Callable
from functools import partial
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any, cast

MODULE = "<module>"


def holds(node: ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)


def is_in_with(statement: ast.stmt, line: int) -> bool:
    return any(isinstance(each, ast.With) and holds(each, line) for each in ast.walk(statement))


def statements_of(code: CodeType) -> list[ast.stmt]:
    """None are given of a generator, a coroutine, or a function whose decorator might have set something up."""
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return []
    if code.co_name == MODULE:
        return tree.body
    functions = (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef))
    found = (each for each in functions if (each.name, each.lineno) == (code.co_name, code.co_firstlineno))
    return [] if code.co_flags & inspect.CO_GENERATOR else next((each.body for each in found), [])


def _blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    """Those that can be entered in the middle."""
    if isinstance(statement, ast.If):
        return [statement.body, statement.orelse]
    return [statement.body] if isinstance(statement, ast.Try) else []


def statement_at(statements: list[ast.stmt], line: int) -> ast.stmt | None:
    if (statement := next((each for each in statements if holds(each, line)), None)) is None:
        return None
    return next(filter(None, (statement_at(block, line) for block in _blocks(statement))), statement)


def beginning_with(statements: list[ast.stmt], first: ast.stmt) -> list[ast.stmt]:
    """`first` takes the place of the statement at its line, and those before it are left out."""
    for at, statement in enumerate(statements):
        if holds(statement, first.lineno):
            inner = next(filter(None, (beginning_with(block, first) for block in _blocks(statement))), None)
            if inner and isinstance(statement, ast.Try):
                statement = copy.copy(statement)
                statement.body, inner = inner, [statement]
            return [*(inner or [first]), *statements[at + 1 :]]
    return []


def _range_in(loop: ast.For) -> ast.Call | None:
    """It may have a progress bar around it."""
    values = loop.iter
    match values:
        case ast.Call(func=ast.Name(id="tqdm") | ast.Attribute(attr="tqdm"), args=[first, *_]):
            values = first
    match values:
        case ast.Call(func=ast.Name(id="range")):
            return values
    return None


def counter_of(statement: ast.stmt) -> str | None:
    """The name in `for name in range(...)`."""
    if isinstance(statement, ast.For) and isinstance(statement.target, ast.Name) and _range_in(statement):
        return statement.target.id
    return None


def skipping(loop: ast.stmt, counter: int, has_turned: bool) -> ast.stmt:
    """That loop without the turns that are done. Its range may start later now, as `range(history.step, 100)` does."""
    loop = copy.deepcopy(loop)
    call = cast(ast.Call, _range_in(cast(ast.For, loop)))
    done = f"range(all.start, {counter} + {has_turned} * all.step, all.step).__len__()"
    skip = ast.parse(f"lambda all: all[{done} :]", mode="eval").body
    for node in ast.walk(skip):
        ast.copy_location(node, call)
    call.func, call.args = skip, [copy.copy(call)]
    return loop


def compiled(
    statements: list[ast.stmt], original: CodeType, frame: FrameType
) -> tuple[CodeType, Callable[[], Any]] | None:
    """Their code, and what runs it. That may give a coroutine."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | (original.co_flags & __future__.annotations.compiler_flag)
    translate = partial(compile, filename=original.co_filename, mode="exec", flags=flags, dont_inherit=True)
    if original.co_name == MODULE:
        code = translate(ast.Module(statements, []))
        return code, partial(eval, code, frame.f_globals)
    if (cells := _cells_of(frame)) is None:
        return None
    given = {name: value for name, value in frame.f_locals.items() if name not in cells}
    # Inner functions share the cells, so they see what the rest of this one assigns.
    shared = ", ".join(cells)
    declared = [f"nonlocal {shared}"] * bool(cells) + [f"global {name}" for name in _globals_of(original)]
    source = f"def outer({shared}):\n def __rest__({', '.join(given)}): {'; '.join(declared)}"
    tree: Any = ast.parse(source + "pass" * (not declared))
    tree.body[0].body[0].body += statements
    try:
        code = _inner(_inner(translate(tree))).replace(co_name=original.co_name)
    except SyntaxError:  # as for an annotation on a shared variable
        return None
    closure = tuple(cells[name] for name in code.co_freevars)
    return code, partial(FunctionType(code, frame.f_globals, closure=closure), *given.values())


def _inner(code: CodeType) -> CodeType:
    return next(each for each in code.co_consts if isinstance(each, CodeType))


def _globals_of(code: CodeType) -> list[str]:
    """Its `global` statements may be among those left out. Declaring an attribute's name as well does no harm."""
    own = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
    return [name for name in code.co_names if name.isidentifier() and name not in own]


def _cells_of(frame: FrameType) -> dict[str, CellType] | None:
    """A frame that has ended shows them only to the collector, in the order of its variables."""
    code = frame.f_code
    first = [name for name in code.co_varnames if name in code.co_cellvars]
    names = [*first, *(name for name in code.co_cellvars if name not in first), *code.co_freevars]
    cells = [each for each in gc.get_referents(frame) if type(each) is CellType]
    return dict(zip(names, cells, strict=True)) if len(names) == len(cells) else None
