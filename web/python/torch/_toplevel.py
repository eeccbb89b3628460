"""The functions directly under `torch` that are answered in the client."""

import importlib
import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

from torchyard_client.core import machine
from torchyard_client.core.creation import tensor
from torchyard_client.core.dispatch import query, run, tell
from torchyard_client.core.labels import label_for
from torchyard_client.core.modes import modes
from torchyard_client.core.overrides import overridable
from torchyard_client.core.tensor import Tensor
from torchyard_client.core.values import DTYPES, device, dtype


def is_tensor(obj: Any, /) -> bool:
    return isinstance(obj, Tensor)


def is_storage(obj: Any, /) -> bool:
    from torch.storage import TypedStorage, UntypedStorage  # which few scripts need

    return isinstance(obj, TypedStorage | UntypedStorage)


def typename(obj: Any, /) -> str:
    if isinstance(obj, Tensor):
        return str(obj.type())
    module = getattr(obj, "__module__", None) or "builtins"
    name = getattr(obj, "__qualname__", type(obj).__name__)
    return name if module == "builtins" else f"{module}.{name}"


def _of_tensor(name: str) -> Callable[[Any], Any]:
    def function(input: Any) -> Any:
        if not isinstance(input, Tensor):
            raise TypeError(
                f"{name}(): argument 'input' (position 1) must be Tensor, not {type(input).__name__}"
            )
        return getattr(input, name)()

    function.__name__ = function.__qualname__ = name
    function.__module__ = "torch"
    return overridable(function)


numel, get_device = _of_tensor("numel"), _of_tensor("get_device")
is_floating_point, is_complex = _of_tensor("is_floating_point"), _of_tensor("is_complex")
is_conj, is_neg = _of_tensor("is_conj"), _of_tensor("is_neg")
is_signed, is_inference = _of_tensor("is_signed"), _of_tensor("is_inference")


def get_default_dtype() -> dtype:
    return modes.default_dtype


def set_default_dtype(d: dtype, /) -> None:
    if not isinstance(d, dtype):
        raise TypeError("invalid dtype object: only floating-point types are supported as the default type")
    if not d.is_floating_point:
        raise TypeError("only floating-point types are supported as the default type")
    modes.default_dtype = d
    modes.changed()


def get_default_device() -> device:
    return label_for(modes.default_device)


def get_device_module(device: Any = None) -> ModuleType:
    kind = machine.facts()["device"] if device is None else label_for(device).type
    return importlib.import_module(f"torch.{kind}")


def set_default_device(device: Any) -> None:
    modes.default_device = label_for("cpu" if device is None else device)
    modes.changed()


def set_default_tensor_type(t: Any, /) -> None:
    example = Tensor().type(t)
    set_default_dtype(example.dtype)
    set_default_device(example.device)


def is_grad_enabled() -> bool:
    return modes.grad


def is_inference_mode_enabled() -> bool:
    return modes.inference


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    return modes.autocast_on.get(device_type, False)


def set_autocast_enabled(device_type: str, enabled: bool) -> None:
    modes.autocast_on[device_type] = enabled
    modes.changed()


def get_autocast_dtype(device_type: str) -> dtype:
    return modes.autocast_dtype(device(device_type).type)


def set_autocast_dtype(device_type: str, dtype: dtype) -> None:
    modes.autocast_dtypes[device_type] = dtype
    modes.changed()


def is_autocast_cpu_enabled() -> bool:
    return is_autocast_enabled("cpu")


def get_autocast_cpu_dtype() -> dtype:
    return get_autocast_dtype("cpu")


def get_autocast_gpu_dtype() -> dtype:
    return get_autocast_dtype("cuda")


def is_autocast_cache_enabled() -> bool:
    return modes.autocast_cache


def set_autocast_cache_enabled(enabled: bool) -> None:
    modes.autocast_cache = enabled
    modes.changed()


def autocast_increment_nesting() -> int:
    modes.autocast_depth += 1
    return modes.autocast_depth


def autocast_decrement_nesting() -> int:
    modes.autocast_depth -= 1
    return modes.autocast_depth


def clear_autocast_cache() -> None:
    tell("clear_autocast_cache")


def get_num_threads() -> int:
    return int(modes.settings.get("threads", machine.facts()["threads"]))


def set_num_threads(count: int, /) -> None:
    """A run may use fewer threads than the server gives it, but not more."""
    machine.configure("threads", min(count, machine.facts()["threads"]))


def get_num_interop_threads() -> int:
    return 1


def set_num_interop_threads(count: int, /) -> None:
    """The engine runs one operation at a time, so there is nothing to set."""


def get_float32_matmul_precision() -> str:
    return str(modes.settings.get("float32_matmul_precision", "highest"))


def set_float32_matmul_precision(precision: str) -> None:
    machine.configure("float32_matmul_precision", precision)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    machine.configure("deterministic", (mode, warn_only))


def are_deterministic_algorithms_enabled() -> bool:
    return modes.settings.get("deterministic") in ((True, False), (True, True))


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    return modes.settings.get("deterministic") in ((True, True), (False, True))


