"""All that is asked of Ray: to join a cluster, list its nodes, and put an actor on one."""

import asyncio
import concurrent.futures
import contextlib
import logging
import re
import threading
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar

from torchyard.pool.base import EngineUnavailable
from torchyard.pool.cluster.actor import EngineActor
from torchyard.pool.cluster.link import ActorFailed

T = TypeVar("T")

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:]+)\]|([A-Za-z0-9._-]{1,253})):([0-9]{1,5})")
_CONNECT_SECONDS = 5.0
_JOIN_SECONDS = 60.0


class Node(NamedTuple):
    id: str
    address: str
    cpus: float
    gpus: float

    @property
    def name(self) -> str:
        return f"Ray node {self.id[:8]} at {self.address}"


class RayActor:
    def __init__(self, ray: Any, handle: Any) -> None:
        self._ray, self._handle = ray, handle

    async def call(self, method: str, *arguments: object) -> Any:
        try:
            return await getattr(self._handle, method).remote(*arguments)
        except self._ray.exceptions.RayError as error:
            raise ActorFailed(_last_line(error)) from error

    def kill(self) -> None:
        _in_background(lambda: self._ray.kill(self._handle))


class Cluster:
    """Ray lets a process join one cluster at a time. Its actors end with this process, however that ends."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._ray: Any = None

    async def join(self) -> None:
        if find_spec("ray") is None:
            raise EngineUnavailable(
                "--ray needs Ray, which is not installed. Install the extra: pip install '.[ray]' in a clone."
            )
        if self.address != "auto":
            await self._check_reachable()
        try:
            await asyncio.wait_for(asyncio.wrap_future(_in_background(self._init)), _JOIN_SECONDS)
        except Exception as error:  # Ray raises many kinds, for a wrong token, version or machine
            reason = " ".join(str(error).split()) or f"It did not answer in {_JOIN_SECONDS:g} seconds."
            raise EngineUnavailable(
                f"Cannot join the Ray cluster at {self.address}: {reason}\nThe server must run on one of the "
                "cluster's nodes, with the same versions of Ray and Python, and with its token if it has one."
            ) from error

    async def nodes(self) -> list[Node]:
        """Those that are alive."""
        listed = await asyncio.wrap_future(_in_background(self._ray.nodes))
        return [
            Node(
                it["NodeID"],
                it["NodeManagerAddress"],
                *(it["Resources"].get(kind, 0) for kind in ("CPU", "GPU")),
            )
            for it in listed
            if it["Alive"]
        ]

    def place(self, node: Node, gpus: float) -> RayActor:
        on_node = self._ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node.id, soft=False)
        options = self._ray.remote(num_cpus=0, num_gpus=gpus, scheduling_strategy=on_node)
        return RayActor(self._ray, options(EngineActor).remote())

    async def leave(self) -> None:
        if (ray := self._ray) is not None:
            self._ray = None
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(asyncio.wrap_future(_in_background(ray.shutdown)), _CONNECT_SECONDS)

    def _init(self) -> None:
        import ray

        ray.init(address=self.address, logging_level=logging.ERROR, log_to_driver=False)
        self._ray = ray

    async def _check_reachable(self) -> None:
        """Ray itself would try a dead address for many minutes."""
        parts = _ADDRESS.fullmatch(self.address)
        if parts is None or not 0 < int(parts[3]) < 2**16:
            raise EngineUnavailable(
                f"--ray takes the HOST:PORT of the cluster's head, or auto, not {self.address!r:.100}. "
                "Ray Client (ray://) is not supported."
            )
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                _, writer = await asyncio.open_connection(parts[1] or parts[2], int(parts[3]))
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or str(error) or "no answer"
            raise EngineUnavailable(
                f"Cannot reach a Ray cluster at {self.address} ({reason}). Is its head running there?"
            ) from error
        writer.close()


def _in_background(work: Callable[[], T]) -> concurrent.futures.Future[T]:
    """Ray's calls block while its head is away. Unlike an executor's, this thread never delays an exit."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _last_line(error: Exception) -> str:
    """Ray's messages can hold a whole traceback."""
    return str(error).strip().rpartition("\n")[2].strip()
