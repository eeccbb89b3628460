"""A run that outlives its script: its variables stay, and it takes one execution after another.

An execution is of the entry file, a cell, a line from the prompt, or the frames that a notebook's cells have asked for.
One that comes during a frame loop or a pause is nested: it runs between two frames, or where the script is held.
web/src/run/executions.ts is the other end.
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
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakSet

from torchyard.wire.connection import ConnectionLost
from torchyard_client.core import machine
from torchyard_client.runner import cells, completion, variables
from torchyard_client.runner.lifecycle import INTERRUPTED, Outcome, Runner
from torchyard_client.runner.notebooks import NotebookCell
from torchyard_client.runner.outputs import outputs
from torchyard_client.runner.pacing import Pacer
from torchyard_client.runner.scrubbing import Scrubbing
from torchyard_client.runner.tracebacks import locate
from torchyard_client.stage.screen import Display, screen
from torchyard_client.transport.control import PROMPT_FILE, control
from torchyard_client.transport.notices import count_of, notices
from torchyard_client.transport.session import session

UNTIL_WOKEN = math.inf
_NEXT_CELL_SECONDS = 0.1
"""How long frames wait for a notebook's next cell, so that a run of all cells is not seen half done."""

Message = dict[str, Any]

_refusing_files = WeakSet[io.IOBase]()


class _TrainAgain(Exception):
    """Leaves the frames that followed a plain training loop, which has been branched."""


