"""The grad, inference and autocast modes and the defaults. They travel with each call's signature.

Each thread has its own, as natively, except that all share the default dtype and the engine's settings.
"""

import contextlib
import threading
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from torchyard.wire.messages import Mode
from torchyard_client.core.values import CPU, DTYPES, device, dtype
from torchyard_client.transport.turns import HAS_THREADS, in_turn

_numbers: dict[object, int] = {}
_shared: dict[str, Any] = {"default_dtype": DTYPES["float32"], "settings": {}}


class _Thread:
    """Leads to one thread's modes from the others, for as long as it lives."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state


_threads: weakref.WeakSet[_Thread] = weakref.WeakSet()


def _renew_key(state: dict[str, Any]) -> None:
    """`key` is the one small value that stands for all the modes in a call's key."""
    dtypes = state["autocast_dtypes"]
    autocast = tuple((label, dtypes.get(label)) for label, on in state["autocast_on"].items() if on)
    others = (state[name] for name in ("inference", "autocast_cache", "default_dtype", "default_device"))
    number = _numbers.setdefault((autocast, *others, *state["settings"].items()), len(_numbers))
    state["key"] = 2 * number + state["grad"]


# Pyodide has one thread, but gives each suspended call a thread state, and so thread-local data, of its own.
if TYPE_CHECKING or HAS_THREADS:  # noqa: SIM108  (a base class must be a plain alias to be checked)
    _PerThread = threading.local
else:
    _PerThread = object


class Modes(_PerThread):
    key: int
    default_dtype: dtype
    settings: dict[str, Any]  # those of the engine's that a script has changed

    @in_turn
    def __init__(self) -> None:
        self._thread = _Thread(vars(self))
        _threads.add(self._thread)
        self.default_dtype, self.settings = _shared["default_dtype"], dict(_shared["settings"])
        self._begin_thread()

    def _begin_thread(self) -> None:
        self.grad = True
        self.inference = False
        self.autocast_on: dict[str, bool] = {}
        self.autocast_dtypes = {"cpu": DTYPES["bfloat16"]}
        self.autocast_cache = True
        self.autocast_depth = 0
        self.default_device = CPU
        self.overrides = True  # whether `__torch_function__` is honoured
        self.function_modes: list[Any] = []  # each `TorchFunctionMode` that has been entered
        self._outer_devices: list[device] = []
        self.changed()

    @contextlib.contextmanager
    def as_new_thread(self) -> Iterator[None]:
        """For a task that runs on this thread because there can be no other."""
        outer = {name: value for name, value in vars(self).items() if name not in _shared}
        self._begin_thread()
        try:
            yield
        finally:
            vars(self).update(outer)
            self.changed()

    @in_turn
    def changed(self) -> None:
        if (self.default_dtype, self.settings) != (_shared["default_dtype"], _shared["settings"]):
            _shared.update(default_dtype=self.default_dtype, settings=dict(self.settings))
            for thread in list(_threads):
                thread.state.update(_shared, settings=dict(self.settings))
                _renew_key(thread.state)
        _renew_key(vars(self))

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
