"""An engine with no server, as `torchyard run` starts it. It takes its replicas from a pool of its own.

python -m torchyard.pool.standalone DESCRIPTOR DEVICE PARENT_PID COMPILER_OPTIONS
"""

import asyncio
import functools
import json
import os
import socket
import subprocess
import sys
import warnings
from dataclasses import asdict, replace
from typing import Any, NoReturn

from torchyard.engine.compiler import keeper
from torchyard.engine.process import lifecycle
from torchyard.engine.process.parent import EngineOptions
from torchyard.engine.system.builds import CompilerOptions
from torchyard.engine.system.compiler_link import compiler
from torchyard.engine.system.confinement.kernel import die_with
from torchyard.engine.system.limits import NO_LIMITS
from torchyard.pool.base import compiler_options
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
    options = compiler_options()
    arguments = [str(descriptor), device, str(os.getpid()), json.dumps(options and asdict(options))]
    return [sys.executable, "-P", "-m", __spec__.name, *arguments]


def _start_keeper(options: CompilerOptions, device: str) -> socket.socket:
    """It outlives the script, so that the next run starts compiled. So it holds neither terminal nor pipe."""
    options = replace(options, cuda=device == "cuda")
    ours, theirs = socket.socketpair()
    with theirs, warnings.catch_warnings(action="ignore", category=ResourceWarning):
        subprocess.Popen(
            [sys.executable, "-P", "-m", keeper.__name__, str(theirs.fileno()), json.dumps(asdict(options))],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
        )
    return ours


def open_compiler(options: CompilerOptions | None) -> None:
    if options is not None:
        compiler.open(options.folder, functools.partial(_start_keeper, options))


def main(descriptor: str, device: str, parent: str, compiler_json: str) -> NoReturn:
    die_with(int(parent))
    fields = json.loads(compiler_json)
    open_compiler(fields and CompilerOptions(**fields))
    lifecycle.run(socket.socket(fileno=int(descriptor)), lifecycle.Setup(device, probed=False), local_pool)


if __name__ == "__main__":
    main(*sys.argv[1:])
