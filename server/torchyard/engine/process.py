"""One engine's life: it serves a single run on the socket that it was given, and exits.

Its first message is a greeting in JSON, meant for whoever started it: `{"backend", "gaps"}` when it is
ready, or `{"error"}`. Usually `parent` forks it. It can also start afresh:

    python -m torchyard.engine.process DESCRIPTOR DEVICE confined|unconfined PARENT_PID
"""

import contextlib
import json
import os
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from torchyard.engine.confinement import confine, kernel
from torchyard.pipe import Pipe
from torchyard.wire.connection import ConnectionLost


def command(descriptor: int, device: str, *, confined: bool, parent: int) -> list[str]:
    """The command line that starts an engine afresh."""
    mode = "confined" if confined else "unconfined"
    return [sys.executable, "-P", "-m", __spec__.name, str(descriptor), device, mode, str(parent)]


def die_with(parent: int) -> None:
    """Have Linux kill this process when its parent ends, even in the middle of an operation."""
    if sys.platform == "linux":
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def run(stream: socket.socket, device: str, *, confined: bool) -> NoReturn:
    # `os._exit` skips PyTorch's slow teardown, and keeps a forked child out of its parent's code.
    try:
        with contextlib.suppress(ConnectionLost):
            _serve(Pipe(stream), device, confined)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)


def _serve(pipe: Pipe, requested: str, confined: bool) -> None:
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
    gaps = confine(device) if confined else ["Confinement is switched off."]
    torch.manual_seed(int.from_bytes(os.urandom(8)))  # a fork starts with its parent's generator

    try:
        backend = devices.describe_device(device)
    except RuntimeError as error:
        hint = " If PyTorch itself can use this device, try TORCHYARD_CONFINE=0." if confined else ""
        pipe.send(json.dumps({"error": f"The {device} device did not start: {error}{hint}"}).encode())
        return
    pipe.send(json.dumps({"backend": backend, "gaps": gaps}).encode())
    service.serve(pipe, device)


def main(descriptor: str, device: str, mode: str, parent: str) -> NoReturn:
    die_with(int(parent))
    if mode == "confined":
        from torchyard.engine import service

        service.preload()
    run(socket.socket(fileno=int(descriptor)), device, confined=mode == "confined")


if __name__ == "__main__":
    main(*sys.argv[1:])
