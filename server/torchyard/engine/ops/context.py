"""What one run's operations can reach besides their arguments."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from torchyard.engine.ops.gpu.faults import Faults
from torchyard.engine.ops.modes import Modes
from torchyard.wire.replicas import Channel


@dataclass
class Context:
    device: torch.device
    modes: Modes
    call_back: Callable[[int, Any], Any]
    """Runs one of the script's hooks with the given arguments, serving its calls meanwhile."""
    keep: Callable[[int, Any], None]
    """Stores an object (a generator, an event, a program) under a handle id."""
    find: Callable[[int], Any]
    """The tensor with a handle id, or None if it is poisoned."""
    open_channel: Callable[[], Channel]
    """Gives the way to ask for replicas and stored files."""
    is_beside_script: bool = field(default=False, kw_only=True)
    """Whether `torchyard run` started this engine for its own script, whose files it may then read."""
    faults: Faults | None = field(default=None, kw_only=True)
    """On a GPU, where a call's checks of its values go."""
    watch: Any = field(default=None, kw_only=True)
    """The `Watch` of `engine/explaining`, where there is a script to tell."""
    tier: str | None = field(default=None, kw_only=True)
    """Of the latest prepared step, for the status bar: "flat", "compiling" or "compiled"."""
    step_counts: dict[str, int] = field(default_factory=dict, kw_only=True)
    """How many steps each prepared program has taken. The count decides a step's tier, so a rewind puts it back."""
