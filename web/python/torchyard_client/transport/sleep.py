"""A script that pauses expects what it has started to go on meanwhile, so the queue is sent first."""

import functools
import sys
import threading
import time
from collections.abc import Callable

from torchyard_client.interpreter.origins import is_library


def send_before_sleeping(send: Callable[[], None]) -> None:
    sleep = time.sleep

    @functools.wraps(sleep)
    def send_and_sleep(seconds: float, /) -> None:
        # Our own pauses can fall in the middle of a send, and another thread's must not wait for its turn.
        from_script = not is_library[sys._getframe(1).f_code.co_filename]
        if from_script and threading.current_thread() is threading.main_thread():
            send()
        sleep(seconds)

    time.sleep = send_and_sleep  # type: ignore[assignment]
