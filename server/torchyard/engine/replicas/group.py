"""A replica's place in a `torch.distributed` group: joining it, and the collectives, with their bytes counted."""

import contextlib
import os
import socket
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from torchyard.engine.system import driver
from torchyard.engine.system.heartbeat import WORKING, heartbeat
from torchyard.engine.tensors import devices
from torchyard.wire import messages, replicas
from torchyard.wire.connection import Connection
from torchyard.wire.replicas import ReplicaError

_LOOPBACK = "127.0.0.1"
_TIMEOUT = timedelta(seconds=replicas.PATIENCE_SECONDS)
_NCCL_SETTINGS = {
    # Once it is confined, a replica can make no connection and no file. So all is set up at the start.
    "NCCL_RUNTIME_CONNECT": "0",
    "NCCL_RAS_ENABLE": "0",
    # NCCL's queue of work must lie in /dev/shm. Its buffers need not, and a container has little room there.
    "NCCL_SHM_DISABLE": "1",
    # These pass descriptors over abstract sockets, which Landlock closes between confined processes.
    "NCCL_CUMEM_ENABLE": "0",
    "NCCL_CUMEM_HOST_ENABLE": "0",
    "NCCL_NVLS_ENABLE": "0",
    # PyTorch's monitor would poll the store from its own thread, and end a replica that only waits for its turn.
    "TORCH_NCCL_DUMP_ON_TIMEOUT": "0",
    "TORCH_NCCL_ENABLE_MONITORING": "0",
}


class _Store(dist.Store):  # type: ignore[name-defined,misc]
    """The replicas find each other through the server, so that nothing has to listen for that."""

    def __init__(self, server: Connection) -> None:
        super().__init__()
        self._server = server
        self._values: dict[str, bytes] = {}

    def set(self, key: str, value: str | bytes) -> None:
        self._values[key] = value.encode() if isinstance(value, str) else bytes(value)
        self._server.send(messages.pack([replicas.SHARE, key, self._values[key]]))

    def get(self, key: str) -> bytes:
        while key not in self._values:
            _, heard, value = messages.unpack(self._server.receive() or b"")
            self._values[heard] = value
        return self._values[key]

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        for key in keys:
            self.get(key)


def whereabouts() -> tuple[str, str]:
    """What processes with the same loopback have in common, and this machine's address for other machines."""
    machine, address = socket.gethostname(), _LOOPBACK
    with contextlib.suppress(OSError):
        machine += Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/net")
    with contextlib.suppress(OSError, KeyError):
        address = os.environ["TORCHYARD_NODE_ADDRESS"]
    return machine, address


class Group:
    """`bytes_sent` is this replica's part of the tensors' bytes that have passed between the replicas."""

    def __init__(
        self,
        server: Connection,
        device: str,
        rank: int,
        size: int,
        why_gloo: str | None,
        machine: str,
        address: str,
    ) -> None:
        """With no `why_gloo`, it tries NCCL."""
        self.rank, self.size = rank, size
        self.bytes_sent = 0.0
        self._joined = False
        self._store = _Store(server)
        together = len(self._distinct("machine", machine)) == 1
        if device == "cuda":
            torch.cuda.init()  # type: ignore[no-untyped-call]
            torch.cuda.set_device(rank % torch.cuda.device_count())
            driver.open_context()
        else:
            driver.count_quietly()
        self.why_gloo = why_gloo or self._why_not_nccl()
        self.backend = "gloo" if self.why_gloo else "nccl"
        self._device = devices.CPU if self.why_gloo else devices.GPU
        self._group = self._gloo(together, address) if self.why_gloo else self._nccl(together)
        # A backend may connect at first use, and soon it will not be able to.
        self.sum(torch.zeros(1))
        for source in range(size):
            self.broadcast(torch.zeros(1), source)
        self.bytes_sent, self._joined = 0.0, True
        if self.backend == "gloo":
            _stop_listening()

    def _why_not_nccl(self) -> str | None:
        if len(self._distinct("gpu", str(torch.cuda.get_device_properties().uuid))) < self.size:
            return replicas.SHARED_GPU
        return None if dist.is_nccl_available() else "this build of PyTorch has no NCCL"

    def _distinct(self, fact: str, own: str) -> set[bytes]:
        self._store.set(f"{fact}/{self.rank}", own)
        return {self._store.get(f"{fact}/{rank}") for rank in range(self.size)}

    def _gloo(self, together: bool, address: str) -> Any:
        gloo: Any = dist.ProcessGroupGloo
        options = gloo._Options()
        options._devices = [gloo.create_device(hostname=_LOOPBACK if together else address)]
        options._timeout, options._threads = _TIMEOUT, 1
        return gloo(self._store, self.rank, self.size, options)

    def _nccl(self, together: bool) -> Any:
        os.environ.update(_NCCL_SETTINGS)
        if together:
            os.environ["NCCL_SOCKET_IFNAME"] = "lo"
        nccl: Any = dist.ProcessGroupNCCL
        options = nccl.Options()
        options._timeout = _TIMEOUT
        return nccl(self._store, self.rank, self.size, options)

    def sum(self, tensor: torch.Tensor) -> torch.Tensor:
        """Of every replica's tensor. Around a ring, each part is passed on twice to each of the others."""
        self.bytes_sent += 2 * tensor.nbytes * (self.size - 1) / self.size
        return self._collective(tensor, lambda placed: self._group.allreduce([placed]))

    def broadcast(self, tensor: torch.Tensor, source: int) -> torch.Tensor:
        """The tensor of the replica `source`. The others give one of the same size."""
        self.bytes_sent += tensor.nbytes * (self.size - 1) * (source == self.rank)
        return self._collective(tensor, lambda placed: self._group.broadcast(placed, source))

    def _collective(self, tensor: torch.Tensor, start: Callable[[torch.Tensor], Any]) -> torch.Tensor:
        if not tensor.numel():
            return tensor
        placed = tensor.to(self._device)
        # Waiting is not work. Or else this replica would keep its turn at the cores while the one that it
        # waits for is paused for being ahead, and neither would ever go on.
        heartbeat.page[WORKING] = 0
        try:
            start(placed).wait()
        except RuntimeError as error:
            if not self._joined:
                raise  # NCCL starts at its first collective, and its own words tell why it could not
            raise ReplicaError("A replica was lost: the others could not reach it any more.") from error
        finally:
            heartbeat.page[WORKING] = 1
        return placed.to(tensor.device)


def _stop_listening() -> None:
    """Everyone has connected. Gloo cannot be told so, so its listening socket is swapped for an idle pipe."""
    idle, _ = os.pipe()
    for descriptor in range(max(idle, *map(int, os.listdir("/dev/fd")))):
        with contextlib.suppress(OSError):
            probe = socket.socket(fileno=descriptor)
            try:
                if probe.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    os.dup2(idle, descriptor)
            finally:
                probe.detach()
