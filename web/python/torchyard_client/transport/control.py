"""Stop and Pause, which take effect only where the client and the engine are in step.

A request is heard during some wait, usually deep inside an operation. An exception there could leave a call
sent but unrecorded, so `checkpoint` only sets a trap: a trace function on the script's innermost frame. It
springs when the operation has returned, as if that had raised at its very end. Until a request comes, nothing
is traced and an operation pays nothing. Waits that can last for ever call `safe_point` themselves.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from torchyard_client.interpreter.origins import is_ours
from torchyard_client.transport.session import session

PROMPT_FILE = "<prompt"
"""How the file name of a line from the prompt begins."""

FRAME_PATIENCE_SECONDS = 0.5
"""How long a request waits for the end of a frame, before it takes effect inside that frame."""

UNSPLIT_STEPS = 100


class Stopped(KeyboardInterrupt):
    """The KeyboardInterrupt that Stop raises, as opposed to one of the script's own."""


Stopped.__name__ = Stopped.__qualname__ = "KeyboardInterrupt"
Stopped.__module__ = "builtins"


class Control:
    def __init__(self) -> None:
        self.wanted = False
        """Whether a request is waiting for a safe point."""
        self.has_frames = False
        self.interrupting = False
        self.paused = False
        self.seeking = False
        """A pause waits for the end of a training step, where the run can be rewound."""
        self.is_at_boundary = False
        self.is_inside_run = False
        """Prepared steps may be under way."""
        self._holding = False
        self._asked_at = 0.0
        self._script_files: tuple[str, ...] = ()
        self._hold: Callable[[], None] | None = None
        self._trapped: FrameType | None = None

    def attend(self, folder: str, hold: Callable[[], None]) -> None:
        """Accept requests for the code in `folder`. `hold` returns once `paused` is off or `interrupting` on."""
        self._script_files, self._hold = (os.path.join(folder, ""), PROMPT_FILE), hold

    @property
    def is_attended(self) -> bool:
        return self._hold is not None

    def interrupt(self) -> None:
        self.interrupting = True
        self._changed()

    def pause(self, paused: bool) -> None:
        self.paused = paused
        self._changed()

    def clear(self) -> None:
        self.interrupting = self.paused = self.wanted = self.seeking = False

    def splits(self, steps: int) -> bool:
        """Whether so many prepared steps should go in chunks, since one call cannot be stopped or paused."""
        return self.is_attended and not self.has_frames and steps > UNSPLIT_STEPS

    def checkpoint(self) -> None:
        """Have a request take effect when the script's running call returns. Safe anywhere."""
        if not self._is_due():
            return
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and not self.is_scripts(frame):
            frame = frame.f_back
        if frame is None or frame is self._trapped:
            return
        self._remove_trap()
        self._trapped = frame
        frame.f_trace, frame.f_trace_opcodes = self._spring, True
        sys.settrace(lambda frame, event, argument: None)

    def safe_point(self) -> None:
        """Have a request take effect here. The caller must be ready for an exception."""
        if not self._is_due():
            return
        self._remove_trap()
        if not self.interrupting and self._hold is not None:
            with self.pause_deferred():
                sys.call_tracing(self._hold, ())  # so that what is typed during the pause can be stopped too
        self.raise_if_interrupted()

    def boundary(self) -> None:
        """A safe point that lies between two training steps."""
        if self.seeking:
            self.seeking = False
            self.pause(True)
        self.is_at_boundary = True
        try:
            self.safe_point()
        finally:
            self.is_at_boundary = False

    @contextmanager
    def inside_run(self) -> Iterator[None]:
        before, self.is_inside_run = self.is_inside_run, True
        try:
            yield
        finally:
            self.is_inside_run = before

    @contextmanager
    def pause_deferred(self) -> Iterator[None]:
        """Code that runs during a pause is not itself paused."""
        self._holding = True
        self._changed()
        try:
            yield
        finally:
            self._holding = False
            self._changed()

    def raise_if_interrupted(self) -> None:
        if self.interrupting:
            self._remove_trap()
            self.clear()
            raise Stopped

    def is_outside_client(self, frame: FrameType | None) -> bool:
        """Whether `frame` is the script's own, or one of a package that the script has called."""
        while frame is not None and not is_ours(frame.f_code.co_filename):
            if self.is_scripts(frame):
                return True
            frame = frame.f_back
        return False

    def is_scripts(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename.startswith(self._script_files)

    def _changed(self) -> None:
        self.wanted = self.interrupting or (self.paused and not self._holding)
        self._asked_at = time.monotonic()

    def _is_due(self) -> bool:
        # During a hook the engine is in the middle of a backward pass, and a recording must be rolled back.
        if not self.wanted or session.hook_depth or session.recorder is not None:
            return False
        if threading.get_ident() != threading.main_thread().ident:
            return False
        return not self.has_frames or time.monotonic() - self._asked_at >= FRAME_PATIENCE_SECONDS

    def _spring(self, frame: FrameType, event: str, argument: Any) -> None:
        # After an exception the next instruction belongs to a `finally` or a `with`, which must not be skipped.
        self._remove_trap()
        if event in ("opcode", "line"):
            self.safe_point()

    def _remove_trap(self) -> None:
        if self._trapped is not None:
            self._trapped.f_trace_opcodes, self._trapped.f_trace = False, None
            self._trapped = None
            sys.settrace(None)


control = Control()
