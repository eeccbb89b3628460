"""One engine's life: it serves a single run on the socket that it was given, and exits.

Its first message is a greeting in JSON, meant for whoever started it: `{"backend", "gaps", "gpu_bytes"}`
when it is ready, or `{"error"}`. Usually `parent` forks it. It can also start afresh:

    python -m torchyard.engine.process DESCRIPTOR DEVICE [un]confined[-replica] PARENT_PID [PAGE_DESCRIPTOR]
"""

import contextlib
import json
import mmap
import os
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from torchyard.engine.confinement import confine, confine_calls, confine_files, kernel
from torchyard.engine.tether import ASKED, PAGE_BYTES, WORKING, tether
from torchyard.pipe import Pipe
from torchyard.wire.connection import ConnectionLost
from torchyard.wire.frames import FrameError

# Exit statuses that tell why an engine gave up.
OUT_OF_MEMORY = 70
MESSAGE_TOO_LARGE = 71
DEVICE_FAILED = 72


class _TetheredPipe(Pipe):
    """Shows the parent when the engine works, and when it only waits for its client."""

    def send(self, message: bytes) -> None:
        tether.page[WORKING] = 0
        super().send(message)
        tether.page[WORKING] = 1

    def receive(self, timeout: float | None = None) -> bytes | None:
        page = tether.page
        page[WORKING] = 0
        try:
            message = super().receive(timeout)
        except FrameError:
            os._exit(MESSAGE_TOO_LARGE)
        page[WORKING] = 1
        if page[ASKED]:
            tether.answer()
        if message is not None and len(message) > tether.orders.message_bytes:
            os._exit(MESSAGE_TOO_LARGE)
        return message


def command(descriptor: int, device: str, *, confined: bool, parent: int, replica: bool = False) -> list[str]:
    """The command line that starts an engine afresh."""
    mode = ("confined" if confined else "unconfined") + "-replica" * replica
    return [sys.executable, "-P", "-m", __spec__.name, str(descriptor), device, mode, str(parent)]


def die_with(parent: int) -> None:
    """Have Linux kill this process when its parent ends, even in the middle of an operation."""
    if sys.platform == "linux":
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def run(stream: socket.socket, device: str, *, confined: bool, replica: bool = False) -> NoReturn:
    # `os._exit` skips PyTorch's slow teardown, and keeps a forked child out of its parent's code.
    try:
        with contextlib.suppress(ConnectionLost):
            _serve(_TetheredPipe(stream), device, confined, replica)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)


def _serve(pipe: Pipe, requested: str, confined: bool, replica: bool) -> None:
    import torch

    from torchyard.engine import devices, service

    try:
        device = devices.choose_device(requested)
    except ValueError as error:
        pipe.send(json.dumps({"error": str(error)}).encode())
        return

    with contextlib.suppress(OSError):
        # When memory runs out, the system should take an engine and spare the server.
        Path("/proc/self/oom_score_adj").write_text("1000")
    gaps = ["Confinement is switched off."]
    if replica:
        from torchyard.engine.replicas import group
        from torchyard.engine.replicas import replica as life

        place = group.whereabouts()
    if confined:
        gaps = confine_files(device, tcp=True) if replica else confine(device)
    torch.manual_seed(int.from_bytes(os.urandom(8)))  # a fork starts with its parent's generator

    try:
        backend = devices.describe_device(device)
        gpu_bytes = torch.cuda.get_device_properties().total_memory if device == "cuda" else 0
    except RuntimeError as error:
        hint = " If PyTorch itself can use this device, try TORCHYARD_CONFINE=0." if confined else ""
        pipe.send(json.dumps({"error": f"The {device} device did not start: {error}{hint}"}).encode())
        return
    pipe.send(json.dumps({"backend": backend, "gaps": gaps, "gpu_bytes": gpu_bytes}).encode())
    if replica:
        life.serve(pipe, device, place, lambda: gaps + confine_calls(device) if confined else gaps)
        return
    try:
        service.serve(pipe, device)
    except service.DeviceFailed:
        os._exit(DEVICE_FAILED)


def main(descriptor: str, device: str, mode: str, parent: str, page: str | None = None) -> NoReturn:
    die_with(int(parent))
    if page is not None:
        tether.page = mmap.mmap(int(page), PAGE_BYTES)
        os.close(int(page))
    if confined := mode.startswith("confined"):
        from torchyard.engine import service

        service.preload()
    run(socket.socket(fileno=int(descriptor)), device, confined=confined, replica=mode.endswith("-replica"))


if __name__ == "__main__":
    main(*sys.argv[1:])
