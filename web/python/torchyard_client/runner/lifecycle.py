"""Runs a script: its entry file once, then its frames, then whatever it left pending.

A run is a generator, and yields only between frames. That is the one place where its host may do anything
else, so entry code, frames and callbacks never interleave, and a browser needs no event loop of Python's.
"""

import dataclasses
import itertools
import sys
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from torchyard.wire.connection import ConnectionLost
from torchyard_client.installing import install_requirements
from torchyard_client.runner.cells import Cell
from torchyard_client.runner.notebooks import NotebookCell, code_cells, is_notebook, read_notebook
from torchyard_client.runner.outputs import outputs
from torchyard_client.runner.program import Program
from torchyard_client.runner.tracebacks import Failure, format_error, locate_error
from torchyard_client.stage.screen import FRAME_SECONDS, Display, NoDisplay, screen
from torchyard_client.transport import stepping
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


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How a run ended. `status` is what `python` would exit with."""

    status: int
    failure: Failure | None = None
    connection_lost: bool = False
    stopped: bool = False
    """Stop ended it. `failure` is then the place where it did."""


def run_headless(entry: Path, session: Session, *, frames: int | None = None, **options: Any) -> int:
    """Run a script with no display, and return its exit status.

    With `frames`, a frame loop ends after that many. Each then follows as soon as the callbacks of the last
    have run, or after a second. Without it they come at a browser's rate until the script exits.
    """
    frame_seconds = FRAME_SECONDS if frames is None else _COUNTED_FRAME_SECONDS
    steps = run(entry, session, NoDisplay(), frames=frames, frame_seconds=frame_seconds, **options)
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
        keeps_outputs: bool = False,
    ) -> None:
        """With `keeps_outputs`, the cells of a notebook that is the entry get the focus, by their numbers."""
        self._keeps_outputs = keeps_outputs
        screen.attach(display)
        self.program = Program(entry, args, self.show_error)
        self.folder = self.program.path.parent
        """The files in which an error is marked."""
        self._session, self._frames, self._frame_seconds = session, frames, frame_seconds
        self._shown: BaseException | None = None
        self._framing_cell: NotebookCell | None = None
        """The last to define a frame function, until a loop has taken that up."""

    def play(self, cell: Cell | NotebookCell | None = None) -> Generator[float, None, Outcome]:
        """Run a cell or else the entry, then frames if it has defined a function for them, then callbacks.

        The frames of a notebook's cell are left to `play_frames`, since more cells may have to run first.
        """
        if isinstance(cell, NotebookCell):
            return self._conclude(self._cell_of_notebook(cell), is_cell=True)
        if cell is None and is_notebook(self.program.path):
            return self._conclude(self._whole_notebook())
        return self._conclude(self._script(cell))

    def play_frames(self) -> Generator[float, None, Outcome]:
        return self._conclude(self._frames_of_notebook())

    def wants_frames(self) -> bool:
        """In a notebook, `update` and `draw` are ordinary names unless `ui` is in use."""
        cell = self._framing_cell
        is_current = cell is not None and self.program.namespace_of(cell.path) is self.program.namespace
        return is_current and self.program.uses_ui()

    def take_up_frames(self) -> None:
        """What frames show goes to the cell that defined their function."""
        cell, self._framing_cell = self._framing_cell, None
        outputs.focus(cell.key if cell else None)

    def execute_in_notebook(self, cell: NotebookCell) -> None:
        outputs.focus(cell.key)
        earlier = self.program.frame_functions()
        try:
            self.program.execute(cell, lambda: install_requirements(self.folder, cell.path.parent))
        finally:
            if (functions := self.program.frame_functions()) != earlier:
                self._framing_cell = cell if functions else None

    def _script(self, cell: Cell | None) -> Iterator[float]:
        path, earlier = self.program.path, self.program.frame_functions()
        install_requirements(self.folder, path.parent)
        control.safe_point()
        self.program.execute(cell or Cell(path.read_bytes(), str(path), shows_value=False))
        if self.program.frame_functions() not in ({}, earlier):
            yield from self._frame_loop()
        if cell is None:
            self.after_entry()

    def _cell_of_notebook(self, cell: NotebookCell) -> Iterator[float]:
        control.safe_point()
        self.execute_in_notebook(cell)
        yield from ()

    def _whole_notebook(self) -> Iterator[float]:
        for cell in code_cells(read_notebook(self.program.path), self.program.path):
            control.safe_point()
            try:
                self.execute_in_notebook(cell if self._keeps_outputs else dataclasses.replace(cell, key=None))
                # Callbacks that keep training going for a later cell's frames would never end.
                if not (self._session.callbacks_pending and self.program.uses_ui()):
                    self.drain()
            except (Exception, SystemExit) as error:
                if not cell.may_raise or isinstance(error, ConnectionLost):
                    raise
                self.report(error)
        if self.wants_frames():
            yield from self._frames_of_notebook()

    def _frames_of_notebook(self) -> Iterator[float]:
        self.take_up_frames()
        yield from self._frame_loop()

    def _conclude(self, steps: Iterator[float], is_cell: bool = False) -> Generator[float, None, Outcome]:
        try:
            status = 0
            try:
                yield from steps
            except SystemExit as request:
                if is_cell:  # as in Jupyter, it is an error, so that the cells after it do not run
                    return Outcome(1, locate_error(request, self.folder))
                status = _exit_status(request)
            screen.flush()
            if status == 0 and not (is_cell and self.wants_frames()):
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
        if explaining := sys.modules.get("torchyard_client.explaining"):  # which comes with `torch`
            explaining.conclude()
        self._session.finish()

    def report(self, error: BaseException) -> Outcome:
        """Show an error, unless IPython has, and say how it ends a run."""
        if not isinstance(error, SystemExit | Stopped):
            self.show_error(error)
        self._shown = None
        if isinstance(error, SystemExit):
            return Outcome(_exit_status(error))
        if isinstance(error, ConnectionLost):
            return Outcome(1, Failure(str(error)), connection_lost=True)
        if isinstance(error, Stopped):
            self._framing_cell = None
            return Outcome(INTERRUPTED, locate_error(error, self.folder), stopped=True)
        status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
        return Outcome(status, locate_error(error, self.folder))

    def show_error(self, error: BaseException) -> None:
        """As the output of the cell that has the focus, or else on stderr."""
        if error is self._shown:
            return
        self._shown, shell = error, self.program.shell
        self.explain(error)
        if isinstance(error, ConnectionLost):
            _write(f"{error}\n")
        elif shell is not None and shell.is_usage_error(error):
            _write(f"UsageError: {error}\n")
        elif shell is not None and outputs.key is not None:
            outputs.add("error", **shell.describe(error, self.folder))
        elif not isinstance(error, SystemExit | Stopped):
            _write(format_error(error))

    def explain(self, error: BaseException) -> None:
        """The chance to add a note to an error."""

    def after_entry(self) -> None:
        """Called where `python` would be about to exit."""

    def before_frame(self) -> Iterable[float]:
        """Pauses to make before a frame begins."""
        return ()

    def after_frame(self) -> None:
        """Called before the callbacks that follow it."""

    def _frame_loop(self) -> Generator[float, None, None]:
        session, frame_seconds = self._session, self._frame_seconds
        screen.has_frames = control.has_frames = True
        try:
            session.run_callbacks()
            due = time.monotonic()
            for _ in itertools.count() if self._frames is None else range(self._frames):
                yield from self.before_frame()
                if stepping.follower is not None:  # callbacks may have run meanwhile
                    stepping.follower.between_frames(has_played=False)
                # A timer that fires late shortens the next pause, but frames never hurry to catch up.
                now = time.monotonic()
                due = (due if 0 <= now - due < frame_seconds else now) + frame_seconds
                self._frame()
                self.program.run_tasks()
                self.after_frame()
                session.run_callbacks()
                while session.callbacks_pending and (left := due - time.monotonic()) > 0:
                    session.wait(left)
                    session.run_callbacks()
                if stepping.follower is not None:
                    stepping.follower.between_frames(has_played=True)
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
