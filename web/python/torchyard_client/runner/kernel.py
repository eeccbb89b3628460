"""A run that outlives its script: its variables stay, and it takes one execution after another.

An execution is of the entry file, a cell, or a line from the prompt. One that comes during a frame loop or a pause is
nested: it runs between two frames, or where the script is held. web/src/run/executions.ts is the other end.
"""

import atexit
import dataclasses
import errno
import gc
import importlib
import io
import itertools
import math
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakSet

from torchyard.wire.connection import ConnectionLost
from torchyard_client.runner import cells
from torchyard_client.runner.lifecycle import INTERRUPTED, Outcome, Runner
from torchyard_client.stage.screen import Display, screen
from torchyard_client.transport.control import PROMPT_FILE, control
from torchyard_client.transport.session import session

UNTIL_WOKEN = math.inf

Message = dict[str, Any]

_refusing_files = WeakSet[io.IOBase]()


class Frontend(Protocol):
    def tell(self, message: Message) -> None:
        """Send the page a message, after everything that has been printed, drawn or written."""

    def wait(self) -> None:
        """Return when the page may have said something."""

    def explain(self, error: BaseException) -> None: ...

    def show_figures(self) -> None: ...

    def has_open_files(self) -> bool: ...

    def keep_files(self) -> None:
        """Raises OSError for a file that has been written and cannot be kept."""


