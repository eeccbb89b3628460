"""Runs a script: its entry file once, then its frames, then whatever it left pending.

`run` is a generator, and yields only between frames. That is the one place where its host may do anything
else, so entry code, frames and callbacks never interleave, and a browser needs no event loop of Python's.
"""

import ast
import asyncio
import builtins
import inspect
import itertools
import sys
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from torchyard.wire.connection import ConnectionLost
from torchyard_client.screen import FRAME_SECONDS, Display, NoDisplay, screen
from torchyard_client.tracebacks import Failure, format_error, locate_error

_INTERRUPTED = 130
_COUNTED_FRAME_SECONDS = 1.0


class Session(Protocol):
    """What the runner needs of `torchyard_client.session.session`."""

    @property
    def callbacks_pending(self) -> bool: ...

    def run_callbacks(self) -> object: ...

    def wait(self, timeout: float, /) -> object: ...

    def finish(self) -> object: ...


@dataclass(frozen=True)
class Outcome:
    """How a run ended. `status` is what `python` would exit with."""

    status: int
    failure: Failure | None = None
    connection_lost: bool = False


def run_headless(
    entry: Path, session: Session, *, args: Sequence[str] = (), frames: int | None = None
) -> int:
    """Run a script with no display, and return its exit status.

    With `frames`, a frame loop ends after that many. Each then follows as soon as the callbacks of the last
    have run, or after a second. Without it they come at a browser's rate until the script exits.
    """
    frame_seconds = FRAME_SECONDS if frames is None else _COUNTED_FRAME_SECONDS
    steps = run(entry, session, NoDisplay(), args=args, frames=frames, frame_seconds=frame_seconds)
    try:
        while True:
            pause = next(steps)
            try:
                time.sleep(pause if frames is None else 0)
            except KeyboardInterrupt as interrupt:
                steps.throw(interrupt)
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome.status


def run(
    entry: Path,
    session: Session,
    display: Display,
    *,
    args: Sequence[str] = (),
    frames: int | None = None,
    frame_seconds: float = FRAME_SECONDS,
    explain: Callable[[BaseException], None] = lambda error: None,
) -> Generator[float, None, Outcome]:
    """Run `entry` as `__main__`, yielding the seconds left until each next frame.

    An error goes to stderr, once `explain` has had the chance to add a note to it.
    """
    screen.attach(display)
    script = _Script(entry, args)
    try:
        status = 0
        try:
            script.run_entry()
            if script.defines("update") or script.defines("draw"):
                yield from _frame_loop(script, session, frames, frame_seconds)
        except SystemExit as request:
            status = _exit_status(request)
        screen.has_frames = False
        screen.flush()
        if status == 0:
            _drain(session)
        return Outcome(status)
    except SystemExit as request:
        return Outcome(_exit_status(request))
    except ConnectionLost as lost:
        _report(f"{lost}\n")
        return Outcome(1, Failure(str(lost)), connection_lost=True)
    except BaseException as error:
        if isinstance(error, GeneratorExit):
            raise
        explain(error)
        _report(format_error(error))
        status = _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
        return Outcome(status, locate_error(error, script.path.parent))
    finally:
        screen.flush()
        script.close()


class _Script:
    def __init__(self, entry: Path, args: Sequence[str]) -> None:
        self.path = entry.absolute()
        module = ModuleType("__main__")
        self._globals = vars(module)
        self._globals.update(__file__=str(self.path), __builtins__=builtins)
        self._loop: asyncio.AbstractEventLoop | None = None
        sys.modules["__main__"] = module
        sys.argv = [str(entry), *args]
        sys.path.insert(0, str(self.path.parent))

    def run_entry(self) -> None:
        # Compiling bytes leaves a BOM, CRLF and an encoding line to Python itself.
        source = self.path.read_bytes()
        code = compile(source, str(self.path), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        self._complete(eval(code, self._globals))

    def defines(self, name: str) -> bool:
        return callable(self._globals.get(name))

    def call(self, name: str, *args: object) -> None:
        """Call one of the script's functions, if it has it by now."""
        if self.defines(name):
            self._complete(self._globals[name](*args))

    def run_tasks(self) -> None:
        """Give a turn to the asyncio tasks that the script has started."""
        if self._loop is not None:
            self._loop.run_until_complete(asyncio.sleep(0))

    def close(self) -> None:
        if self._loop is not None:
            tasks = asyncio.all_tasks(self._loop)
            for task in tasks:
                task.cancel()
            self.run_tasks()
            self._loop.close()

    def _complete(self, result: Any) -> None:
        # The loop exists only for scripts that await, so that the others can call `asyncio.run` themselves.
        if inspect.iscoroutine(result):
            self._loop = self._loop or asyncio.new_event_loop()
            self._loop.run_until_complete(result)


def _frame_loop(
    script: _Script, session: Session, frames: int | None, frame_seconds: float
) -> Generator[float, None, None]:
    screen.has_frames = True
    session.run_callbacks()
    due = time.monotonic()
    for _ in itertools.count() if frames is None else range(frames):
        # A timer that fires late shortens the next pause, but frames never hurry to catch up.
        now = time.monotonic()
        due = (due if 0 <= now - due < frame_seconds else now) + frame_seconds
        _frame(script)
        script.run_tasks()
        session.run_callbacks()
        while session.callbacks_pending and (left := due - time.monotonic()) > 0:
            session.wait(left)
            session.run_callbacks()
        yield max(0.0, due - time.monotonic())


def _frame(script: _Script) -> None:
    for event in screen.read_input():
        if event["kind"] == "down":
            script.call("on_click", event["x"], event["y"])
        elif event["kind"] == "keydown":
            script.call("on_key", event["key"])
    script.call("update")
    script.call("draw")
    screen.flush()


def _drain(session: Session) -> None:
    # Each callback runs as its reply arrives, so that progress shows while later work is still queued.
    session.run_callbacks()
    while session.callbacks_pending:
        session.wait(FRAME_SECONDS)
        session.run_callbacks()
    session.finish()


def _exit_status(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return request.code or 0
    _report(f"{request.code}\n")
    return 1


def _report(text: str) -> None:
    sys.stdout.flush()
    sys.stderr.write(text)
    sys.stderr.flush()
