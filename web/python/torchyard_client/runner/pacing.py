"""Spares a script the frames in which it would only wait for a callback.

Such a frame draws the last picture again. That takes a core from the engine, and a callback that comes meanwhile has
to wait for the frame's end. So once a script is seen to do this, its next frame starts when the callback has run.
"""

import time

from torchyard_client.stage.screen import screen
from torchyard_client.transport.session import Submission, session

LONGEST_DELAY_SECONDS = 0.05
"""Input is answered within this, however slow the callback is."""
_TRUST_SECONDS = 1.0
"""After this a frame is let through, in case the script has begun to animate."""


class Pacer:
    def __init__(self) -> None:
        self._awaited: Submission | None = None
        self._before_trial: tuple[int, int] | None = None  # set for a frame that begins with no news
        self._idles_until = 0.0

    def wait_for_news(self) -> None:
        """Call before each frame."""
        now = time.monotonic()
        awaited = _next_submission()
        is_waiting = awaited is not None and (self._awaited is None or self._awaited is awaited)
        if is_waiting and now < self._idles_until:
            while is_waiting and (left := now + LONGEST_DELAY_SECONDS - time.monotonic()) > 0:
                session.wait(left)
                session.run_callbacks()
                is_waiting = _next_submission() is awaited
        self._awaited = _next_submission()
        self._before_trial = _doings() if is_waiting else None

    def note_frame(self) -> None:
        """Call after it, before any callback."""
        if self._before_trial is not None:
            did_nothing = _doings() == self._before_trial
            self._idles_until = time.monotonic() + _TRUST_SECONDS if did_nothing else 0.0


def _next_submission() -> Submission | None:
    return session.submissions[0] if session.submissions else None


def _doings() -> tuple[int, int]:
    return screen.new_batches, session.position
