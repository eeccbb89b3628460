"""`torch.cuda.CUDAGraph` for the second device.

A capture leaves no effect on the device, and a replay repeats its kernels on the same memory with the same
numbers. A wait for the device spoils a capture. That leaves the generator and the allocator as PyTorch 2.11 does.
"""

import contextlib

import torch

from support.second_device import generators
from support.second_device.tensors import leaves

capture = None
"""The graph that is being captured."""
open_pools = set()
"""The allocator sends all new memory to these, and cannot empty its cache while there is one."""


class Graph:
    def __init__(self):
        self._kernels, self._saved, self.spoiled = [], {}, False

    def capture_begin(self, pool):
        global capture
        capture, self._pool = self, pool or object()
        open_pools.add(self._pool)
        generators.default.capturing = True
        self._random_state = generators.default.get_state()

    def record(self, op, kernel, args, kwargs):
        # Batch norm writes its statistics without saying so.
        if op._schema.is_mutable or "batch_norm" in op._schema.name:
            for tensor in leaves((args, kwargs)):
                if (
                    isinstance(tensor, torch.Tensor)
                    and (storage := tensor.untyped_storage()) not in self._saved
                ):
                    self._saved[storage] = storage.clone()
        result = kernel()
        self._kernels.append((kernel, leaves(result)))
        return result

    def capture_end(self):
        global capture
        capture = None
        for storage, saved in self._saved.items():
            if storage.nbytes() == saved.nbytes():
                storage.copy_(saved)
        self._saved = {}
        generators.default.set_state(self._random_state)
        if self.spoiled:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")
        open_pools.remove(self._pool)
        generators.default.capturing = False

    def replay(self):
        with torch.inference_mode(), torch._C._AutoDispatchBelowADInplaceOrView():
            for kernel, targets in self._kernels:
                for target, result in zip(targets, leaves(kernel()), strict=True):
                    if isinstance(target, torch.Tensor) and target is not result:
                        target.copy_(result)


@contextlib.contextmanager
def capturing(graph, pool=None, **_):
    torch.cuda.empty_cache()
    graph.capture_begin(pool)
    try:
        yield
    finally:
        graph.capture_end()


def end_pool(device, pool):
    if pool not in open_pools:
        raise RuntimeError("endAllocatePool: not currently recording to mempool_id")
    open_pools.remove(pool)
