"""How long to keep trying to reach a run. web/src/worker/retries.ts follows the same rules.

The server keeps a run for hours, so a client tries for as long. It gives up sooner only on a server that has died:
nothing listens there, and nothing suggests that this machine or its network was away. Only the pauses between tries
are counted, since a clock may jump by a night.
"""

import math
import sys
import time
from collections.abc import Callable

from torchyard.wire import frames

_REFUSED_SECONDS = 6.0
_LONGEST_PAUSE_SECONDS = 1.0
_NOTICE_SECONDS = 3.0
_SLEEP_SECONDS = 30.0
"""A gap between two looks that only a sleep explains."""
_WAKING_SECONDS = 120.0
"""How long after a sleep a connection may still fail because of it."""


class SleepWatch:
    def __init__(self) -> None:
        self._looked_at = time.time()  # the monotonic clock stands still in a sleep
        self._woke_at = -math.inf

    def look(self) -> None:
        """Must be called often."""
        before, self._looked_at = self._looked_at, time.time()
        if self._looked_at - before > _SLEEP_SECONDS:
            self._woke_at = self._looked_at

    def has_just_woken(self) -> bool:
        self.look()
        return self._looked_at - self._woke_at < _WAKING_SECONDS


class Backoff:
    """The tries of one outage."""

    def __init__(
        self, sleeps: SleepWatch, on_outage: Callable[[bool], None], was_silent: bool = False
    ) -> None:
        """`on_outage` hears when it has lasted long enough to be noticed, and then when it is over."""
        self._sleeps, self._on_outage, self._was_away = sleeps, on_outage, was_silent
        self._pause = self._waited = 0.0
        self._is_noticed = False

    def wait(self, error: Exception) -> bool:
        """Pause before the next try. False when it is time to give up."""
        is_unreachable = isinstance(error, OSError) and not isinstance(error, ConnectionError)
        self._was_away |= self._sleeps.has_just_woken() or is_unreachable
        is_dead = isinstance(error, ConnectionRefusedError) and not self._was_away
        if self._waited > (_REFUSED_SECONDS if is_dead else frames.RESUME_SECONDS):
            return False
        if not self._is_noticed and (self._waited > _NOTICE_SECONDS or isinstance(error, TimeoutError)):
            self._is_noticed = True
            self._on_outage(True)
        time.sleep(self._pause)
        self._waited += self._pause
        self._pause = min(2 * self._pause + 0.05, _LONGEST_PAUSE_SECONDS)
        return True

    def succeeded(self) -> None:
        if self._is_noticed:
            self._on_outage(False)


def print_outage(is_down: bool) -> None:
    news = (
        "The server cannot be reached. The run waits, and goes on when it can." if is_down else "Reconnected."
    )
    print(f"torchyard: {news}", file=sys.stderr, flush=True)
