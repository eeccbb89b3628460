"""Facts about the engine's machine, and the settings that a script may change on it."""

import functools
from typing import Any

from torchyard_client.core.dispatch import query, tell
from torchyard_client.core.keys import Loose
from torchyard_client.core.modes import modes


@functools.cache
def facts() -> dict[str, Any]:
    known: dict[str, Any] = query("machine")
    return known


def backend() -> str:
    """What computes this run's tensors, such as "PyTorch 2.13.0 on CPU"."""
    return str(facts()["backend"])


def configure(name: str, value: Any) -> None:
    """A setting can change which kernel runs, and so a result's strides: it becomes part of every key."""
    query("configure", name, Loose(value))
    modes.settings[name] = value
    modes.changed()


def empty_cache() -> None:
    tell("configure", "empty_cache", None)


def note_frames(has_frames: bool) -> None:
    """While the page draws frames, the engine's idle threads leave it the cores."""
    tell("configure", "frames", has_frames)


def synchronize(device: Any = None) -> None:
    query("synchronize")
