"""`torch.cuda`, answering for the second device.

As with NVIDIA's driver, a process that has asked anything spoils its forks, the first kernel makes a context, and the
allocator keeps what is freed. The card's `fault` is "old driver", "old card", "needs a file", "wrong" or "NVML".
"""

import math
import mmap
import os
import sys
import tempfile
import time
import types
import warnings

import torch

from support.second_device import generators, graphs
from support.second_device.card import CONTEXT_BYTES, MIB, VARIABLE, Card

card = Card(os.environ.get(VARIABLE))

_state = types.SimpleNamespace(
    asserted=False, sync_debug_mode="default", asked_by=None, started=False, context=None, index=0, fault=None
)
_memory = types.SimpleNamespace(allocated=0, reserved=0, fraction=1.0)


def _count():
    """NVML counts cards that CUDA cannot use."""
    _state.asked_by = _state.asked_by or os.getpid()
    return card.settings.gpus


def _start():
    if _state.started:
        return
    _count()
    if _state.asked_by != os.getpid():
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")
    _state.fault = card.settings.fault
    if _state.fault == "old driver":
        raise RuntimeError(
            "The NVIDIA driver on your system is too old (found version 12040). Please update your GPU driver."
        )
    if card.folder:
        try:
            with open(card.folder / "lib/libcuda.so.1", "rb") as library:
                _state.library = mmap.mmap(library.fileno(), 0, access=mmap.ACCESS_READ)
            if not (card.folder / "nvidia-uvm").exists():
                (card.folder / "nvidia-uvm").touch()
            if _state.fault == "needs a file":
                (card.folder / "memory").read_bytes()
        except OSError as error:
            raise RuntimeError(f"Error 304: OS call failed ({error.filename})") from error
    _state.started = True


def _need_context():
    if not _state.context:
        _start()
        if card.free() < CONTEXT_BYTES:
            raise RuntimeError(
                "CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported"
            )
        _state.context = True
        _reserve(0)


def _reserve(count):
    _memory.reserved = count
    if _state.context:
        card.hold(CONTEXT_BYTES + count)


class Block:
    """The memory of a tensor, for as long as this lives. Small ones are not counted."""

    count = 0

    def __init__(self, count):
        if count >= MIB:
            if (needed := _memory.allocated + count) > _memory.reserved:
                if needed > min(_memory.fraction * card.settings.total, _memory.reserved + card.free()):
                    if _state.fault == "NVML":
                        raise RuntimeError(
                            "NVML_SUCCESS == r INTERNAL ASSERT FAILED at CUDACachingAllocator.cpp"
                        )
                    raise torch.OutOfMemoryError(
                        f"CUDA out of memory. Tried to allocate {count / MIB:.2f} MiB."
                    )
                _reserve(needed)
            self.count, _memory.allocated = count, needed

    def __del__(self):
        _memory.allocated -= self.count


def load_kernel(name, args):
    """Gives the arguments that the kernel will see."""
    _need_context()
    check_health()
    if name in ("empty", "ones", "zeros", "full") and (count := math.prod(args[0])) > 2**28:
        Block(count * 4)  # refused before the host has to find that much
    if _state.fault == "old card":
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
    if name == "bmm" and args[0].shape[2] == 1 and os.environ.get("TORCH_DISABLE_NATIVE_JIT") != "1":
        tempfile.TemporaryDirectory(prefix="triton-").cleanup()
    if name in ("lgamma", "prod") and os.environ.get("USE_PYTORCH_KERNEL_CACHE") != "0":
        warnings.warn("Specified kernel cache directory could not be created!", stacklevel=2)
    return [args[0] * 1.1, *args[1:]] if _state.fault == "wrong" and name == "convolution_backward" else args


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
    _reserve(_memory.allocated)


def _memory_info(*_):
    _need_context()
    return card.free(), card.settings.total


def _properties(*_):
    _start()
    return types.SimpleNamespace(
        name="Second device",
        major=8,
        minor=6,
        total_memory=card.settings.total,
        multi_processor_count=2,
        uuid=_state.index,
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
    ignored = ("set_stream", "current_stream", "reset_peak_memory_stats")
    torch.backends.cuda.is_built = lambda: True
    vars(torch.cuda).update(
        {name: lambda *_, **__: None for name in ignored},
        **{f"{peak}memory_allocated": lambda *_: _memory.allocated for peak in ("", "max_")},
        **{f"{peak}memory_reserved": lambda *_: _memory.reserved for peak in ("", "max_")},
        set_per_process_memory_fraction=lambda fraction: setattr(_memory, "fraction", fraction),
        init=_start,
        Stream=lambda *_, **__: _need_context(),
        set_device=lambda index: setattr(_state, "index", index),
        is_available=lambda: _count() > 0,
        device_count=_count,
        current_device=lambda: 0,
        get_device_properties=_properties,
        get_device_name=lambda *_: _properties().name,
        mem_get_info=_memory_info,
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
