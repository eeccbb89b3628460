"""Puts PyTorch into the grad, inference and autocast modes that a call was made in."""

from typing import Any

import torch

from torchyard.engine.arguments import named
from torchyard.wire.messages import Mode


class Modes:
    def __init__(self, device: torch.device) -> None:
        self.current: Mode | None = None
        self._device_type = device.type
        self._inference: Any = None
        self._known: dict[Mode, Mode] = {}

    def intern(self, mode: Mode) -> Mode:
        """Equal modes become one object, so that the check before each call is an `is`."""
        named("dtype", mode.default_dtype)
        named("dtype", mode.autocast or "float32")
        mode = mode._replace(
            grad=bool(mode.grad), inference=bool(mode.inference), autocast_cache=bool(mode.autocast_cache)
        )
        return self._known.setdefault(mode, mode)

    def enter(self, mode: Mode) -> None:
        previous, self.current = self.current, None
        if mode.inference != (self._inference is not None):
            if mode.inference:
                self._inference = torch.inference_mode()
                self._inference.__enter__()
            else:
                self._inference.__exit__(None, None, None)
                self._inference = None
            previous = None
        torch._C._set_grad_enabled(mode.grad)
        if previous is None or previous[2:] != mode[2:]:
            torch.set_default_dtype(named("dtype", mode.default_dtype))
            torch.set_autocast_enabled(self._device_type, mode.autocast is not None)
            torch.set_autocast_cache_enabled(mode.autocast_cache)
            if mode.autocast is not None:
                torch.set_autocast_dtype(self._device_type, named("dtype", mode.autocast))
        self.current = mode
