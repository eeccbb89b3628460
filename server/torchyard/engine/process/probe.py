"""Resolves `--device`, by trying the GPU in processes that are then thrown away.

A process that has asked CUDA or NVML anything cannot be forked safely, so the caller asks neither. A first
fork runs kernels with no confinement. That has the driver make `/dev/nvidia-uvm`, which takes a setuid helper,
and shows where the driver's libraries lie. While it lives, a second fork does the same, confined as an engine
will be. The memory that the second takes from what the first saw free is the size of one context.
"""

import contextlib
import ctypes
import json
import os
import re
import select
import signal
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from torchyard.engine.system import driver, host
from torchyard.engine.system.confinement import confine, kernel

ASSUMED_CONTEXT_BYTES = 512 * 2**20

_PLAUSIBLE_CONTEXT_BYTES = range(32 * 2**20, 2 * 2**30)
"""Outside this, another program took or freed memory meanwhile, or the driver shows each process only its own."""
_TRIAL_SECONDS = 120.0
_LIBRARY = re.compile(r"(/.*)/lib(?:cuda|cudnn|cublas|nvidia-|nvrtc|nvJitLink|dxcore)[^/]*\.so[.\d]*$", re.M)


class DeviceUnavailable(Exception):
    """The message says why, and what to do."""


@dataclass(frozen=True)
class Findings:
    device: str
    fallback: str = ""
    """Why `auto` became the CPU on a machine that has a GPU."""
    card: str = ""
    """The GPU, its driver and CUDA's version, in words."""
    gpus: int = 0
    total_bytes: int = 0
    free_bytes: int = 0
    """What other programs leave of that."""
    context_bytes: int = 0
    """What a process holds on the GPU besides its tensors, once it has used cuBLAS and cuDNN."""
    context_host_bytes: int = 0
    measured: bool = False
    """If not, `context_bytes` is assumed."""
    libraries: list[str] = field(default_factory=list)
    """The folders that CUDA loads code from."""


def probe(requested: str, *, confined: bool = False, room: int = 0, measure: bool = True) -> Findings:
    """Call while this process has one thread. A GPU counts only if it has `room` bytes free beside a context."""
    import torch

    if requested not in ("auto", "cpu", "cuda", "mps"):
        raise DeviceUnavailable(f"{requested!r} is not a device; use auto, cpu, cuda or mps.")
    if requested == "mps" and not torch.backends.mps.is_available():
        raise DeviceUnavailable("MPS is not available: it needs macOS on Apple silicon. Try --device cpu.")
    if requested in ("cpu", "mps"):
        return Findings(requested)
    try:
        if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
            raise RuntimeError(f"PyTorch {torch.__version__} is a build without CUDA")
        with _in_fork(lambda: _try_gpu(room)) as first:
            return _measure(first, confined) if measure else first
    except RuntimeError as error:
        reason = f"{driver.summary(error)} {driver.advice(error)}"
        absent = (
            re.search("build without CUDA|no NVIDIA driver|No CUDA GPUs", reason) and not driver.is_fitted()
        )
    except DeviceUnavailable as error:
        reason, absent = str(error), False
    if requested == "cuda":
        raise DeviceUnavailable(f"CUDA is not available. {reason} Or try --device cpu.")
    return Findings("cpu", "" if absent else f"The GPU cannot be used, so runs compute on the CPU. {reason}")


def _measure(first: Findings, confined: bool) -> Findings:
    def as_an_engine() -> Findings:
        if confined:
            confine("cuda", first.libraries)
        return _try_gpu(0)

    context = 0
    try:
        with _in_fork(as_an_engine) as second:
            context = first.free_bytes - second.free_bytes
    except driver.NoRoom:
        pass  # there is room for one engine, and further runs will queue
    except RuntimeError as error:
        if not confined:
            raise
        raise DeviceUnavailable(
            f"It works, but not in a confined process: {driver.summary(error)} "
            "TORCHYARD_CONFINE=0 switches confinement off, which is safe only among people you trust."
        ) from error
    measured = context in _PLAUSIBLE_CONTEXT_BYTES
    context = context if measured else ASSUMED_CONTEXT_BYTES
    free = min(first.free_bytes + context, first.total_bytes)
    return replace(first, free_bytes=free, context_bytes=context, measured=measured)


def _try_gpu(room: int) -> Findings:
    import torch

    before = host.memory_of(os.getpid())
    driver.open_context()
    _load_libraries()
    free = driver.open_context(room)
    after = host.memory_of(os.getpid())
    card = torch.cuda.get_device_properties()
    return Findings(
        "cuda",
        card=(
            f"{card.name}, compute capability {card.major}.{card.minor}, "
            f"driver {driver.version() or 'of an unknown version'}, CUDA {torch.version.cuda}"
        ),
        gpus=torch.cuda.device_count(),
        total_bytes=card.total_memory,
        free_bytes=free + torch.cuda.memory_reserved(),
        context_host_bytes=max(after.resident - before.resident, 0) if before and after else 0,
        libraries=_library_folders(),
    )


def _load_libraries() -> None:
    """CUDA loads code at its first use, so this uses cuBLAS, cuDNN, the generator and the runtime compiler."""
    import torch

    from torchyard.engine.tensors import devices

    images = torch.rand(2, 4, 8, 8, device=devices.GPU)
    weights = torch.rand(4, 4, 3, 3, device=devices.GPU, requires_grad=True)
    maps = torch.conv2d(images, weights).flatten(1)
    with torch.autograd.set_multithreading_enabled(False):
        (maps @ maps.T).lgamma().mean().backward()  # type: ignore[no-untyped-call]
    torch.cuda.synchronize()


def _library_folders() -> list[str]:
    with contextlib.suppress(OSError):
        ctypes.CDLL("libnvidia-ml.so.1")  # PyTorch loads it only when memory runs out
    with contextlib.suppress(OSError):
        return sorted(set(_LIBRARY.findall(Path("/proc/self/maps").read_text(errors="replace"))))
    return []


@contextlib.contextmanager
def _in_fork(work: Callable[[], Findings]) -> Iterator[Findings]:
    """The fork lives, and keeps its context, until the block ends. Its failure is a `RuntimeError` here."""
    ours, theirs = os.pipe()
    parent = os.getpid()
    if (pid := os.fork()) == 0:
        try:
            kernel.die_with(parent)
            os.write(theirs, json.dumps(_outcome(work)).encode() + b"\n")
            while True:
                select.select([], [], [])
        finally:
            os._exit(1)
    os.close(theirs)
    try:
        with open(ours, "rb") as answer:
            if not select.select([answer], [], [], _TRIAL_SECONDS)[0]:
                raise RuntimeError(f"The GPU did not answer within {_TRIAL_SECONDS:g} seconds")
            outcome = json.loads(answer.readline() or '{"error": "PyTorch crashed as it tried the GPU"}')
        if "error" in outcome:
            raise (driver.NoRoom if outcome.get("full") else RuntimeError)(outcome["error"])
        yield Findings(**outcome)
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)  # only now is its memory free again


def _outcome(work: Callable[[], Findings]) -> dict[str, Any]:
    # PyTorch warns of an old card at length, and the first kernel's error then says the same.
    warnings.simplefilter("ignore")
    try:
        return asdict(work())
    except Exception as error:
        return {"error": str(error)[:2000] or repr(error), "full": driver.lacks_room(error)}
