"""Generators, timing, memory and the few global settings that a run may change on its own engine."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.gpu import random_state
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.system import host
from torchyard.engine.system.heartbeat import heartbeat
from torchyard.engine.tensors.devices import describe_device, is_gpu, name_of
from torchyard.wire.messages import Mode


@intrinsic
def machine(context: Context) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "device": name_of(context.device),
        "backend": describe_device(name_of(context.device)),
        "threads": heartbeat.threads_given,
        "memory": host.memory_bytes(),
    }
    if is_gpu(context.device):
        gpu = torch.cuda.get_device_properties(context.device)
        fields = ("name", "major", "minor", "total_memory", "multi_processor_count")
        facts["gpu"] = {field: getattr(gpu, field) for field in fields}
        facts["cudnn"] = torch.backends.cudnn.version()  # type: ignore[no-untyped-call]
    return facts


@intrinsic
def manual_seed(seed: int) -> None:
    torch.manual_seed(seed)


def default_generator(device: torch.device) -> torch.Generator:
    if is_gpu(device):
        torch.cuda.init()  # type: ignore[no-untyped-call]
        return torch.cuda.default_generators[torch.cuda.current_device()]
    return torch.mps._get_default_mps_generator() if device.type == "mps" else torch.default_generator


@intrinsic
def keep_generator(context: Context, handle: int, label: str, default: bool) -> None:
    device = torch.device("cpu") if label == "cpu" else context.device
    context.keep(handle, default_generator(device) if default else torch.Generator(device))


def _stands_for_the_device(context: Context, generator: torch.Generator) -> bool:
    """A script that knows only the CPU expects that generator to decide its dropout as well."""
    return generator is torch.default_generator and context.device.type != "cpu" and context.modes.only_cpu


@intrinsic
def seed_generator(context: Context, generator: torch.Generator, seed: int) -> None:
    generator.manual_seed(seed)
    if _stands_for_the_device(context, generator):
        default_generator(context.device).manual_seed(seed)


@intrinsic
def initial_seed(generator: torch.Generator) -> int:
    return generator.initial_seed()


@intrinsic
def generator_state(context: Context, generator: torch.Generator) -> torch.Tensor:
    state = generator.get_state()
    if generator is torch.default_generator and context.device.type != "cpu":
        state = random_state.joined(state, default_generator(context.device).get_state())
    return state.to(context.device)


@intrinsic
def set_generator_state(context: Context, generator: torch.Generator, state: torch.Tensor) -> None:
    generator.set_state(state := state.cpu())
    if _stands_for_the_device(context, generator):
        random_state.restore(default_generator(context.device), state)


@intrinsic
def clear_autocast_cache() -> None:
    torch.clear_autocast_cache()


@intrinsic
def synchronize(context: Context) -> bool:
    if context.device.type != "cpu":
        torch.accelerator.synchronize()
    return True


@intrinsic
def keep_event(context: Context, handle: int) -> None:
    if context.device.type == "cpu":
        context.keep(handle, time.perf_counter())
    else:
        event = torch.Event(context.device, enable_timing=True)
        event.record()
        context.keep(handle, event)


@intrinsic
def elapsed_time(start: Any, end: Any) -> float:
    """Milliseconds between two events."""
    if isinstance(start, float):
        return float(end - start) * 1000
    start.synchronize()
    end.synchronize()
    return float(start.elapsed_time(end))


@intrinsic
def memory(context: Context, reset_peak: bool) -> dict[str, int]:
    """CUDA's allocator figures, in bytes. All zero on another device, as natively."""
    names = ("memory_allocated", "memory_reserved", "max_memory_allocated", "max_memory_reserved")
    if not is_gpu(context.device):
        return dict.fromkeys(names, 0)
    if reset_peak:
        torch.cuda.reset_peak_memory_stats()
    return {name: getattr(torch.cuda, name)() for name in names}


@intrinsic
def cuda_memory_info() -> tuple[int, int]:
    return torch.cuda.mem_get_info()


@intrinsic
def cuda_memory_stats() -> dict[str, Any]:
    return dict(torch.cuda.memory_stats())


@intrinsic
def cuda_memory_summary(abbreviated: bool) -> str:
    return torch.cuda.memory_summary(abbreviated=abbreviated)


@intrinsic
def flush_denormal(mode: bool) -> bool:
    return torch.set_flush_denormal(mode)


_CUDNN: Any = torch.backends.cudnn
_SETTINGS: dict[str, Callable[[Any], Any]] = {
    "backends.fp32_precision": partial(setattr, torch.backends, "fp32_precision"),
    "cudnn.enabled": partial(setattr, torch.backends.cudnn, "enabled"),
    "cudnn.benchmark": partial(setattr, torch.backends.cudnn, "benchmark"),
    "cudnn.deterministic": partial(setattr, torch.backends.cudnn, "deterministic"),
    "cudnn.allow_tf32": partial(setattr, torch.backends.cudnn, "allow_tf32"),
    "mkldnn.enabled": partial(setattr, torch.backends.mkldnn, "enabled"),
    "matmul.allow_tf32": partial(setattr, torch.backends.cuda.matmul, "allow_tf32"),
    "matmul.fp32_precision": partial(setattr, torch.backends.cuda.matmul, "fp32_precision"),
    "cudnn.conv.fp32_precision": partial(setattr, _CUDNN.conv, "fp32_precision"),
    "cudnn.rnn.fp32_precision": partial(setattr, _CUDNN.rnn, "fp32_precision"),
    "flash_sdp": torch.backends.cuda.enable_flash_sdp,
    "mem_efficient_sdp": torch.backends.cuda.enable_mem_efficient_sdp,
    "math_sdp": torch.backends.cuda.enable_math_sdp,
    "cudnn_sdp": torch.backends.cuda.enable_cudnn_sdp,
    "float32_matmul_precision": torch.set_float32_matmul_precision,
    "deterministic": lambda value: torch.use_deterministic_algorithms(value[0], warn_only=value[1]),
    "anomaly": lambda value: torch.set_anomaly_enabled(*value),
    "empty_cache": lambda _: torch.cuda.empty_cache(),
    # A run may use fewer threads than it was given, and never more.
    "threads": heartbeat.choose_threads,
    "frames": heartbeat.note_frames,
}


@intrinsic
def configure(context: Context, name: str, value: Any) -> None:
    if name not in _SETTINGS:
        raise NotImplementedError(f"{name!r:.100} is not a setting that a run may change")
    context.modes.enter(Mode())  # under the label `cpu`, the settings of TF32 are set aside
    _SETTINGS[name](value)
