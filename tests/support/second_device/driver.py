"""`torch.cuda`, answering for the second device."""

import sys
import time
import types
import warnings

import torch

from support.second_device import generators, graphs

TOTAL_BYTES = 16 * 2**30

_state = types.SimpleNamespace(asserted=False, sync_debug_mode="default")


def assert_on_device(what):
    """As on a GPU, nothing works in this process from now on."""
    _state.asserted = True
    print(f"Device-side assert in {what}", file=sys.stderr, flush=True)
    check_health()


def check_health():
    if _state.asserted:
        raise RuntimeError("CUDA error: device-side assert triggered")


def wait(*_):
    """The host waits for the device."""
    check_health()
    if graphs.capture:
        graphs.capture.spoiled = True
        raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
    if _state.sync_debug_mode == "warn":
        warnings.warn("called a synchronizing CUDA operation", stacklevel=2)


def _empty_cache():
    if graphs.open_pools:
        raise RuntimeError("captures_underway.empty() INTERNAL ASSERT FAILED")


def _properties(*_):
    return types.SimpleNamespace(
        name="Second device", major=8, minor=6, total_memory=TOTAL_BYTES, multi_processor_count=2, uuid="only"
    )


class _Event:
    def __init__(self, *_, **__):
        self.synchronize = wait

    def record(self):
        self._time = time.perf_counter()

    def elapsed_time(self, end):
        return 1000 * (end._time - self._time)


def install():
    # Each is a function of its own, since Dynamo tells them apart by identity when it is imported.
    figures = ("memory_allocated", "memory_reserved", "max_memory_allocated", "max_memory_reserved")
    ignored = ("init", "set_device", "set_stream", "Stream", "current_stream", "reset_peak_memory_stats")
    vars(torch.cuda).update(
        {name: lambda *_: 0 for name in figures},
        **{name: lambda *_, **__: None for name in (*ignored, "set_per_process_memory_fraction")},
        is_available=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        get_device_properties=_properties,
        get_device_name=lambda *_: _properties().name,
        mem_get_info=lambda *_: (TOTAL_BYTES, TOTAL_BYTES),
        default_generators=(generators.default,),
        synchronize=wait,
        empty_cache=_empty_cache,
        set_sync_debug_mode=lambda mode: setattr(_state, "sync_debug_mode", mode),
        is_current_stream_capturing=lambda: graphs.capture is not None,
        CUDAGraph=graphs.Graph,
        graph=graphs.capturing,
        graph_pool_handle=object,
    )
    torch._C._cuda_endAllocateToPool, torch._C._cuda_releasePool = graphs.end_pool, lambda *_: None
    torch.accelerator.synchronize, torch.Event = lambda *_: wait(), _Event
    torch.accelerator.current_stream = lambda *_: types.SimpleNamespace(
        is_capturing=torch.cuda.is_current_stream_capturing
    )
