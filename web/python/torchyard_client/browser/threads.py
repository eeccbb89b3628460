"""Puts `threading` on the scheduler. Python builds its events, conditions, queues and timers from these few parts."""

import _threading_local
import queue
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from torchyard_client.browser.scheduler import Fiber, scheduler


class Lock:
    def __init__(self) -> None:
        self._is_locked = False
        self._waiting = 0

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if timeout != -1 and not (blocking and timeout >= 0):
            raise ValueError("a timeout must be a non-negative number, and only a blocking call can have one")
        if self._is_locked and not (blocking and self._wait(timeout)):
            return False
        self._is_locked = True
        return True

    def _wait(self, timeout: float) -> bool:
        self._waiting += 1
        try:
            return scheduler.wait(lambda: not self._is_locked, None if timeout == -1 else timeout)
        finally:
            self._waiting -= 1

    def release(self) -> None:
        if not self._is_locked:
            raise RuntimeError("release unlocked lock")
        self._is_locked = False
        if self._waiting:
            scheduler.give_way()

    def locked(self) -> bool:
        return self._is_locked

    __enter__ = acquire

    def __exit__(self, *error: object) -> None:
        self.release()

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle '_thread.lock' object")


class _Handle:
    fiber: Fiber | None = None

    def is_done(self) -> bool:
        return self.fiber is not None and self.fiber not in scheduler.fibers

    def join(self, timeout: float | None = None) -> None:
        scheduler.wait(self.is_done, timeout)


def _start(body: Callable[[], object], handle: _Handle, daemon: bool) -> None:
    handle.fiber = scheduler.add(body, daemon)


def install() -> None:
    vars(threading).update(
        Lock=Lock,
        _allocate_lock=Lock,
        _CRLock=None,
        _ThreadHandle=_Handle,
        _start_joinable_thread=_start,
        get_ident=lambda: scheduler.current.ident,
        local=_threading_local.local,  # Python's own belongs to one call from JavaScript, such as one cell
    )
    vars(queue)["SimpleQueue"] = vars(queue)["_PySimpleQueue"]
    time.sleep = scheduler.sleep  # type: ignore[assignment]
