"""Waiting inside a worker, for the script's threads and `asyncio` as well as for our own reads.

With JSPI a wait suspends Python and lets the worker's events in. Without it no event can arrive until the
script's frame ends, and a wait can only spin.
"""

import asyncio
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from pyodide.ffi import can_run_sync, run_sync

from torchyard_client.interpreter import javascript
from torchyard_client.transport.control import control

_BREATH_SECONDS = 0.004
_CATCH_UP_SECONDS = 0.08
_LOOP_POLL_SECONDS = 0.01


class Waiter:
    def __init__(self, waiter: Any, can_suspend: bool) -> None:
        self.can_suspend = can_suspend
        self._waiter = waiter
        self.thenables = [waiter]
        """What the client may give to `run_sync`."""
        self.after_wait: Callable[[], object] = int
        self.wake_after = waiter.wakeAfter
        self._resumed_at = self._caught_up_at = 0.0
        javascript.forget_imports()

    def wait(self, timeout: float | None) -> None:
        """Suspend until the worker hears something, or `timeout` seconds pass. Needs JSPI."""
        if timeout is not None:
            self.wake_after(timeout * 1000)
        run_sync(self._waiter)
        self._resumed_at = time.monotonic()
        if control.wanted:
            control.checkpoint()
        self.after_wait()

    def breathe(self) -> None:
        """Let pending events in, unless that was done a moment ago."""
        if self.can_suspend and time.monotonic() - self._resumed_at > _BREATH_SECONDS:
            self.wait(0)

    def catch_up(self) -> None:
        """Now and then, let every pending event in. A plain wait takes one, so Stop would queue behind replies."""
        if self.can_suspend and time.monotonic() - self._caught_up_at > _CATCH_UP_SECONDS and can_run_sync():
            self._waiter.catchUp()
            self.wait(None)
            self._caught_up_at = self._resumed_at

    def listen(self, frame: FrameType | None) -> None:
        """For a signal's handler, through which code that never waits hears of Stop and Pause.

        Inside the client it must not wait: that could take the wake-up which the code there is about to await.
        Nor in a script that calls JavaScript: the signal may have come beneath one of its frames, where
        `can_run_sync` still says yes, and suspending would end Python.
        """
        if not javascript.is_imported() and control.is_outside_client(frame) and can_run_sync():
            self.catch_up()
            control.safe_point()

    def sleep(self, seconds: float, /) -> None:
        """A pause of the client's own, in which no other thread runs and Stop raises nothing."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if self.can_suspend:
                self.wait(left)

    def replace_pyodide_waits(self) -> None:
        """Take `asyncio` off Pyodide's event loop, and `run_sync` too."""

        # `run_sync` would wrap what it is given in a task, which costs several turns of an event loop.
        def ensure_future(awaitable: Any, *, loop: Any = None) -> Any:
            if any(awaitable is each for each in self.thenables):
                return awaitable
            return asyncio.tasks.ensure_future(awaitable, loop=loop)

        asyncio.ensure_future = ensure_future  # type: ignore[assignment]
        asyncio.run = asyncio.runners.run
        asyncio.new_event_loop = asyncio.events.new_event_loop = _EventLoop
        asyncio.set_event_loop(_EventLoop())


class _EventLoop(asyncio.BaseEventLoop):
    """An event loop that runs only when it is called, like CPython's.

    Pyodide's runs on the worker's events, so it would start another task while a read is suspended.
    """

    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def select(self, timeout: float | None) -> None:
        time.sleep(_LOOP_POLL_SECONDS if timeout is None else min(timeout, _LOOP_POLL_SECONDS))

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """Its tasks ran when they were submitted, so no thread is needed to wait for them."""

    def _process_events(self, events: None) -> None:
        """There are no sockets to watch."""

    def _write_to_self(self) -> None:
        """There are no other threads to be woken by."""
