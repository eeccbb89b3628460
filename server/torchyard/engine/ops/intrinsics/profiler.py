"""PyTorch's profiler, watching the engine's calls."""

from typing import Any

from torch.autograd import profiler

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.tensors.devices import is_gpu

_FIGURES = (
    "count", "cpu_time", "cpu_time_total", "self_cpu_time_total", "device_time", "device_time_total",
    "self_device_time_total", "cpu_memory_usage", "self_cpu_memory_usage", "device_memory_usage",
    "self_device_memory_usage", "flops",
)  # fmt: skip


@intrinsic
def start_profile(context: Context, handle: int, cuda: bool, shapes: bool, memory: bool, flops: bool) -> bool:
    profile: Any = profiler.profile(
        use_device="cuda" if cuda and is_gpu(context.device) else None,
        record_shapes=shapes,
        profile_memory=memory,
        with_flops=flops,
    )
    profile.__enter__()
    context.keep(handle, profile)
    return True


@intrinsic
def start_label(context: Context, handle: int, name: str) -> None:
    label: Any = profiler.record_function(name)
    label.__enter__()
    context.keep(handle, label)


@intrinsic
def stop_profiling(subject: Any) -> None:
    """End a profile or a label."""
    if not isinstance(subject, profiler.profile | profiler.record_function):
        raise TypeError(f"A {type(subject).__name__} is neither a profile nor a label")
    started: Any = subject
    started.__exit__(None, None, None)


@intrinsic
def profile_averages(profile: Any, by_shape: bool) -> dict[str, Any]:
    fields = ("key", "input_shapes", *_FIGURES)
    events = profile.key_averages(group_by_input_shape=by_shape)
    return {"events": [{field: getattr(event, field) for field in fields} for event in events]}


@intrinsic
def profile_table(profile: Any, averaged: bool, by_shape: bool, sort_by: str | None, rows: int) -> str:
    if sort_by is not None and sort_by.replace("cuda", "device") not in _FIGURES:
        raise ValueError(f"A profile is sorted by one of {', '.join(_FIGURES)}, not {sort_by!r:.100}")
    events = profile.key_averages(group_by_input_shape=by_shape) if averaged else profile
    return str(events.table(sort_by=sort_by, row_limit=rows))
