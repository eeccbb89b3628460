"""An engine's two entry points: import everything, then serve one run."""

import importlib
import warnings

import torch

import torchyard.engine.operations  # noqa: F401
from torchyard.engine.process.executor import Executor
from torchyard.engine.system.builds import platform_digest
from torchyard.engine.tensors.devices import open_device
from torchyard.wire.connection import Connection, ConnectionLost
from torchyard.wire.messages import Mode
from torchyard.wire.replicas import OpenChannel

# PyTorch imports these at first use, which would cost each run a second or more.
_LAZY_MODULES = ("torch._dynamo", "torch._refs", "torch.fx.experimental.symbolic_shapes", "torch.profiler")


class DeviceFailed(Exception):
    """The GPU is in a state that only a new process leaves, as after a device-side assert."""


def preload() -> None:
    """Import what a run may need, without touching CUDA or starting a thread, so that it can be forked."""
    for name in _LAZY_MODULES:
        importlib.import_module(name)
    platform_digest()


def serve(connection: Connection, device: str, local_pool: OpenChannel | None = None) -> None:
    """Serve one run until its connection is lost."""
    if device == "cuda":
        # A graph cannot be captured on the default stream, nor easily on another than its warm-up used.
        torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]
    executor = Executor(connection, open_device(device), local_pool)
    # Hooks talk to the client, so autograd must call them on this thread.
    with warnings.catch_warnings(), torch.autograd.set_multithreading_enabled(False):
        warnings.simplefilter("always")
        # A script's weights are tensors of their own, so cuDNN gathers them at each call.
        warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
        warnings.showwarning = executor.note_warning  # type: ignore[assignment]
        try:
            while True:
                executor.serve_one()
                if executor.doubts_device:
                    executor.doubts_device = False
                    _check_device()
        except ConnectionLost:
            executor.context.modes.enter(Mode())


def _check_device() -> None:
    try:
        torch.cuda.synchronize()
    except RuntimeError as error:
        raise DeviceFailed from error
