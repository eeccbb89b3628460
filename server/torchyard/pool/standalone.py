"""An engine with no server, as `torchyard run` starts it. It takes its replicas from a pool of its own.

python -m torchyard.pool.standalone DESCRIPTOR DEVICE PARENT_PID
"""

import asyncio
import functools
import os
import socket
import sys
from typing import Any, NoReturn

from torchyard.engine.process import lifecycle
from torchyard.engine.process.parent import EngineOptions
from torchyard.engine.system.confinement.kernel import die_with
from torchyard.engine.system.limits import NO_LIMITS
from torchyard.pool.local import LocalPool
from torchyard.pool.replicas import Replicas
from torchyard.wire.replicas import result_of


class _LocalChannel:
    """The pool's loop runs only during a request, and its processes end with this one."""

    def __init__(self, device: str) -> None:
        self._loop = asyncio.new_event_loop()
        pool = LocalPool(EngineOptions(device, confined=False))
        self._loop.run_until_complete(pool.start())
        self._groups = Replicas(pool, NO_LIMITS, lambda seats: None)

    def ask(self, *request: Any) -> Any:
        return result_of(*self._loop.run_until_complete(self._groups.answer(request)))

    def release(self, group: int) -> None:
        self._groups.release(group)


local_pool = functools.cache(_LocalChannel)


def command(descriptor: int, device: str) -> list[str]:
    """The command line that starts one, as a child of this process."""
    return [sys.executable, "-P", "-m", __spec__.name, str(descriptor), device, str(os.getpid())]


def main(descriptor: str, device: str, parent: str) -> NoReturn:
    die_with(int(parent))
    lifecycle.run(socket.socket(fileno=int(descriptor)), lifecycle.Setup(device, probed=False), local_pool)


if __name__ == "__main__":
    main(*sys.argv[1:])
