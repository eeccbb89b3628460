"""The page's canvas, as the `Display` of `torchyard_client.screen`."""

import json
import time
from collections.abc import Sequence
from typing import Any

from torchyard_client.browser.waiting import Waiter
from torchyard_client.screen import InputEvent, Shape, screen

_BLIND_SHAPES_PER_SECOND = 200_000


class PageDisplay:
    def __init__(self, display: Any, waiter: Waiter) -> None:
        self._show = display.show
        self._is_behind = display.isBehind
        self._flush_soon = display.flushSoon
        self._take_input = display.takeInput
        self._waiter = waiter
        self._painted_by = 0.0

    def show(self, width: int, height: int, shapes: Sequence[Shape]) -> None:
        geometry, colors, texts = zip(*shapes, strict=True)
        self._show(width, height, b"".join(geometry), json.dumps([colors, texts]))
        self._painted_by = time.monotonic() + len(shapes) / _BLIND_SHAPES_PER_SECOND

    def wait_for_room(self) -> None:
        if self._waiter.can_suspend:
            while self._is_behind():
                self._waiter.wait(None)
        elif not screen.has_frames:
            # The page's acknowledgements cannot get in, so keep to a rate that any page can paint.
            self._waiter.sleep(max(0.0, self._painted_by - time.monotonic()))

    def flush_soon(self) -> None:
        self._flush_soon()

    def take_input(self) -> list[InputEvent]:
        self._waiter.breathe()
        events: list[InputEvent] = json.loads(self._take_input())
        return events
