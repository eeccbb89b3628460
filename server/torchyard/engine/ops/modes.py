"""Puts PyTorch into the grad, inference and autocast modes that a call was made in, and its label's precision."""

from typing import Any

import torch

from torchyard.engine.ops.gpu.autocast import cpu_autocast
from torchyard.engine.tensors.arguments import named
from torchyard.wire.messages import Mode

_CUDNN: Any = torch.backends.cudnn
_TF32_SETTINGS = (_CUDNN.conv, _CUDNN.rnn, torch.backends.cuda.matmul)


class _AsOnCpu(Mode):
    """Of a call labelled `cpu` on another device. It has the CPU's autocast, and no TF32."""


class Modes:
    def __init__(self, device: torch.device) -> None:
        self.current: Mode | None = None
        self.only_cpu = True
        """Whether no call so far has been labelled with an accelerator."""
        self._device_type = device.type
        self._inference: Any = None
        self._known: dict[tuple[Mode, bool], Mode] = {}
        self._precisions: list[str] = []  # the script's, while they are set aside
        self._has_cpu_autocast = False

    def intern(self, mode: Mode, label: str) -> Mode:
        """Equal modes become one object, so that the check before each call is an `is`."""
        named("dtype", mode.default_dtype)
        named("dtype", mode.autocast or "float32")
        mode = mode._replace(
            grad=bool(mode.grad), inference=bool(mode.inference), autocast_cache=bool(mode.autocast_cache)
        )
        self.only_cpu &= label in ("cpu", "meta")
        as_on_cpu = label == "cpu" != self._device_type
        return self._known.setdefault((mode, as_on_cpu), _AsOnCpu(*mode) if as_on_cpu else mode)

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
        if previous is None or previous[2:] != mode[2:] or type(previous) is not type(mode):
            torch.set_default_dtype(named("dtype", mode.default_dtype))
            self._set_autocast(mode)
            self._set_tf32_aside(type(mode) is _AsOnCpu)
        self.current = mode

    def _set_autocast(self, mode: Mode) -> None:
        kind = None if mode.autocast is None else "cpu" if type(mode) is _AsOnCpu else self._device_type
        for each in {"cpu", self._device_type}:
            torch.set_autocast_enabled(each, each == kind)
        torch.set_autocast_cache_enabled(mode.autocast_cache)
        if kind is not None:
            torch.set_autocast_dtype(kind, named("dtype", mode.autocast))
        borrowed = kind == "cpu" != self._device_type
        self._has_cpu_autocast |= borrowed
        if self._has_cpu_autocast:
            cpu_autocast().switch(borrowed)

    def _set_tf32_aside(self, aside: bool) -> None:
        if aside and not self._precisions:
            self._precisions = [setting.fp32_precision for setting in _TF32_SETTINGS]
            for setting in _TF32_SETTINGS:
                setting.fp32_precision = "ieee"
        elif self._precisions and not aside:
            for setting, precision in zip(_TF32_SETTINGS, self._precisions, strict=True):
                setting.fp32_precision = precision
            self._precisions = []
