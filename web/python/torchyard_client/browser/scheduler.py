"""Whose turn it is, among threads that share the browser's one.

JSPI gives each thread a stack that can be suspended. One thread has the turn, and keeps it while it waits for the
engine, so no operation is ever split. It gives the turn up when it waits for another thread or sleeps, when it has
freed another, and when it has had it for long. The last two happen only between the client's calls.
"""

import contextlib
import dataclasses
import math
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from pyodide.ffi import can_run_sync, run_sync

from torchyard_client.browser.waiting import Waiter
from torchyard_client.core.modes import modes
from torchyard_client.interpreter import javascript
from torchyard_client.interpreter.importer import torch_sources
from torchyard_client.interpreter.origins import is_ours, is_within
from torchyard_client.runner.outputs import outputs
from torchyard_client.transport import sleep, turns
from torchyard_client.transport.control import control
from torchyard_client.transport.session import session

MAX_THREADS = 256

_TURN_SECONDS = 0.03
_REQUEST_POLL_SECONDS = 0.05
_NO_JSPI = (
    "can't start new thread: threads need a browser that can pause Python (JSPI): Chrome 137, Firefox 153, "
    "Safari 27 or later. In this one, call the function directly."
)
_DEADLOCK = "This wait would never end: every thread has ended, or is waiting for another one."
_WAITING_MODULES = (__name__, f"{__package__}.threads", sleep.__name__)


@dataclasses.dataclass(eq=False)
class Fiber:
    """A thread, as the scheduler sees it."""

    ident: int
    body: Callable[[], object] = int
    is_daemon: bool = False
    until: Callable[[], bool] | None = None
    """What it is waiting for, if anything."""
    deadline: float = math.inf
    error: BaseException | None = None
    """What it will raise when it next has the turn."""

    def can_run(self) -> bool:
        return (
            self.until is None or self.error is not None or self.until() or time.monotonic() >= self.deadline
        )


