"""Finds the moment at which a plain loop has finished a turn.

A scheduler, a scaler or a counter moves after `optimizer.step()`, so a snapshot taken there would be half a step old.
When one is due, the loops around that call are traced until they go round. One that ends instead hands over to the
loop around it, whose turn then counts as well, with what it does after an epoch. Between snapshots nothing is traced.
"""

import functools
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

from torchyard_client.interpreter.bytecode import instructions
from torchyard_client.interpreter.origins import Line, script_line
from torchyard_client.rewinding.restart import Place, Restarts, callers
from torchyard_client.transport.control import control


@functools.lru_cache(256)
def _loops_around(code: CodeType, offset: int) -> tuple[int, int] | None:
    """Where the outermost loop around that instruction begins and ends."""
    jumps = [
        (each.argval, each.offset)
        for each in instructions(code)
        if "JUMP_BACKWARD" in each.opname and each.opname != "JUMP_BACKWARD_NO_INTERRUPT"
    ]
    around = [(start, end) for start, end in jumps if start <= offset <= end]
    return (min(start for start, _ in around), max(end for _, end in around)) if around else None


@dataclass
class _Watch:
    call: int
    end: int
    turned_to: int | None = None
    """Where it has just gone back to."""


def _no_tracing(*_: Any) -> None:
    return None


class LoopWatcher:
    def __init__(self, on_turn: Callable[[FrameType | None], None], restarts: Restarts) -> None:
        """`on_turn` gets the frame whose loop has gone round, if there is a loop."""
        self.top: Place | None = None
        """The statement from which the last watched step came."""
        self._on_turn, self._restarts = on_turn, restarts
        self._watches: dict[FrameType, _Watch] = {}
        self._loops: dict[CodeType, tuple[int, int]] = {}
        self._has_turned = False
        self._call: Line | None = None

    def is_same_call(self) -> bool:
        """Whether this step comes from the same place as the last that was watched."""
        return script_line() == self._call

    def forget_call(self) -> None:
        self.stop()
        self._call = None

    def watch(self) -> None:
        """Call after a step. Under a debugger or in a thread, the turn is taken to end here."""
        self.stop()
        self._call, frames = script_line(), callers()
        self.top = self._restarts.top(frames)
        if control.wanted:  # whose own trap may be set; the snapshot stays due
            return
        if sys.gettrace() or not frames or threading.current_thread() is not threading.main_thread():
            self._on_turn(None)
            return
        for frame in frames:
            if loop := _loops_around(frame.f_code, frame.f_lasti):
                self._loops[frame.f_code] = loop
                self._watches[frame] = _Watch(frame.f_lasti, loop[1])
        self._watches = self._watches or {frames[-1]: _Watch(-1, -1)}  # until its next line
        self._has_turned = False
        for frame in self._watches:
            frame.f_trace = self._trace
        sys.settrace(_no_tracing)

    def stop(self) -> None:
        if self._watches:
            for frame in list(self._watches):
                self._drop(frame)

    def is_inside_turn(self) -> bool:
        """Whether the script is somewhere in a loop that has taken steps."""
        for frame in callers():
            start, end = self._loops.get(frame.f_code, (0, -1))
            if start <= frame.f_lasti <= end:
                return True
        return False

    def _drop(self, frame: FrameType) -> None:
        del self._watches[frame]
        if frame.f_trace == self._trace:  # Stop and Pause set traps of their own
            frame.f_trace = None
        if not self._watches and sys.gettrace() is _no_tracing:
            sys.settrace(None)

    def _trace(self, frame: FrameType, event: str, argument: Any) -> None:
        if (watch := self._watches.get(frame)) is None:
            return
        if event == "exception":
            if not issubclass(argument[0], StopIteration):
                self.stop()
        elif event == "return" or frame.f_lasti > watch.end:
            self._drop(frame)
            if not (self._watches or self._has_turned):  # as after a `break`
                self._on_turn(None)
        elif frame.f_lasti > watch.call:
            watch.turned_to = None
        elif watch.turned_to is not None and frame.f_lasti > watch.turned_to:  # the body has begun again
            self.stop()
        else:
            watch.turned_to, self._has_turned = frame.f_lasti, True
            self._on_turn(frame)
