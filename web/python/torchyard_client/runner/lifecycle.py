"""Runs a script: its entry file once, then its frames, then whatever it left pending.

A run is a generator, and yields only between frames. That is the one place where its host may do anything
else, so entry code, frames and callbacks never interleave, and a browser needs no event loop of Python's.
"""

import itertools
import sys
import time
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from torchyard.wire.connection import ConnectionLost
from torchyard_client.installing import install_requirements
from torchyard_client.runner.cells import Cell, cells_of
from torchyard_client.runner.program import Program
from torchyard_client.runner.tracebacks import Failure, format_error, locate_error
from torchyard_client.stage.screen import FRAME_SECONDS, Display, NoDisplay, screen
from torchyard_client.transport.control import Stopped, control

INTERRUPTED = 130
_COUNTED_FRAME_SECONDS = 1.0


class Session(Protocol):
    """What the runner needs of `torchyard_client.transport.session.session`."""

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
    stopped: bool = False
    """Stop ended it. `failure` is then the place where it did."""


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


def run(entry: Path, session: Session, display: Display, **options: Any) -> Generator[float, None, Outcome]:
    """Run `entry` as `__main__`, yielding the seconds left until each next frame. `options` are a `Runner`'s."""
    runner = Runner(entry, session, display, **options)
    try:
        return (yield from runner.play())
    finally:
        runner.program.close()


class Runner:
    """Runs code in one namespace. A host with more to do overrides the methods that do nothing here."""

    def __init__(
        self,
        entry: Path,
        session: Session,
        display: Display,
        *,
        args: Sequence[str] = (),
        frames: int | None = None,
        frame_seconds: float = FRAME_SECONDS,
    ) -> None:
        screen.attach(display)
        self.program = Program(entry, args)
        self.folder = self.program.path.parent
        """The files in which an error is marked."""
        self._session, self._frames, self._frame_seconds = session, frames, frame_seconds

    def play(self, cell: Cell | None = None) -> Generator[float, None, Outcome]:
        """Run a cell or else the entry, then frames if it has defined a function for them, then callbacks."""
        try:
            status = 0
            try:
                install_requirements(self.folder, self.program.path.parent)
                earlier = self.program.frame_functions()
                for index, each in enumerate(cells_of(self.program.path) if cell is None else [cell]):
                    if index > 0:
                        self.between_cells()
                    control.safe_point()
                    self.program.execute(each)
                if self.program.frame_functions() not in ({}, earlier):
                    yield from self._frame_loop()
            except SystemExit as request:
                status = _exit_status(request)
            screen.flush()
            if status == 0:
                self.drain()
            return Outcome(status)
        except GeneratorExit:
            raise
        except BaseException as error:
            return self.report(error)
        finally:
            screen.settle()

    def drain(self) -> None:
        # Each callback runs as its reply arrives, so that progress shows while later work is still queued.
        self._session.run_callbacks()
        while self._session.callbacks_pending:
            control.safe_point()
            self._session.wait(FRAME_SECONDS)
            self._session.run_callbacks()
        self._session.finish()

    def report(self, error: BaseException) -> Outcome:
        """Write an error to stderr, and say how it ends a run."""
        if isinstance(error, SystemExit):
            return Outcome(_exit_status(error))
        if isinstance(error, ConnectionLost):
            _write(f"{error}\n")
            return Outcome(1, Failure(str(error)), connection_lost=True)
        if isinstance(error, Stopped):
            return Outcome(INTERRUPTED, locate_error(error, self.folder), stopped=True)
        self.explain(error)
        _write(format_error(error))
        status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
        return Outcome(status, locate_error(error, self.folder))

    def explain(self, error: BaseException) -> None:
        """The chance to add a note to an error."""

    def between_cells(self) -> None:
        """Called while a notebook runs as a whole."""

    def before_frame(self) -> Iterable[float]:
        """Pauses to make before a frame begins."""
        return ()

    def _frame_loop(self) -> Generator[float, None, None]:
        session, frame_seconds = self._session, self._frame_seconds
        screen.has_frames = control.has_frames = True
        try:
            session.run_callbacks()
            due = time.monotonic()
            for _ in itertools.count() if self._frames is None else range(self._frames):
                yield from self.before_frame()
                # A timer that fires late shortens the next pause, but frames never hurry to catch up.
                now = time.monotonic()
                due = (due if 0 <= now - due < frame_seconds else now) + frame_seconds
                self._frame()
                self.program.run_tasks()
                session.run_callbacks()
                while session.callbacks_pending and (left := due - time.monotonic()) > 0:
                    session.wait(left)
                    session.run_callbacks()
                yield max(0.0, due - time.monotonic())
        finally:
            screen.has_frames = control.has_frames = False

    def _frame(self) -> None:
        for event in screen.read_input():
            if event["kind"] == "down":
                self.program.call("on_click", event["x"], event["y"])
            elif event["kind"] == "keydown":
                self.program.call("on_key", event["key"])
        self.program.call("update")
        self.program.call("draw")
        screen.flush()


def _exit_status(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return request.code or 0
    _write(f"{request.code}\n")
    return 1


def _write(text: str) -> None:
    sys.stdout.flush()
    sys.stderr.write(text)
    sys.stderr.flush()
