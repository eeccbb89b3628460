"""Where a script that is over goes on from a branch: at the statement that trained.

That is a statement of the top level. If it also called `ui.history`, as `main()` does, it would only begin another
history, so the place is in the function that it called. That function's frame is kept, for its variables.
"""

import ast
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple

from torchyard_client.interpreter.origins import is_ours, is_script_file
from torchyard_client.rewinding import remainder
from torchyard_client.rewinding.remainder import MODULE
from torchyard_client.transport.control import control


class Scope:
    """A top level or a function, with its statements as they were at first, though the file may be edited later."""

    def __init__(self, frame: FrameType) -> None:
        self.code, self.frame = frame.f_code, frame
        """The frame is that of its latest execution, which may be of a remainder."""
        self.statements = remainder.statements_of(frame.f_code)


class Place(NamedTuple):
    """Where the script was at a snapshot."""

    scope: Scope
    statement: ast.stmt
    counter: int | None = None
    """That of `for name in range(...)` there."""
    has_turned: bool = False
    """Whether that turn was over. If not, as in the middle of an epoch, it begins again."""


def _go_on(rest: Callable[[], Any]) -> Any:
    return rest()


def callers() -> list[FrameType]:
    """Those that are not ours, from the innermost to the script's or the cell's top level."""
    frames, frame = [], sys._getframe(1).f_back
    while frame is not None and frame.f_code is not _go_on.__code__:
        if not is_ours(frame.f_code.co_filename):
            frames.append(frame)
            if frame.f_code.co_name == MODULE:
                break
        frame = frame.f_back
    return frames


def place_of(top: Place | None, turning: FrameType | None) -> Place | None:
    """`turning` is the frame whose loop is about to go round."""
    if top is None or (name := remainder.counter_of(top.statement)) is None:
        return top
    frame = top.scope.frame
    if type(counter := frame.f_locals.get(name)) is not int:
        return top
    return top._replace(
        counter=counter, has_turned=frame is turning and frame.f_lineno == top.statement.lineno
    )


def repeated_turn(place: Place | None) -> str | None:
    """Such as "epoch 3", if its loop is over and a branch would do all of that turn."""
    if place is None or place.counter is None or place.has_turned or place.scope.frame in callers():
        return None
    return f"{remainder.counter_of(place.statement)} {place.counter}"


class Restarts:
    """Only a page branches a script that is over, so with none no frame is kept."""

    def __init__(self) -> None:
        self._origin = {frame: frame.f_lineno for frame in reversed(callers()) if control.is_attended}
        """Where `ui.history` was called from."""
        self._scopes: dict[
            int, tuple[CodeType, Scope]
        ] = {}  # by identity, since hashing code reads all of it

    def variables(self) -> dict[str, Any]:
        """Those of the functions from which `ui.history` was called."""
        found: dict[str, Any] = {}
        for frame in self._origin:
            if frame.f_code.co_name != MODULE and is_script_file(frame.f_code.co_filename):
                found.update(self._scope_of(frame).frame.f_locals)
        return found

    def top(self, frames: list[FrameType]) -> Place | None:
        """Of a step with these callers. None if nothing can be run again."""
        if not self._origin:
            return None
        for frame in reversed(frames):
            if frame is not frames[-1] and frame not in self._origin:
                return None
            scope = self._scope_of(frame)
            if (statement := remainder.statement_at(scope.statements, frame.f_lineno)) is None:
                return None
            if not remainder.holds(statement, self._origin.get(frame, 0)):
                scope.frame = frame
                is_own = frame is frames[-1] or is_script_file(frame.f_code.co_filename)
                return Place(scope, statement) if is_own else None
            if remainder.is_in_with(statement, frame.f_lineno):  # which has been left since
                return None
        return None

    def rest_from(self, place: Place | None) -> Callable[[], Any] | None:
        """Runs that statement again, and all after it. Call when the script is over."""
        if place is None:
            return None
        scope = place.scope
        first = place.statement
        if place.counter is not None:
            first = remainder.skipping(first, place.counter, place.has_turned)
        statements = remainder.beginning_with(scope.statements, first)
        if not (made := remainder.compiled(statements, scope.code, scope.frame)):
            return None
        code, rest = made
        self._scopes[id(code)] = code, scope
        return lambda: _go_on(rest)

    def close(self) -> None:
        self._origin, self._scopes = {}, {}

    def _scope_of(self, frame: FrameType) -> Scope:
        if (number := id(frame.f_code)) not in self._scopes:
            self._scopes[number] = frame.f_code, Scope(frame)
        return self._scopes[number][1]
