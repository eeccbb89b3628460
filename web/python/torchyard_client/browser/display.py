"""The page's stage, as the `Display` of `torchyard_client.stage.screen`. web/src/worker/display.ts is the other half."""

import json
import time
from collections.abc import Callable
from typing import Any

from torchyard_client import scalars
from torchyard_client.browser.waiting import Waiter
from torchyard_client.stage.charts import Series
from torchyard_client.stage.screen import Choice, InputEvent, screen
from torchyard_client.stage.shapes import Batch, Bulk, palette

_BLIND_SHAPES_PER_SECOND = 200_000
_BLIND_MESSAGES_PER_SECOND = 200
_MESSAGE_SECONDS = 0.001
_BURST_SECONDS = 0.05
_REPEAT_SECONDS = 0.25
"""An unchanged picture is sent only this often: for the recording's clock, and for a stage that has been emptied."""


class _Buffer:
    """Bytes that cross to JavaScript in one piece, beside JSON that says where each part lies."""

    def __init__(self) -> None:
        self.data = bytearray()

    def add(self, part: Any) -> tuple[int, int]:
        start = len(self.data)
        self.data += part
        return start, len(self.data)

    def describe(self, bulk: Bulk) -> dict[str, Any] | None:
        if (data := bulk.grid.data) is None:
            return None
        return bulk.fields | {
            "data": self.add(data),
            "areLevels": bulk.grid.are_levels,
            "uses": self.add(bulk.uses),
        }


class PageDisplay:
    def __init__(self, display: Any, waiter: Waiter, show_figure: Callable[..., None]) -> None:
        self._display, self._show_figure = display, show_figure
        self._show = display.show
        self._is_behind = display.isBehind
        self._flush_soon = display.flushSoon
        self._take_input = display.takeInput
        self._take_choices = display.takeChoices
        self._waiter = waiter
        self._painted_by = self._next_message_at = self._shown_at = 0.0
        scalars.listeners.append(screen.add_scalar)

    def show(self, batch: Batch) -> None:
        if batch.is_repeat and time.monotonic() < self._shown_at + _REPEAT_SECONDS:
            return
        self._shown_at = time.monotonic()
        buffer = _Buffer()
        details, uses = palette(batch.details)
        parts = [batch.width, batch.height, buffer.add(b"".join(batch.geometry)), buffer.add(uses), details]
        self._keep_pace()
        self._show(json.dumps(parts, default=buffer.describe), buffer.data)
        self._expect_painting(len(batch.geometry))

    def show_scalars(self, series: Series) -> None:
        buffer = _Buffer()
        parts = [(source, name, buffer.add(points)) for (source, name), points in series.items()]
        self._keep_pace()
        self._display.showScalars(json.dumps(parts), buffer.data)

    def show_figure(self, number: int, png: bytes, width: float, title: str) -> None:
        self._show_figure(number, png, width, title)

    def send(self, message: dict[str, Any]) -> None:
        self._keep_pace()
        self._display.send(json.dumps(message))
        self._expect_painting(0)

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

    def take_choices(self) -> list[Choice]:
        self._waiter.breathe()
        choices: list[Choice] = json.loads(self._take_choices())
        return choices

    def _keep_pace(self) -> None:
        """Stay under the page's limit on messages, even in a loop that flushes at every turn."""
        self._next_message_at = max(
            self._next_message_at + _MESSAGE_SECONDS, time.monotonic() - _BURST_SECONDS
        )
        while time.monotonic() < self._next_message_at:
            pass

    def _expect_painting(self, shapes: int) -> None:
        self._painted_by = time.monotonic() + max(
            shapes / _BLIND_SHAPES_PER_SECOND, 1 / _BLIND_MESSAGES_PER_SECOND
        )
