"""Standard input, typed a line at a time into the page's console."""

import io
from collections.abc import Callable
from typing import Any

from torchyard_client.browser.waiting import Waiter
from torchyard_client.transport.control import control

_REQUEST_POLL_SECONDS = 0.05
_NO_JSPI = (
    "input() needs a browser that can pause Python (JSPI): Chrome 137, Firefox 153, Safari 27 or later. "
    "In this one, put the value in the script instead."
)


class _Keyboard(io.RawIOBase):
    name = "<stdin>"

    def __init__(self, page: Any, waiter: Waiter, before_waiting: Callable[[], None]) -> None:
        self._page, self._waiter, self._before_waiting = page, waiter, before_waiting
        self._unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = self._ask().encode(errors="replace")
        taken, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)

    def _ask(self) -> str:
        """A line with its newline, or nothing at the end of the input."""
        if not self._waiter.can_suspend:
            raise EOFError(_NO_JSPI)
        self._before_waiting()
        self._page.askForLine()
        while (line := self._page.takeLine()) is None:
            self._waiter.wait(_REQUEST_POLL_SECONDS if control.wanted else None)
            control.safe_point()
        return str(line)


def open_keyboard(page: Any, waiter: Waiter, before_waiting: Callable[[], None]) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BufferedReader(_Keyboard(page, waiter, before_waiting)), "utf-8")