def get_deterministic_debug_mode() -> int:
    return are_deterministic_algorithms_enabled() * (2 - is_deterministic_algorithms_warn_only_enabled())


def _grouped_mm(input: Any, mat2: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None) -> Any:
    if bias is not None:
        raise RuntimeError("Bias not supported yet")
    if out_dtype not in (None, input.dtype):
        raise RuntimeError("Grouped gemm output dtype must match `mat_a` dtype")
    return run("grouped_mm", input, mat2, offs)


def set_flush_denormal(mode: bool) -> bool:
    return bool(query("flush_denormal", mode))


def set_anomaly_enabled(enabled: bool, check_nan: bool = True) -> None:
    machine.configure("anomaly", (enabled, check_nan))


def is_anomaly_enabled() -> bool:
    return modes.settings.get("anomaly") in ((True, False), (True, True))


def is_anomaly_check_nan_enabled() -> bool:
    return modes.settings.get("anomaly") not in ((True, False), (False, False))


# Shapes are never symbolic here, so nothing is an instance of these.
class SymInt:
    pass


class SymFloat:
    pass


class SymBool:
    pass


sym_int, sym_float, sym_max, sym_min, sym_not, sym_sum = int, float, max, min, operator.not_, sum


def sym_ite(b: bool, t: Any, f: Any) -> Any:
    return t if b else f


def _check_with(error_type: type[Exception], cond: bool, message: Callable[[], str] | None) -> None:
    if not cond:
        raise error_type(message() if message else "Expected cond to be True, but got False.")


def _check(cond: bool, message: Callable[[], str] | None = None) -> None:
    _check_with(RuntimeError, cond, message)


def _check_value(cond: bool, message: Callable[[], str] | None = None) -> None:
    _check_with(ValueError, cond, message)


def _check_tensor_all_with(
    error_type: type[Exception], cond: Any, message: Callable[[], str] | None = None
) -> None:
    _check_with(error_type, cond._is_all_true().item(), message)


def _check_tensor_all(cond: Any, message: Callable[[], str] | None = None) -> None:
    _check_tensor_all_with(RuntimeError, cond, message)


@overridable
def _assert(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


@overridable
def _assert_async(
    input: Any, assert_msg: str = "Expected Tensor with single nonzero value, but got zero"
) -> None:
    """It waits, as it does on a CPU."""
    _check_with(RuntimeError, bool(input), lambda: assert_msg)


def _shape_as_tensor(input: Any) -> Any:
    return tensor(input.shape, dtype=DTYPES["int64"], device="cpu")


_assert.__module__ = _assert_async.__module__ = "torch"


def _disable_dynamo(fn: Any = None, recursive: bool = True) -> Any:
    """Nothing is traced here, so there is nothing to disable."""
    return _disable_dynamo if fn is None else fn


def _has_compatible_shallow_copy_type(input: Tensor, other: Tensor) -> bool:
    return bool(input.layout is other.layout and input.is_meta == other.is_meta)


def _use_cudnn_rnn_flatten_weight() -> bool:
    return False


__all__ = [
    "SymBool",
    "SymFloat",
    "SymInt",
    "_assert",
    "_assert_async",
    "_check",
    "_check_tensor_all",
    "_check_tensor_all_with",
    "_check_value",
    "_check_with",
    "_disable_dynamo",
    "_grouped_mm",
    "_has_compatible_shallow_copy_type",
    "_shape_as_tensor",
    "_use_cudnn_rnn_flatten_weight",
    "are_deterministic_algorithms_enabled",
    "autocast_decrement_nesting",
    "autocast_increment_nesting",
    "clear_autocast_cache",
    "get_autocast_cpu_dtype",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "get_default_device",
    "get_default_dtype",
    "get_deterministic_debug_mode",
    "get_device",
    "get_device_module",
    "get_float32_matmul_precision",
    "get_num_interop_threads",
    "get_num_threads",
    "is_anomaly_check_nan_enabled",
    "is_anomaly_enabled",
    "is_autocast_cache_enabled",
    "is_autocast_cpu_enabled",
    "is_autocast_enabled",
    "is_complex",
    "is_conj",
    "is_deterministic_algorithms_warn_only_enabled",
    "is_floating_point",
    "is_grad_enabled",
    "is_inference",
    "is_inference_mode_enabled",
    "is_neg",
    "is_signed",
    "is_storage",
    "is_tensor",
    "numel",
    "set_anomaly_enabled",
    "set_autocast_cache_enabled",
    "set_autocast_dtype",
    "set_autocast_enabled",
    "set_default_device",
    "set_default_dtype",
    "set_default_tensor_type",
    "set_float32_matmul_precision",
    "set_flush_denormal",
    "set_num_interop_threads",
    "set_num_threads",
    "sym_float",
    "sym_int",
    "sym_ite",
    "sym_max",
    "sym_min",
    "sym_not",
    "sym_sum",
    "typename",
    "use_deterministic_algorithms",
]  # fmt: skip
