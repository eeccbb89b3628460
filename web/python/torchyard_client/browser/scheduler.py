"""Whose turn it is, among threads that share the browser's one.

JSPI gives each thread a stack that can be suspended. One thread has the turn, and keeps it while it waits for the
engine, so no operation is ever split. It gives the turn up when it waits for another thread or sleeps, when it has
freed another, and about ten times a second. The last two happen only between the client's calls.
"""

import dataclasses
import math
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from pyodide.ffi import can_run_sync, run_sync

from torchyard_client.browser.waiting import REQUEST_POLL_SECONDS, Waiter
from torchyard_client.core.modes import modes
from torchyard_client.interpreter import javascript
from torchyard_client.interpreter.importer import torch_sources
from torchyard_client.interpreter.origins import is_ours, is_within
from torchyard_client.transport import sleep, turns
from torchyard_client.transport.control import control
from torchyard_client.transport.session import session

MAX_THREADS = 256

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
        return self.until is None or self.error is not None or self.until() or time.monotonic() >= self.deadline


class Scheduler:
    def __init__(self) -> None:
        self.main = self.current = Fiber(threading.get_ident())
        self.fibers = [self.main]
        """The living ones, with the one that has gone longest without the turn first."""
        self._last_ident = self.main.ident
        self._waiter: Waiter
        self._stacks: Any

    def connect(self, waiter: Waiter, js_threads: Any) -> None:
        self._waiter, self._stacks = waiter, js_threads
        waiter.thenables.append(js_threads)

    def add(self, body: Callable[[], object], is_daemon: bool) -> Fiber:
        if not self._waiter.can_suspend:
            raise RuntimeError(_NO_JSPI)
        if len(self.fibers) > MAX_THREADS:
            raise RuntimeError(f"can't start new thread: a script in the browser may have {MAX_THREADS} at once")
        self._last_ident += 1
        self.fibers.insert(0, Fiber(self._last_ident, body, is_daemon))
        return self.fibers[0]

    def live(self) -> None:
        """The whole life of the thread that has just been given its first turn."""
        try:
            self.current.body()
        finally:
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
                if _is_between_calls(_caller()):
                    control.safe_point()
                self._pass_turn(until, min(end, now + REQUEST_POLL_SECONDS))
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

    def give_way(self, frame: FrameType | None = None) -> None:
        """Let each other thread that can run have a turn, if that is safe here."""
        if len(self.fibers) > 1 and _is_between_calls(frame or _caller()) and _can_suspend():
            self._pass_turn()

    def listen(self, number: int, frame: FrameType | None) -> None:
        """A signal's handler, through which code that never waits hears of Stop and Pause, and shares its time."""
        if self.current is self.main:
            self._waiter.listen(frame)
        self.give_way(frame)

    def between_steps(self) -> float:
        """Give the others a turn while the main thread has nothing to do. Gives the seconds until one wants another."""
        if len(self.fibers) > 1:
            self._pass_turn()
        others = [fiber for fiber in self.fibers if fiber is not self.main]
        now = time.monotonic()
        return min((0 if each.can_run() else each.deadline - now for each in others), default=math.inf)

    def join_all(self) -> None:
        """As Python does before it exits."""
        while not self.wait(lambda: self._are_only_daemons() or control.wanted) or control.wanted:
            control.safe_point()
            self._pass_turn(bool, time.monotonic() + REQUEST_POLL_SECONDS)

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
        finally:
            me.until, me.deadline = None, math.inf
        error, me.error = me.error, None
        if error is not None:
            raise error

    def _next(self) -> Fiber:
        """Waits, if no thread can run yet."""
        self._waiter.catch_up()
        while not (fiber := next(filter(Fiber.can_run, self.fibers), None)):
            left = min(each.deadline for each in self.fibers) - time.monotonic()
            if left == math.inf:
                self.main.error = RuntimeError(_DEADLOCK)
            elif self._waiter.can_suspend:
                self._waiter.wait(left)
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


def _is_between_calls(frame: FrameType | None) -> bool:
    """Whether neither the client nor an import is under way. PyTorch's own Python only calls the client."""
    if session.hook_depth or session.recorder is not None or turns.is_in_section():
        return False
    while frame is not None and frame.f_code is not Scheduler.live.__code__ and not control.is_scripts(frame):
        path = frame.f_code.co_filename
        if is_ours(path) and not is_within(path, torch_sources()):
            return False
        frame = frame.f_back
    return frame is not None


scheduler = Scheduler()
