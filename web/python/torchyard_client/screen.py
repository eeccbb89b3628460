"""The state behind `ui`: shapes waiting to be shown, and the pointer and keys.

Shapes are handed to the display in batches. In a frame loop a batch is a frame. A script without one has
no such boundary, so its shapes go out when it starts the next picture, or shortly after it last began one.
"""

import struct
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

FRAME_SECONDS = 1 / 60
MAX_BATCH_SHAPES = 10_000

# The page's painter (web/src/canvas/painter.ts) reads the same numbers.
CLEAR, RECT, CIRCLE, LINE, TEXT, BUTTON = range(6)

# A shape is its kind with four numbers, packed; then its colour; then its text.
Shape = tuple[bytes, str, str]
GEOMETRY = struct.Struct("<5d")

# {"kind": "move" | "down" | "up", "x", "y"}, {"kind": "keydown" | "keyup", "key"} or {"kind": "blur"}
InputEvent = dict[str, Any]


class Display(Protocol):
    """Where shapes go and where input comes from."""

    def show(self, width: int, height: int, shapes: Sequence[Shape]) -> None:
        """Paint shapes over what is there. Never waits."""

    def wait_for_room(self) -> None:
        """Hold the script back while the display is behind."""

    def flush_soon(self) -> None:
        """Call `screen.flush` in a moment, even if the script is busy. A later request replaces this one."""

    def take_input(self) -> list[InputEvent]:
        """What has happened since the last call, oldest first."""


class NoDisplay:
    """The display of a run without a browser."""

    def show(self, width: int, height: int, shapes: Sequence[Shape]) -> None:
        pass

    def wait_for_room(self) -> None:
        pass

    def flush_soon(self) -> None:
        pass

    def take_input(self) -> list[InputEvent]:
        return []


def key_name(key: str) -> str:
    """One spelling for a key, so that "A" pressed and "a" released are the same key."""
    return "space" if key == " " else key.lower()


class Screen:
    def __init__(self) -> None:
        self.attach(NoDisplay())

    def attach(self, display: Display) -> None:
        """Start afresh on `display`."""
        self._display = display
        self._shapes: list[Shape] = []
        self._flushed_at = 0.0
        self.has_frames = False
        self.width, self.height = 640, 480
        self.font_size = 14.0
        self.pointer = (0.0, 0.0)
        self.pointer_down = False
        self.keys: set[str] = set()
        self._clicks: list[tuple[float, float]] = []

    def add(self, shape: Shape) -> None:
        shapes = self._shapes
        if len(shapes) >= MAX_BATCH_SHAPES:
            self.flush()
        if shapes:
            shapes.append(shape)
            return
        self._display.wait_for_room()
        shapes.append(shape)
        if not self.has_frames:
            self._display.flush_soon()

    def start_picture(self, color: str) -> None:
        """Replace everything with one colour. A picture replaced within a frame's time is never sent."""
        if not self.has_frames and time.monotonic() - self._flushed_at >= FRAME_SECONDS:
            self.flush()
        self._shapes.clear()
        self.add((GEOMETRY.pack(CLEAR, 0, 0, 0, 0), color, ""))

    def resize(self, width: int, height: int) -> None:
        if (width, height) != (self.width, self.height):
            self._shapes.clear()
            self.width, self.height = width, height
            self.start_picture("transparent")

    def flush(self) -> None:
        # `flush_soon` can bring us here between any two lines of this class, so the list is never replaced.
        batch = self._shapes[:]
        self._shapes.clear()
        if batch:
            self._display.show(self.width, self.height, batch)
            self._flushed_at = time.monotonic()

    def read_input(self) -> list[InputEvent]:
        """Bring the pointer and keys up to date, and return the events that changed them."""
        events = self._display.take_input()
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
