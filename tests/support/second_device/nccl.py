"""NCCL, as far as a replica can tell: it starts at its first collective, and needs a file in /dev/shm for that."""

import os
import tempfile
import threading
import types
from pathlib import Path

import torch.distributed as dist

from support.second_device import driver, tensors


def _use_shared_memory():
    descriptor, name = tempfile.mkstemp(prefix="nccl-", dir="/dev/shm")
    os.posix_fallocate(descriptor, 0, 4096)
    os.close(os.open(name, os.O_RDWR))
    os.unlink(name)
    os.close(descriptor)


class ProcessGroup:
    Options = types.SimpleNamespace

    def __init__(self, store, rank, size, options):
        self._place, self._gloo = (store, rank, size), None

    def allreduce(self, placed):
        return self._started().allreduce([tensors.on_host(tensor) for tensor in placed])

    def broadcast(self, placed, source):
        return self._started().broadcast(tensors.on_host(placed), source)

    def _started(self):
        if self._gloo is None:
            self._start(driver.card.settings.fault, rank=self._place[1])
        elif (
            "Seccomp:\t2" in Path("/proc/self/status").read_text()
            and driver.card.settings.fault == "NCCL pries"
        ):
            _use_shared_memory()
        return self._gloo

    def _start(self, fault, rank):
        if fault in ("NCCL fails", "NCCL crashes") and rank == 0:
            threading.Event().wait()  # for a replica that will never come
        if fault == "NCCL crashes":
            os._exit(134)
        if fault == "NCCL fails":
            raise dist.DistBackendError("NCCL error: unhandled cuda error")
        try:
            _use_shared_memory()
        except OSError as error:
            raise dist.DistBackendError(f"NCCL error: unhandled system error: {error}") from error
        options = dist.ProcessGroupGloo._Options()
        options._devices = [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
        self._gloo = dist.ProcessGroupGloo(*self._place, options)


def install():
    dist.ProcessGroupNCCL, dist.is_nccl_available = ProcessGroup, lambda: True