class Kernel(Runner):
    def __init__(
        self, folder: Path, entry: str, args: Sequence[str], display: Display, frontend: Frontend
    ) -> None:
        super().__init__(Path(entry), session, display, args=args)
        self.folder = folder
        self._frontend = frontend
        self._queue: deque[Message] = deque()
        self._prompts = itertools.count(1)
        self.is_busy = False
        self._frames_allowed = 0
        """While paused."""
        self._is_stepping = False
        self._mode = (False, False)
        control.attend(str(folder), self._hold)

    def hear(self, message: Message) -> None:
        """Take one of the page's messages. This may happen during any wait, so it only makes a note."""
        if message["type"] == "execute":
            self._queue.append(message["execution"])
        elif not (self.is_busy or self._queue):
            return  # it was meant for an execution that has ended since
        elif message["type"] == "interrupt":
            control.interrupt()
        elif message["type"] == "step":
            self._frames_allowed += 1
        elif message["type"] == "resume":
            self._is_stepping, self._frames_allowed = False, 0
            control.pause(False)
        elif not self._is_stepping:
            control.pause(True)

    def steps(self) -> Iterator[float]:
        """For ever: execute what is queued, and yield how long the host should wait before it comes back."""
        while True:
            while not self._queue:
                yield UNTIL_WOKEN
            execution, self.is_busy = self._queue.popleft(), True
            if execution["kind"] == "prompt":
                outcome = self._run_alone(execution, finish=True)
            else:
                outcome = yield from self.play(
                    None if execution["kind"] == "entry" else self._cell(execution)
                )
            outcome = self._wind_down(execution, outcome)
            self.is_busy, self._is_stepping, self._frames_allowed = False, False, 0
            control.clear()
            self._tell_mode(held=False)
            self._tell_ended(execution, outcome)
            while outcome.stopped and self._queue:
                self._tell_ended(self._queue.popleft(), Outcome(INTERRUPTED, stopped=True))

    def explain(self, error: BaseException) -> None:
        self._frontend.explain(error)

    def between_cells(self) -> None:
        self._frontend.show_figures()

    def before_frame(self) -> Iterator[float]:
        if self._is_stepping:
            self._is_stepping = False
            control.pause(True)
        while True:
            if self._queue:
                with control.pause_deferred():
                    self._run_nested()
            control.raise_if_interrupted()
            if not control.paused:
                break
            if self._frames_allowed:
                self._frames_allowed -= 1
                self._is_stepping = True
                control.pause(False)
                break
            self._tell_mode(held=True)
            yield UNTIL_WOKEN
        self._tell_mode(held=False)

    def _hold(self) -> None:
        """A pause in the middle of the script's code."""
        session.flush()
        screen.settle()
        while control.paused and not control.interrupting:
            if self._frames_allowed:  # the rest of this frame
                self._frames_allowed, self._is_stepping = 0, True
                control.pause(False)
            elif self._queue:
                self._run_nested()
            else:
                self._tell_mode(held=True)
                self._frontend.wait()
        self._tell_mode(held=False)

    def _run_nested(self) -> None:
        while self._queue and not control.interrupting:
            execution = self._queue.popleft()
            outcome = self._run_alone(execution, finish=False)
            self._tell_ended(execution, outcome)
            if outcome.stopped:
                control.interrupt()  # Stop means all of it

    def _run_alone(self, execution: Message, *, finish: bool) -> Outcome:
        """An execution with no frames of its own."""
        try:
            self.program.execute(self._cell(execution))
            if finish:
                self.drain()
            return Outcome(0)
        except BaseException as error:
            return self.report(error)
        finally:
            screen.settle()

    def _cell(self, execution: Message) -> cells.Cell:
        importlib.invalidate_caches()
        _mention_stale_modules(self.folder / path for path in execution["edited"])
        if execution["kind"] == "prompt":
            return cells.virtual_cell(execution["source"], f"{PROMPT_FILE} {next(self._prompts)}>")
        if execution["cell"] is not None:
            return cells.notebook_cell(
                self.folder / execution["path"], execution["cell"], execution["source"]
            )
        return cells.Cell(execution["source"], str(self.folder / execution["path"]), execution["line"])

    def _wind_down(self, execution: Message, outcome: Outcome) -> Outcome:
        """Do what the end of a process would: the execution's work must be complete, though its variables stay."""
        control.clear()
        if outcome.status != 0:
            # A callback that submits the next step would start training again behind the next cell.
            for submission in [each for each in session.submissions if each.positions]:
                session.submissions.remove(submission)
        if execution["kind"] == "entry":
            atexit._run_exitfuncs()
        try:
            with suppress(ConnectionLost):
                if outcome.status != 0:
                    self.program.cancel_tasks()
                session.flush()
            self._frontend.show_figures()
        except BaseException as error:
            outcome = self.report(error)
        try:
            if self._frontend.has_open_files():
                _flush_open_files()
            self._frontend.keep_files()
        except OSError as error:
            outcome = self.report(error)
        screen.settle()
        return outcome

    def _tell_mode(self, held: bool) -> None:
        if self._mode != (mode := (control.has_frames, held)):
            self._mode = mode
            self._frontend.tell({"type": "mode", "hasFrames": control.has_frames, "held": held})

    def _tell_ended(self, execution: Message, outcome: Outcome) -> None:
        self._frontend.tell(
            {
                "type": "ended",
                "execution": execution["id"],
                "status": outcome.status,
                "failure": outcome.failure and dataclasses.asdict(outcome.failure),
                "connectionLost": outcome.connection_lost,
                "stopped": outcome.stopped,
            }
        )


def _mention_stale_modules(edited: Iterator[Path]) -> None:
    files = {str(path) for path in edited if path.suffix == ".py"}
    for name, module in list(sys.modules.items()) if files else ():
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in files:
            print(
                f"Torchyard: {name} was edited after it was imported. To use the new code, "
                f"call importlib.reload({name}), or Run.",
                file=sys.stderr,
            )


def _flush_open_files() -> None:
    """Raises, once for each, if a file does not take what was left in its buffer."""
    refusals = []
    for each in gc.get_objects():
        if type(each) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            try:
                with suppress(ValueError):
                    each.flush()
            except OSError as error:
                if error.errno != errno.EBADF and each not in _refusing_files:
                    _refusing_files.add(each)
                    refusals.append(error)
    if refusals:
        raise refusals[0]
