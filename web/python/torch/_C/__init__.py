"""The private names that PyTorch's Python code takes from its compiled core, each with its true behaviour."""

import itertools
from collections.abc import Sequence
from typing import Any

from torch._C import _functions, _nn
from torch._C._fx import _fx_map_aggregate, _fx_map_arg, _NodeBase, _NodeIter
from torch._refusals import refused_class, unavailable

from torchyard_client.core.generators import Generator
from torchyard_client.core.keys import disabled_torch_function as _disabled_torch_function_impl
from torchyard_client.core.machine import facts
from torchyard_client.core.modes import modes
from torchyard_client.core.overrides import DisableTorchFunction
from torchyard_client.core.tensor import Tensor as TensorBase
from torchyard_client.core.unavailable import TensorMeta as _TensorMeta
from torchyard_client.core.values import Size, device, dtype
from torchyard_client.transport.errors import LinAlgError as _LinAlgError

DisableTorchFunctionSubclass = DisableTorchFunction
PyTorchFileReader = refused_class("torch.PyTorchFileReader", "use torch.load")


class ScriptMethod:
    """Nothing is scripted here, so nothing is one."""


class ScriptObject:
    """No C++ class can be loaded here, so nothing is an instance of one."""


class FunctionSchema:
    """An annotation in `torch.fx`."""


class _ScalingType:
    """An annotation of `F.scaled_mm`, which is not on the allow-list."""


class _SwizzleType:
    """An annotation of `F.scaled_mm` too."""


def _add_docstr(function: Any, text: str) -> Any:
    function.__doc__ = text
    return function


def _set_grad_enabled(enabled: bool) -> None:
    if not isinstance(enabled, bool):
        raise TypeError(
            f"set_grad_enabled(): argument 'enabled' (position 1) must be bool, not {type(enabled).__name__}"
        )
    modes.set_grad(enabled)


class _InferenceMode:
    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled

    def __enter__(self) -> None:
        self._before = modes.grad, modes.inference
        modes.grad, modes.inference = not self._enabled, self._enabled
        modes.changed()

    def __exit__(self, *_: object) -> None:
        modes.grad, modes.inference = self._before
        modes.changed()


def _infer_size(first: Sequence[int], second: Sequence[int]) -> Size:
    sizes = []
    count = max(len(first), len(second))
    for back, (a, b) in enumerate(itertools.zip_longest(reversed(first), reversed(second), fillvalue=1), 1):
        if a != b and 1 not in (a, b):
            raise RuntimeError(
                f"The size of tensor a ({a}) must match the size of tensor b ({b}) at non-singleton dimension {count - back}"
            )
        sizes.append(b if a == 1 else a)
    return Size(reversed(sizes))


def _group_tensors_by_device_and_dtype(lists: list[list[Any]], with_indices: bool) -> dict[Any, Any]:
    groups: dict[Any, tuple[list[list[Any]], list[int]]] = {}
    for index, leader in enumerate(lists[0]):
        members, indices = groups.setdefault((leader.device, leader.dtype), ([[] for _ in lists], []))
        for member, tensors in zip(members, lists, strict=True):
            if tensors:
                member.append(tensors[index])
        if with_indices:
            indices.append(index)
    return groups


def _is_autocast_available(device_type: str) -> bool:
    return device_type in ("cpu", "cuda", "mps")


def _is_any_autocast_enabled() -> bool:
    return any(modes.autocast_on.values())


def _get_accelerator() -> device:
    return device(facts()["device"])


def _get_privateuse1_backend_name() -> str:
    return "privateuseone"


def _get_tracing_state() -> None:
    """Nothing is ever being traced."""


def _is_torch_function_mode_enabled() -> bool:
    return bool(modes.function_modes)


def _log_api_usage_once(event: str) -> None:
    """PyTorch's own does nothing either, unless its embedder sets a logger."""


def _no_workers(*args: Any) -> None:
    """A DataLoader starts no worker processes here, so there are none to watch."""


_error_if_any_worker_fails = _remove_worker_pids = _set_worker_pids = _set_worker_signal_handlers = (
    _no_workers
)


def __getattr__(name: str) -> Any:
    raise unavailable(f"torch._C.{name}")


__all__ = [
    "Generator",
    "TensorBase",
    "_LinAlgError",
    "_NodeBase",
    "_NodeIter",
    "_TensorMeta",
    "_disabled_torch_function_impl",
    "_functions",
    "_fx_map_aggregate",
    "_fx_map_arg",
    "_nn",
    "device",
    "dtype",
]