class Frontend(Protocol):
    def tell(self, message: Message) -> None:
        """Send the page a message, after everything that has been printed, drawn or written."""

    def send(self, message: Message) -> None:
        """The same, with nothing before it."""

    def wait(self) -> None:
        """Return when the page may have said something."""

    def explain(self, error: BaseException) -> None: ...

    def join_threads(self) -> None: ...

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
        self._questions: deque[Message] = deque()
        self._next_cell_by = 0.0
        self._prompts = itertools.count(1)
        self.is_busy = False
        self._frames_allowed = 0
        """While paused."""
        self._is_stepping = False
        self._mode = (False, False)
        self._pacer = Pacer()
        self._scrubbing = Scrubbing(self.program, self.report, frontend.keep_files)
        control.attend(str(folder), self._hold)
        notices.mark = self._mark

    def hear(self, message: Message) -> None:
        """Take one of the page's messages. This may happen during any wait, so it only makes a note."""
        if message["type"] == "execute":
            self._queue.append(message["execution"])
        elif message["type"] == "ask":
            self._questions.append(message["question"])
        elif message["type"] == "rewind":
            self._scrubbing.hear(message["request"])
        elif not (self.is_busy or self._queue):
            return  # it was meant for an execution that has ended since
        elif message["type"] == "interrupt":
            control.interrupt()
        elif message["type"] == "step":
            self._frames_allowed += 1
        elif message["type"] == "resume":
            self._is_stepping, self._frames_allowed, control.seeking = False, 0, False
            self._scrubbing.withdraw()
            control.pause(False)
        elif not (self._is_stepping or control.seeking):
            control.pause(True)

    def steps(self) -> Iterator[float]:
        """For ever: execute what is queued, and yield how long the host should wait before it comes back."""
        while True:
            self._answer()
            self._scrubbing.serve()
            if not self._queue:
                yield UNTIL_WOKEN
                continue
            execution, self.is_busy = self._queue.popleft(), True
            self._turn_to(execution)
            if execution["kind"] == "prompt":
                outcome = self._run_alone(execution, finish=True)
            elif execution["kind"] == "frames":
                outcome = yield from self.play_frames()
            elif execution["kind"] == "branch":
                outcome = yield from self._play_branch()
            else:
                outcome = yield from self.play(
                    None if execution["kind"] == "entry" else self._cell(execution)
                )
            while self._scrubbing.is_branch_stranded() and outcome.status == 0:
                outcome = yield from self._play_branch()
            outcome = self._wind_down(execution, outcome)
            self.is_busy, self._is_stepping, self._frames_allowed = False, False, 0
            control.clear()
            self._scrubbing.tell()
            self._tell_mode(held=False)
            self._tell_ended(execution, outcome)
            while outcome.stopped and self._queue:
                self._tell_ended(self._queue.popleft(), Outcome(INTERRUPTED, stopped=True))

    def _play_branch(self) -> Generator[float, None, Outcome]:
        """The page has branched a run that was over."""
        sequel = self._scrubbing.sequel()
        if callable(sequel):
            return self._conclude(self._script_again(sequel))
        return self._conclude(self._frame_loop() if sequel else iter(()))

    def _script_again(self, rest: Callable[[], Any]) -> Iterator[float]:
        earlier = self.program.frame_functions()
        self.program.go_on(rest)
        if self.program.frame_functions() not in ({}, earlier):
            yield from self._frame_loop()

    def _frame_loop(self) -> Generator[float, None, None]:
        while True:
            with suppress(_TrainAgain):
                return (yield from super()._frame_loop())
            self._tell_mode(held=False)
            with outputs.focused(outputs.key):
                if callable(sequel := self._scrubbing.sequel()):
                    self.program.go_on(sequel)

    def explain(self, error: BaseException) -> None:
        self._frontend.explain(error)

    def after_entry(self) -> None:
        self._frontend.join_threads()

    def after_frame(self) -> None:
        self._pacer.note_frame()

    def before_frame(self) -> Iterator[float]:
        self._pacer.wait_for_news()
        if self._is_stepping:
            self._is_stepping = False
            control.pause(True)
        while True:
            self._answer()
            if self._queue or self._scrubbing.is_asked:
                with control.pause_deferred():
                    self._scrubbing.serve()
                    self._run_nested()
            if control.interrupting:
                self._scrubbing.leave()
            control.raise_if_interrupted()
            if time.monotonic() < self._next_cell_by:
                yield _NEXT_CELL_SECONDS / 20
                continue
            if not control.paused:
                break
            if self._frames_allowed:
                self._frames_allowed -= 1
                self._is_stepping = True
                control.pause(False)
                break
            self._tell_mode(held=True)
            if not self._scrubbing.is_asked:
                yield UNTIL_WOKEN
        self._scrubbing.leave()
        if self._scrubbing.is_branch_stranded():
            raise _TrainAgain
        self._tell_mode(held=False)

    def _hold(self) -> None:
        """A pause in the middle of the script's code."""
        session.flush()
        screen.settle()
        was_showing = self._scrubbing.is_showing  # as for a cell that was run to look at that step
        while control.paused and not control.interrupting:
            if self._frames_allowed:  # the rest of this frame
                self._frames_allowed, self._is_stepping = 0, True
                control.pause(False)
            elif self._scrubbing.is_asked and self._scrubbing.can_serve_here:
                self._scrubbing.serve()
            elif self._scrubbing.is_asked:  # once the frame or the step has ended
                self._is_stepping, control.seeking = control.has_frames, not control.has_frames
                control.pause(False)
            elif self._queue or self._questions:
                self._answer()
                self._run_nested()
            else:
                self._tell_mode(held=True)
                self._frontend.wait()
        if self._scrubbing.can_serve_here:
            self._scrubbing.serve()
        if not was_showing:
            self._scrubbing.leave()
        self._tell_mode(held=False)

    def _run_nested(self) -> None:
        while self._queue and not control.interrupting:
            execution = self._queue.popleft()
            key, namespace = outputs.key, self.program.namespace
            self._turn_to(execution)
            outcome = self._run_alone(execution, finish=False)
            if control.has_frames and self.wants_frames():
                self.take_up_frames()
            else:
                outputs.focus(key)
                self.program.enter(namespace)
            if _is_notebooks(execution):
                self._next_cell_by = time.monotonic() + _NEXT_CELL_SECONDS
            self._tell_ended(execution, outcome)
            if outcome.stopped:
                control.interrupt()  # Stop means all of it

    def _turn_to(self, execution: Message) -> None:
        outputs.focus(execution.get("key"))
        self.program.turn_to(self._file_of(execution), execution.get("notebook"))

    def _file_of(self, message: Message) -> Path | None:
        return self.folder / message["path"] if "path" in message else None

    def _run_alone(self, execution: Message, *, finish: bool) -> Outcome:
        """An execution with no frames of its own."""
        has_frames = screen.has_frames
        try:
            if isinstance(cell := self._cell(execution), NotebookCell):
                screen.has_frames = False  # it may train for long, and what it draws must show meanwhile
                self.execute_in_notebook(cell)
            elif execution.get("quiet"):
                with self._scrubbing.at_end():
                    self.program.execute(cell)
            else:
                with self._scrubbing.lending() if execution["kind"] == "prompt" else nullcontext():
                    self.program.execute(cell)
            if finish:
                self.drain()
            return Outcome(0)
        except BaseException as error:
            return self.report(error)
        finally:
            screen.has_frames = has_frames
            screen.settle()

    def _cell(self, execution: Message) -> cells.Cell | NotebookCell:
        importlib.invalidate_caches()
        if "IPython.extensions.autoreload" not in sys.modules:
            _mention_stale_modules(self.folder / path for path in execution["edited"])
        source = execution["source"]
        if execution["kind"] == "prompt":
            cells.remember_source(source, name := f"{PROMPT_FILE} {next(self._prompts)}>")
            return cells.Cell(source, name)
        path = self.folder / execution["path"]
        if _is_notebooks(execution):
            return NotebookCell(path, execution["cell"], source, execution.get("key"))
        return cells.Cell(source, str(path), execution["line"])

    def _answer(self) -> None:
        while self._questions:
            question = self._questions.popleft()
            answer = {}
            with suppress(Exception):  # an odd object must not end the run
                answer = self._answer_to(question)
            self._frontend.send({"type": "answer", "id": question["id"], **answer})

    def _answer_to(self, question: Message) -> Message:
        namespace = self.program.namespace_of(self._file_of(question), question.get("notebook"))
        names, shell = namespace.names, self.program.shell
        if question["kind"] == "variables":
            return {
                "variables": variables.list_variables(
                    names, shell.hidden_in(namespace.module) if shell else {}
                )
            }
        source, cursor = question["source"], question["cursor"]
        if question["kind"] == "inspect":
            return {"documentation": completion.document(source, cursor, names)}
        magics = shell.magics_manager.magics if shell else {}
        return {"completions": completion.complete(source, cursor, names, magics)}

    def _wind_down(self, execution: Message, outcome: Outcome) -> Outcome:
        """Do what the end of a process would: the execution's work must be complete, though its variables stay."""
        control.clear()
        if outcome.status != 0 and not (execution.get("mayRaise") and self.wants_frames()):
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
            if not _is_notebooks(execution):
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

    def _mark(self, filename: str, line: int, message: str, is_of_code: bool) -> None:
        if line and (place := locate(message, [(filename, line)], self.folder)).file is not None:
            fields = {"message": message, "file": place.file, "line": line, "count": count_of(filename)}
            self._frontend.send({"type": "notice", "isOfCode": is_of_code, **fields})

    def _tell_mode(self, held: bool) -> None:
        if self._mode != (mode := (control.has_frames, held)):
            if control.has_frames != self._mode[0]:
                machine.note_frames(control.has_frames)
            self._mode = mode
            self._frontend.tell({"type": "mode", "hasFrames": control.has_frames, "held": held})

    def _tell_ended(self, execution: Message, outcome: Outcome) -> None:
        goes_on = outcome.status == 0 or (execution.get("mayRaise", False) and not outcome.stopped)
        self._frontend.tell(
            {
                "type": "ended",
                "execution": execution["id"],
                "status": outcome.status,
                "failure": outcome.failure and dataclasses.asdict(outcome.failure),
                "connectionLost": outcome.connection_lost,
                "stopped": outcome.stopped,
                "wantsFrames": goes_on and self.wants_frames(),
            }
        )


def _is_notebooks(execution: Message) -> bool:
    return execution.get("cell") is not None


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
