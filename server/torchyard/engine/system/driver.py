"""NVIDIA's driver: making a context in this process, and what to tell the owner when that fails.

PyTorch is imported late.
"""

import contextlib
import os
import re
import warnings
from pathlib import Path

from torchyard.engine.system.limits import size

OUT_OF_MEMORY_SIGNS = (
    "CUDA out of memory",
    "CUDA error: out of memory",
    "_STATUS_ALLOC_FAILED",
    "NVML_SUCCESS ==",  # the allocator asks NVML who holds the memory, and asserts if it gets no answer
)
_BUSY = "busy or unavailable"

_ANOTHER_BUILD = "scripts/start picks one that fits, and https://pytorch.org/get-started/locally lists them."
_ADVICE = {
    "build without CUDA": f"Install a build of PyTorch with CUDA: {_ANOTHER_BUILD}",
    "too old|driver version is insufficient|unsupported toolchain": (
        f"Update NVIDIA's driver, or install a build of PyTorch for an older CUDA: {_ANOTHER_BUILD}"
    ),
    "no kernel image|_ARCH_MISMATCH|not compatible with devices": (
        f"This build of PyTorch has no code for this card, so install another: {_ANOTHER_BUILD}"
    ),
    "no NVIDIA driver": "Install NVIDIA's driver. A container also needs --gpus all.",
    "No CUDA GPUs": "See whether nvidia-smi lists the card, and whether CUDA_VISIBLE_DEVICES hides it.",
    "Error 80[34]": "The driver's libraries do not match its kernel module. Restart the machine.",
    "unknown error": "Most often /dev/nvidia-uvm is missing, and `sudo nvidia-modprobe -u -c 0` makes it.",
}


class NoRoom(RuntimeError):
    """The GPU works, but others hold it."""


def open_context(room: int = 0) -> int:
    """Make this process's context, which CUDA would put off until the first tensor.

    Gives the bytes that are then free, and raises `NoRoom` if they are fewer than `room`.
    """
    import torch

    from torchyard.engine.tensors import devices

    torch.cuda.init()  # type: ignore[no-untyped-call]
    if torch.ones(2, device=devices.GPU).sum().item() != 2:
        raise RuntimeError("The GPU got the sum of 1 and 1 wrong")
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    if (free := torch.cuda.mem_get_info()[0]) < room:
        raise NoRoom(f"Only {size(free)} of the GPU's memory is free")
    return free


def lacks_room(error: Exception) -> bool:
    return isinstance(error, NoRoom) or any(sign in str(error) for sign in (*OUT_OF_MEMORY_SIGNS, _BUSY))


def summary(error: Exception) -> str:
    """CUDA's errors go on with hints for debugging, which are the same whatever the cause."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0].partition(" Please ")[0][:300].rstrip(". ") + "."


def advice(error: Exception) -> str:
    if lacks_room(error):
        return "Other programs hold the GPU, and nvidia-smi lists them."
    known = (text for signs, text in _ADVICE.items() if re.search(signs, str(error)))
    return next(known, "See whether nvidia-smi works, and whether PyTorch itself can use the GPU.")


def hide() -> None:
    """For a process that computes on the CPU, before it asks CUDA anything."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def count_quietly() -> None:
    """Autograd counts the GPUs at the first backward pass, and warns the script if that fails. It fails once."""
    import torch

    if count := getattr(torch._C, "_cuda_getDeviceCount", None):
        with warnings.catch_warnings(action="ignore"):
            count()


def is_fitted(root: Path = Path("/")) -> bool:
    """Whether this machine has an NVIDIA card, with or without a driver, that nobody has hidden on purpose."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if any(root.glob("dev/nvidia[0-9]*")) or (root / "usr/lib/wsl/lib/libcuda.so.1").exists():
        return True
    return any(
        _text(card / "vendor") == "0x10de" and _text(card / "class").startswith("0x03")
        for card in root.glob("sys/bus/pci/devices/*")
    )


def version(root: Path = Path("/")) -> str:
    """Empty where Linux does not run the driver itself, as under WSL."""
    found = re.search(r"\b\d{3,}(\.\d+)+\b", _text(root / "proc/driver/nvidia/version"))
    return found[0] if found else ""


def _text(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""