class Scheduler:
    def __init__(self) -> None:
        self.main = self.current = Fiber(threading.get_ident())
        self.fibers = [self.main]
        """The living ones, with the one that has gone longest without the turn first."""
        self._last_ident = self.main.ident
        self._turn_began = 0.0
        self._waiter: Waiter
        self._stacks: Any

    def connect(self, waiter: Waiter, js_threads: Any) -> None:
        self._waiter, self._stacks = waiter, js_threads
        waiter.thenables.append(js_threads)
        waiter.after_wait = self._share_time

    def add(self, body: Callable[[], object], is_daemon: bool) -> Fiber:
        if not self._waiter.can_suspend:
            raise RuntimeError(_NO_JSPI)
        if len(self.fibers) > MAX_THREADS:
            raise RuntimeError(
                f"can't start new thread: a script in the browser may have {MAX_THREADS} at once"
            )
        self._last_ident += 1
        self.fibers.insert(0, Fiber(self._last_ident, body, is_daemon))
        return self.fibers[0]

    def live(self) -> None:
        """The whole life of the thread that has just been given its first turn."""
        outputs.align()
        with contextlib.suppress(BaseException):  # its target's errors have gone to `threading.excepthook`
            self.current.body()
        self.fibers.remove(self.current)
        self.current = self._next()
        self._stacks.resume(self.current.ident)

    def wait(self, until: Callable[[], bool], timeout: float | None = None) -> bool:
        """Let the others run until something holds, or `timeout` seconds pass. Gives whether it holds."""
        me, end = self.current, math.inf if timeout is None else time.monotonic() + timeout
        while not until():
            if (now := time.monotonic()) >= end:
                return False
            if me is not self.main:
                self._pass_turn(until, end)
            elif control.wanted:
                if not is_ours(_caller().f_code.co_filename):
                    control.safe_point()
                self._pass_turn(until, min(end, now + _REQUEST_POLL_SECONDS))
            else:
                self._pass_turn(lambda: control.wanted or until(), end)
        return True

    def sleep(self, seconds: float, /) -> None:
        """Suspend the thread for a number of seconds."""
        if not seconds >= 0:
            raise ValueError("sleep length must be non-negative")
        if is_ours(_caller().f_code.co_filename):  # the client sleeps too, at times in the middle of a send
            self._waiter.sleep(seconds)
        else:
            self.give_way()
            self.wait(bool, seconds)

    def give_way(self) -> None:
        """Let each other thread that can run have a turn, if that is safe here."""
        if len(self.fibers) > 1 and _outside_client(caller := _caller()) is caller and _can_suspend():
            self._pass_turn()

    def _share_time(self) -> None:
        """End a long turn when the client's running call returns, by a trap like the one that Stop sets."""
        if len(self.fibers) == 1 or time.monotonic() - self._turn_began < _TURN_SECONDS or sys.gettrace():
            return
        is_wanted = any(fiber.can_run() for fiber in self.fibers if fiber is not self.current)
        if is_wanted and (frame := _outside_client(_caller())):
            frame.f_trace, frame.f_trace_opcodes = self._spring, True
            sys.settrace(_untraced)

    def _spring(self, frame: FrameType, event: str, argument: Any) -> None:
        frame.f_trace_opcodes, frame.f_trace = False, None
        if sys.gettrace() is _untraced:  # and not Stop's, which may have come since
            sys.settrace(None)
            if event in ("opcode", "line"):
                self.give_way()

    def listen(self, number: int, frame: FrameType | None) -> None:
        """A signal's handler, through which code that never waits hears of Stop and Pause, and shares its time."""
        if self.current is self.main:
            self._waiter.listen(frame)
        self._share_time()

    def run_others(self) -> None:
        """Give each a turn, between the main thread's frames and executions."""
        if len(self.fibers) > 1:
            self._pass_turn()

    def seconds_until_due(self) -> float:
        """How long it is until a thread other than the main one can run."""
        others = [fiber for fiber in self.fibers if fiber is not self.main]
        now = time.monotonic()
        return min((0 if each.can_run() else each.deadline - now for each in others), default=math.inf)

    def join_all(self) -> None:
        """As Python does before it exits."""
        while not self._are_only_daemons():
            self.wait(lambda: control.wanted or self._are_only_daemons())
            control.safe_point()

    def end_others(self) -> None:
        for fiber in self.fibers:
            if fiber is not self.main:
                fiber.error = SystemExit()

    def _are_only_daemons(self) -> bool:
        return all(fiber.is_daemon or fiber is self.main for fiber in self.fibers)

    def _pass_turn(self, until: Callable[[], bool] | None = None, deadline: float = math.inf) -> None:
        me = self.current
        me.until, me.deadline = until, deadline
        self.fibers.remove(me)
        self.fibers.append(me)
        try:
            if (other := self._next()) is not me:
                with modes.as_new_thread():  # a thread that goes on then puts its own back
                    self.current = other
                    self._stacks.prepare(me.ident, other.ident)
                    run_sync(self._stacks)
                outputs.align()
        finally:
            me.until, me.deadline = None, math.inf
        error, me.error = me.error, None
        if error is not None:
            raise error

    def _next(self) -> Fiber:
        """Waits, if no thread can run yet."""
        self._turn_began = math.inf  # so that its waits set no trap
        self._waiter.catch_up()
        while not (fiber := next(filter(Fiber.can_run, self.fibers), None)):
            left = min(each.deadline for each in self.fibers) - time.monotonic()
            if left == math.inf:
                self.main.error = RuntimeError(_DEADLOCK)
            elif self._waiter.can_suspend:
                self._waiter.wait(left)
        self._turn_began = time.monotonic()
        return fiber


def _can_suspend() -> bool:
    """Beneath a frame of JavaScript's, `can_run_sync` still says yes, and suspending would end Python."""
    return not javascript.is_imported() and can_run_sync()


def _caller() -> FrameType:
    """The frame that has asked for a wait."""
    frame = sys._getframe(1)
    while frame.f_globals.get("__name__") in _WAITING_MODULES and frame.f_back is not None:
        frame = frame.f_back
    return frame


def _outside_client(innermost: FrameType) -> FrameType | None:
    """The innermost frame that is within no call of the client's, and no import. PyTorch's Python counts as outside."""
    if session.hook_depth or session.recorder is not None or turns.is_in_section():
        return None
    outside: FrameType | None = innermost
    frame: FrameType | None = innermost
    while frame is not None and frame.f_code is not Scheduler.live.__code__ and not control.is_scripts(frame):
        path, frame = frame.f_code.co_filename, frame.f_back
        if is_ours(path) and not is_within(path, torch_sources()):
            outside = frame
    return frame and outside


def _untraced(frame: FrameType, event: str, argument: Any) -> None:
    """A frame's own trace function is called only while there is a global one."""


scheduler = Scheduler()
