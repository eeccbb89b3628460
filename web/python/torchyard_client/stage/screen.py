"""The state behind `ui`: what waits to be shown, and the pointer, the keys and the controls.

Shapes are handed to the display in batches. In a frame loop a batch is a frame. A script without one has
no such boundary, so its shapes go out when it starts the next picture, or shortly after it last began one.
A batch that shows tensors is held until their values have come, while the script goes on.
"""

import atexit
import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from torchyard.wire.connection import ConnectionLost
from torchyard_client.scalars import Scalar
from torchyard_client.stage.charts import ScalarLog, Series, gather
from torchyard_client.stage.controls import Controls, Value
from torchyard_client.stage.pending import pending
from torchyard_client.stage.shapes import CLEAR, GEOMETRY, Batch, Bulk, Detail
from torchyard_client.transport.session import Request, session

FRAME_SECONDS = 1 / 60
MAX_BATCH_SHAPES = 10_000
MAX_BATCH_NUMBERS = 4 * 2**20
"""A batch is sent once its images and points have this many."""
MAX_HELD_BATCHES = 4
MAX_UNSENT_SCALARS = 10_000
MAX_SERIES = 200
EXCHANGE_SECONDS = 0.03
"""How stale controls and charts may get while a script that uses them is busy."""

# {"kind": "move" | "down" | "up", "x", "y"}, {"kind": "keydown" | "keyup", "key"} or {"kind": "blur"}
InputEvent = dict[str, Any]
# A label, a value, and the `signature` and `revision` of `Controls.choose`.
Choice = tuple[str, Value, str | None, int]


class Display(Protocol):
    """Where things are shown, and where input comes from."""

    def show(self, batch: Batch) -> None:
        """Paint shapes over what is there. Never waits."""

    def show_scalars(self, series: Series) -> None:
        """Add to the charts. Never waits."""

    def show_figure(self, number: int, png: bytes, width: float, title: str) -> None:
        """Show one of Matplotlib's, in place of any with that number. `width` is in the page's pixels."""

    def send(self, message: dict[str, Any]) -> None:
        """Show controls or an inspection. Never waits."""

    def wait_for_room(self) -> None:
        """Hold the script back while the display is behind."""

    def flush_soon(self) -> None:
        """Call `screen.flush` in a moment, even if the script is busy. A later request replaces this one."""

    def take_input(self) -> list[InputEvent]:
        """What has happened since the last call, oldest first."""

    def take_choices(self) -> list[Choice]:
        """What has been done to the controls since the last call."""


class NoDisplay:
    """The display of a run without a browser."""

    def _ignore(self, *args: Any, **kwargs: Any) -> None:
        pass

    show = show_scalars = show_figure = send = wait_for_room = flush_soon = _ignore

    def take_input(self) -> list[InputEvent]:
        return []

    def take_choices(self) -> list[Choice]:
        return []


def key_name(key: str) -> str:
    """One spelling for a key, so that "A" pressed and "a" released are the same key."""
    return "space" if key == " " else key.lower()


