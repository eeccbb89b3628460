"""What one run's operations can reach besides their arguments."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch

from torchyard.engine.ops.gpu.faults import Faults
from torchyard.engine.ops.modes import Modes

if TYPE_CHECKING:
    from torchyard.engine.replicas.channel import Line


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
    call_server: Callable[[], "Line | None"] = lambda: None
    """The way to ask for replicas, if a server started this engine."""
    faults: Faults | None = field(default=None, kw_only=True)
    """On a GPU, where a call's checks of its values go."""
