"""`torch.cuda`. It tells the truth about the engine's device; Events and `synchronize` work on any."""

import contextlib
import importlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from torch._refusals import refused_class, unavailable
from torch.cuda.streams import Event, Stream, StreamContext, current_stream, default_stream, stream

from torchyard_client.core.conversion import legacy_types_in
from torchyard_client.core.dispatch import query
from torchyard_client.core.generators import accelerator_generator
from torchyard_client.core.labels import label_for
from torchyard_client.core.machine import empty_cache, facts, synchronize
from torchyard_client.transport.errors import OutOfMemoryError

globals().update(legacy_types_in("torch.cuda"))
CUDAGraph, graph = (
    refused_class(f"torch.cuda.{name}", "a prepared step is captured as a graph by itself")
    for name in ("CUDAGraph", "graph")
)


def is_available() -> bool:
    return bool(facts()["device"] == "cuda")


is_initialized = is_available


def device_count() -> int:
    return int(is_available())


def current_device() -> int:
    return 0


def set_device(device: Any) -> None:
    label_for(device)


def device(device: Any) -> contextlib.nullcontext[None]:
    if device is not None and device != -1:
        set_device(device)
    return contextlib.nullcontext()


def get_device_properties(device: Any = None) -> SimpleNamespace:
    if not is_available():
        raise AssertionError(f"This server has no CUDA device: it runs {facts()['backend']}")
    return SimpleNamespace(**facts()["gpu"])


def get_device_name(device: Any = None) -> str:
    return str(get_device_properties().name)


def get_device_capability(device: Any = None) -> tuple[int, int]:
    return get_device_properties().major, get_device_properties().minor


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return is_available() and (including_emulation or get_device_properties().major >= 8)


def is_current_stream_capturing() -> bool:
    return False


def manual_seed(seed: int) -> None:
    """On a CPU server this does nothing, as natively."""
    if is_available():
        accelerator_generator.manual_seed(seed)


manual_seed_all = manual_seed


def seed() -> None:
    if is_available():
        accelerator_generator.seed()


seed_all = seed


def initial_seed() -> int:
    return accelerator_generator.initial_seed()


def get_rng_state(device: Any = "cuda") -> Any:
    return accelerator_generator.get_state()


def set_rng_state(new_state: Any, device: Any = "cuda") -> None:
    accelerator_generator.set_state(new_state)


def get_rng_state_all() -> list[Any]:
    return [get_rng_state()] if is_available() else []


def set_rng_state_all(new_states: Any) -> None:
    for state in list(new_states)[: device_count()]:
        set_rng_state(state)


def mem_get_info(device: Any = None) -> tuple[int, int]:
    get_device_properties()  # which raises on a server without CUDA
    free, total = query("cuda_memory_info")
    return free, total


def memory_summary(device: Any = None, abbreviated: bool = False) -> str:
    get_device_properties()
    return str(query("cuda_memory_summary", abbreviated))


def memory_stats(device: Any = None) -> dict[str, int]:
    return dict(query("cuda_memory_stats")) if is_available() else {}


def _memory_figure(name: str) -> Callable[..., int]:
    def figure(device: Any = None) -> int:
        return int(query("memory", False)[name])

    figure.__name__ = figure.__qualname__ = name
    return figure


memory_allocated, max_memory_allocated = (
    _memory_figure("memory_allocated"),
    _memory_figure("max_memory_allocated"),
)
memory_reserved, max_memory_reserved = (
    _memory_figure("memory_reserved"),
    _memory_figure("max_memory_reserved"),
)


def reset_peak_memory_stats(device: Any = None) -> None:
    query("memory", True)


reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats
memory_cached, max_memory_cached = memory_reserved, max_memory_reserved


def __getattr__(name: str) -> Any:
    if name == "amp":
        return importlib.import_module("torch.cuda.amp")
    if name == "default_generators":
        return (accelerator_generator,) * device_count()
    if name in ("memory", "random"):  # natively, the modules that some of these functions come from
        return importlib.import_module(__name__)
    raise unavailable(f"torch.cuda.{name}")


__all__ = [
    "Event",
    "OutOfMemoryError",
    "Stream",
    "StreamContext",
    "current_stream",
    "default_stream",
    "empty_cache",
    "stream",
    "synchronize",
]