class Screen:
    def __init__(self) -> None:
        # `flush_soon` can bring us to `flush` between any two lines, so these lists are never replaced.
        self.shapes: list[bytes | Detail] = []  # each shape's geometry, then its detail
        self._requests: list[Request] = []
        self._scalars: list[Scalar] = []
        self.attach(NoDisplay())

    def attach(self, display: Display) -> None:
        """Start afresh on `display`."""
        self.display = display
        self._drop_shapes()
        self._scalars.clear()
        self._held: deque[Batch] = deque()
        self._last_of_frames: Batch | None = None
        self.new_batches = 0
        """How many have been shown that were no repeats."""
        self._flushed_at = self._exchanged_at = 0.0
        self._is_sending = self._flush_is_due = False
        self.controls = Controls()
        self.scalar_log = ScalarLog()
        self._of_cells: dict[str | None, tuple[ScalarLog, int, int]] = {}
        self.points: dict[tuple[str, str], int] = {}
        """How many each series has had, by its source and name."""
        self.inspected: dict[str, Callable[[], dict[str, Any] | None]] = {}
        """By name, what inspects each model afresh, if it is still there."""
        self._is_looking_back = False
        self.has_frames = False
        self.width, self.height = self._asked_size = 640, 480
        self.font_size = 14.0
        self.pointer = (0.0, 0.0)
        self.pointer_down = False
        self.keys: set[str] = set()
        self._clicks: list[tuple[float, float]] = []

    def turn_to(self, cell: str | None) -> None:
        """What follows is for that cell of a notebook, which counts its own steps and has its own canvas."""
        self._of_cells[self.controls.cell] = self.scalar_log, self.width, self.height
        self.controls.cell, self._last_of_frames = cell, None
        self.scalar_log, self.width, self.height = self._of_cells.get(cell, (ScalarLog(), *self._asked_size))

    @contextlib.contextmanager
    def running_cell(self) -> Iterator[None]:
        """The page has emptied the cell's stage."""
        self.scalar_log, (self.width, self.height) = ScalarLog(), self._asked_size
        self._last_of_frames = None
        with self.controls.declaring_afresh():
            yield

    @contextlib.contextmanager
    def counting_afresh(self) -> Iterator[None]:
        """Steps that are logged inside start from 0, which begins a new line of their chart."""
        before, self.scalar_log = self.scalar_log, ScalarLog()
        try:
            yield
        finally:
            self.scalar_log = before

    @contextlib.contextmanager
    def looking_back(self) -> Iterator[None]:
        """What is drawn inside is one frame, and what is logged belongs to no line."""
        self.settle()
        has_frames, self.has_frames, self._is_looking_back = self.has_frames, True, True
        try:
            with self.counting_afresh():
                yield
        finally:
            self.settle()
            self.has_frames, self._is_looking_back = has_frames, False

    def respond(self) -> None:
        """What the page has Python do when a widget's control has changed."""
        self.read_choices()
        self.controls.tell_listeners()

    def add(self, geometry: bytes, detail: Detail) -> None:
        self.shapes.extend((geometry, detail))
        if not 2 < len(self.shapes) < 2 * MAX_BATCH_SHAPES:
            self.mind_batch()

    def mind_batch(self) -> None:
        """Call after adding a batch's first shape, and its last."""
        if len(self.shapes) >= 2 * MAX_BATCH_SHAPES:
            self.flush()
        else:
            self._make_room()

    def add_bulk(self, geometry: bytes, bulk: Bulk) -> None:
        self._numbers += bulk.count
        if (request := bulk.grid.request) is not None and not request.done:
            pending.add(request, self._release)
            # A flush just before the shape is added must not take its request away, nor one just after miss it.
            self._is_sending = True
            self._requests.append(request)
        self.shapes.extend((geometry, bulk))
        self._is_sending = False
        if self._numbers >= MAX_BATCH_NUMBERS:
            self.flush()
        elif not 2 < len(self.shapes) < 2 * MAX_BATCH_SHAPES:
            self.mind_batch()

    def add_scalar(self, scalar: Scalar) -> None:
        if self._is_looking_back:
            return
        if (series := scalar[:2]) in self.points or len(self.points) < MAX_SERIES:
            self.points[series] = self.points.get(series, 0) + 1
        self._scalars.append(scalar)
        if len(self._scalars) >= MAX_UNSENT_SCALARS:
            self._send(with_shapes=False)
        self.keep_watch()

    def show_inspection(self, message: dict[str, Any]) -> None:
        self.display.wait_for_room()
        self.display.send(message)

    def start_picture(self, color: str) -> None:
        """Replace everything with one colour. A picture replaced within a frame's time is never sent."""
        if not self.has_frames and time.monotonic() - self._flushed_at >= FRAME_SECONDS:
            self.flush()
            pending.poll()
        self._drop_shapes()
        self._make_room()
        self.shapes.extend((GEOMETRY.pack(CLEAR, 0, 0, 0, 0), color))

    def resize(self, width: int, height: int) -> None:
        self._asked_size = width, height
        if (width, height) != (self.width, self.height):
            self._drop_shapes()
            self.width, self.height = width, height
            self.start_picture("transparent")

    def flush(self) -> None:
        """End the batch, and send all that is ready. Never waits, and is safe at any moment."""
        self._flush_is_due = False
        pending.run_due()
        self._send(with_shapes=True)
        if pending.actions or self._is_sending:
            self.keep_watch()

    def settle(self) -> None:
        """Flush, having waited for the tensors that were drawn or logged."""
        with contextlib.suppress(ConnectionLost):
            pending.settle()
        self.flush()

    def keep_watch(self) -> None:
        """See to it that a flush follows, as one does anyway at the end of a frame."""
        if not (self.has_frames or self._flush_is_due):
            self._flush_is_due = True
            self.display.flush_soon()

    def exchange(self) -> None:
        """Now and then: take the controls' values, and send the charts theirs."""
        if (now := time.monotonic()) - self._exchanged_at >= EXCHANGE_SECONDS:
            self._exchanged_at = now
            self.read_choices()
            pending.poll()
            self._send(with_shapes=False)

    def read_choices(self) -> None:
        for choice in self.display.take_choices():
            self.controls.choose(*choice)

    def _make_room(self) -> None:
        while len(held := list(self._held)) > MAX_HELD_BATCHES:
            for request in held[0].requests:
                session.wait_for(request)
            self._release()
        self.display.wait_for_room()
        self._flush_is_due = False  # so that it is put off until this picture is whole
        self.keep_watch()

    def _drop_shapes(self) -> None:
        self.shapes.clear()
        self._requests.clear()
        self._numbers = 0

    def _send(self, with_shapes: bool) -> None:
        if self._is_sending:
            return
        self._is_sending = True
        try:
            if self.controls.changed:
                self.display.send(self.controls.describe())
            if logged := self._scalars[:]:
                del self._scalars[: len(logged)]
                self.display.show_scalars(gather(logged))
            if with_shapes and self.shapes:
                self._held.append(Batch(self.width, self.height, self.shapes, self._requests[:]))
                self._drop_shapes()
                self._flushed_at = time.monotonic()
            while self._held and self._held[0].is_ready:
                self._show(self._held.popleft())
        finally:
            self._is_sending = False

    def _show(self, batch: Batch) -> None:
        last, self._last_of_frames = self._last_of_frames, batch if self.has_frames else None
        batch.is_repeat = self.has_frames and last is not None and batch.repeats(last)
        self.new_batches += not batch.is_repeat
        self.display.show(batch)

    def _release(self) -> None:
        if self._held and self._held[0].is_ready:
            self._send(with_shapes=False)

    def read_input(self) -> list[InputEvent]:
        """Bring the pointer, keys and controls up to date, and return the events of the first two."""
        events = self.display.take_input()
        self.read_choices()
        if self.has_frames:
            self._exchanged_at = time.monotonic()
        if self.has_frames:
            self._clicks.clear()
        for event in events:
            self._apply(event)
        return events

    def refresh_input(self) -> None:
        """Input holds still through a frame. Without frames, each look at it is fresh."""
        if not self.has_frames:
            self.read_input()

    def was_clicked(self, covers: Callable[[tuple[float, float]], bool]) -> bool:
        """Whether there was a click in an area: in this frame, or without frames since the last look."""
        self.refresh_input()
        found = any(map(covers, self._clicks))
        if found and not self.has_frames:
            self._clicks.clear()
        return found

    def _apply(self, event: InputEvent) -> None:
        match event["kind"]:
            case "move":
                self.pointer = (event["x"], event["y"])
            case "down":
                self.pointer = (event["x"], event["y"])
                self.pointer_down = True
                self._clicks.append(self.pointer)
            case "up":
                self.pointer = (event["x"], event["y"])
                self.pointer_down = False
            case "keydown":
                self.keys.add(key_name(event["key"]))
            case "keyup":
                self.keys.discard(key_name(event["key"]))
            case "blur":
                self.keys.clear()
                self.pointer_down = False


screen = Screen()
pending.on_waiting = screen.keep_watch
atexit.register(screen.settle)
