"""The grad, inference and autocast modes and the defaults. They travel with each call's signature."""

from typing import Any

from torchyard.wire.messages import Mode
from torchyard_client.core.values import CPU, DTYPES, device, dtype


class Modes:
    def __init__(self) -> None:
        self.grad = True
        self.inference = False
        self.autocast_on: dict[str, bool] = {}
        self.autocast_dtypes = {"cpu": DTYPES["bfloat16"]}
        self.autocast_cache = True
        self.autocast_depth = 0
        self.default_dtype = DTYPES["float32"]
        self.default_device = CPU
        self.settings: dict[str, Any] = {}  # those of the engine's that a script has changed
        self.overrides = True  # whether `__torch_function__` is honoured
        self.function_modes: list[Any] = []  # each `TorchFunctionMode` that has been entered
        self._outer_devices: list[device] = []
        self._numbers: dict[object, int] = {}
        self.changed()

    def changed(self) -> None:
        """Renew `key`, the one small value that stands for all of this in a call's key."""
        autocast = tuple((label, self.autocast_dtype(label)) for label, on in self.autocast_on.items() if on)
        state = (self.inference, autocast, self.autocast_cache, self.default_dtype, self.default_device)
        number = self._numbers.setdefault((state, tuple(self.settings.items())), len(self._numbers))
        self.key = 2 * number + self.grad

    def set_grad(self, enabled: bool) -> None:
        self.key += enabled - self.grad
        self.grad = enabled

    def autocast_dtype(self, label: str) -> dtype:
        return self.autocast_dtypes.get(label, DTYPES["float16"])

    def push_device(self, default: device) -> None:
        self._outer_devices.append(self.default_device)
        self.default_device = default
        self.changed()

    def pop_device(self) -> None:
        self.default_device = self._outer_devices.pop()
        self.changed()

    def for_label(self, label: str) -> Mode:
        autocast = self.autocast_dtype(label).name if self.autocast_on.get(label) else None
        return Mode(self.grad, self.inference, autocast, self.autocast_cache, self.default_dtype.name)


modes = Modes()
