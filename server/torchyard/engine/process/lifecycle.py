"""One engine's life: it serves a single run on the socket that it was given, and exits.

Its first message is a greeting in JSON, meant for whoever started it: `{"backend", "fallback", "gaps", "gpu_free",
"threads"}` when it is ready, which on a GPU means that it has its context, or else `{"error"}`. Usually `parent`
forks it. It can also start afresh, where SETUP is the JSON of a `Setup`:

    python -m torchyard.engine.process.lifecycle DESCRIPTOR SETUP PARENT_PID [PAGE_DESCRIPTOR]
"""

import contextlib
import json
import mmap
import os
import socket
import sys
import traceback
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NoReturn

from torchyard.engine.process.probe import DeviceUnavailable, probe
from torchyard.engine.system import driver
from torchyard.engine.system.compiler_link import compiler
from torchyard.engine.system.confinement import confine, kernel
from torchyard.engine.system.heartbeat import ASKED, PAGE_BYTES, WORKING, heartbeat
from torchyard.engine.system.limits import UNLIMITED
from torchyard.engine.system.pipe import Pipe
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.frames import FrameError
from torchyard.wire.replicas import OpenChannel

# Exit statuses that tell why an engine gave up.
OUT_OF_MEMORY = 70
MESSAGE_TOO_LARGE = 71
DEVICE_FAILED = 72
NO_ROOM = 73

LINK_DESCRIPTOR = 4

_SETTLE_SECONDS = 0.25
_GIVE_BACK_SECONDS = 5.0


@dataclass(frozen=True)
class Setup:
    device: str
    probed: bool = True
    """If not, `device` is what `--device` asked for."""
    confined: bool = False
    replica: bool = False
    libraries: tuple[str, ...] = ()
    """The folders that CUDA loads code from."""
    seat_bytes: int = 0
    """What must be free on the GPU, beside the engine's context."""
    compiled: str | None = None
    """The cache of compiled steps. The engine then has its link to the compiler at `LINK_DESCRIPTOR`."""


class _WatchedPipe(Pipe):
    """Shows the parent when the engine works, and when it only waits for its client."""

    def send(self, message: bytes) -> None:
        heartbeat.page[WORKING] = 0
        super().send(message)
        heartbeat.page[WORKING] = 1

    def receive(self, timeout: float | None = None) -> bytes | None:
        page = heartbeat.page
        page[WORKING] = 0
        try:
            on_gpu = timeout is None and heartbeat.orders.device_bytes != UNLIMITED
            message = self._receive_while_settling() if on_gpu else super().receive(timeout)
        except FrameError:
            os._exit(MESSAGE_TOO_LARGE)
        page[WORKING] = 1
        if page[ASKED]:
            heartbeat.answer()
        if message is not None and len(message) > heartbeat.orders.message_bytes:
            os._exit(MESSAGE_TOO_LARGE)
        return message

    def _receive_while_settling(self) -> bytes | None:
        for seconds in (_SETTLE_SECONDS, _GIVE_BACK_SECONDS):
            if (message := super().receive(seconds)) is not None:
                return message
            heartbeat.settle(give_back=seconds == _GIVE_BACK_SECONDS)
        return super().receive()


def command(descriptor: int, setup: Setup, parent: int) -> list[str]:
    """The command line that starts an engine afresh."""
    arguments = [str(descriptor), json.dumps(asdict(setup)), str(parent)]
    return [sys.executable, "-P", "-m", __spec__.name, *arguments]


def run(stream: socket.socket, setup: Setup, local_pool: OpenChannel | None = None) -> NoReturn:
    # `os._exit` skips PyTorch's slow teardown, and keeps a forked child out of its parent's code.
    try:
        with contextlib.suppress(ConnectionLost):
            _serve(_WatchedPipe(stream), setup, local_pool)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)


def _serve(pipe: Pipe, setup: Setup, local_pool: OpenChannel | None) -> None:
    import torch

    from torchyard.engine.process import service
    from torchyard.engine.tensors import devices

    def greet(**fields: Any) -> None:
        pipe.send(json.dumps(fields).encode())

    device, fallback = setup.device, ""
    if not setup.probed:
        try:
            findings = probe(device, measure=False)
        except DeviceUnavailable as error:
            return greet(error=str(error))
        device, fallback = findings.device, findings.fallback
    if device != "cuda":
        driver.hide()

    with contextlib.suppress(OSError):
        # When memory runs out, the system should take an engine and spare the server.
        Path("/proc/self/oom_score_adj").write_text("1000")
    torch.manual_seed(int.from_bytes(os.urandom(8)))  # a fork starts with its parent's generator
    if setup.replica:
        from torchyard.engine.replicas import replica

        greet()  # its rank will tell it which GPU is its own
        return replica.serve(pipe, device, setup.libraries, confined=setup.confined)

    if setup.compiled is not None:
        link = socket.socket(fileno=LINK_DESCRIPTOR)
        compiler.open(setup.compiled, lambda _: link)
    gaps = confine(device, setup.libraries) if setup.confined else ["Confinement is switched off."]
    gpu_free = 0
    try:
        if device == "cuda":
            gpu_free = driver.open_context(setup.seat_bytes)
        else:
            driver.count_quietly()
        backend = devices.describe_device(device)
    except RuntimeError as error:
        if driver.lacks_room(error):
            os._exit(NO_ROOM)
        return greet(
            error=f"The {device} device did not start. {driver.summary(error)} {driver.advice(error)}"
        )
    greet(backend=backend, fallback=fallback, gaps=gaps, gpu_free=gpu_free, threads=heartbeat.threads_given)
    try:
        service.serve(pipe, device, local_pool)
    except service.DeviceFailed:
        os._exit(DEVICE_FAILED)


def main(descriptor: str, setup_json: str, parent: str, page: str | None = None) -> NoReturn:
    kernel.die_with(int(parent))
    setup = Setup(**json.loads(setup_json))
    if page is not None:
        heartbeat.page = mmap.mmap(int(page), PAGE_BYTES)
        os.close(int(page))
    if setup.confined:
        from torchyard.engine.process import service

        service.preload()
    run(socket.socket(fileno=int(descriptor)), setup)


if __name__ == "__main__":
    main(*sys.argv[1:])
