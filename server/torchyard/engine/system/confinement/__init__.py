"""An engine locks itself in before it reads its first message, in case an operator has a memory bug.

Landlock decides which files it can open, seccomp which system calls it can make, and resource limits
bound the rest. None of them can be undone. Call `confine` while the process still has one thread.
"""

import contextlib
import os
import resource
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from torchyard.engine.system.compiler_link import compiler
from torchyard.engine.system.confinement import landlock, seccomp
from torchyard.engine.system.confinement.kernel import Unavailable
from torchyard.wire.datasets import FOLDER_VARIABLE

_PACKAGES = ("torch", "torchyard", "msgpack", "numpy", "PIL", "tokenizers")
_SYSTEM = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/etc/ld.so.cache",
    "/dev/urandom",
    "/proc/self",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/sys/vm",
    "/sys/devices/system",
    "/sys/kernel/mm/transparent_hugepage",
)
_FOR_JOINING = ("/sys/bus/pci", "/sys/devices", "/proc/sys/kernel/random/boot_id")
_SHARED_MEMORY = "/dev/shm"
_TOOLCHAIN = ("bin", "sbin", "include", "lib", "lib64", "libexec", "*-linux-gnu")
_CUDA_SYSTEM = (
    "/proc/driver",
    "/proc/devices",
    "/proc/modules",
    "/proc/filesystems",
    "/sys",
    "/usr/local/cuda",
)


def confine(device: str, libraries: Sequence[str] = ()) -> list[str]:
    """Confine this process for good. Returns what could not be applied here, a sentence each.

    `libraries` are further folders that the GPU's driver loads code from.
    """
    return confine_files(device, libraries) + confine_calls(device)


def confine_files(
    device: str, libraries: Sequence[str] = (), *, tcp: bool = False, shared_memory: bool = False
) -> list[str]:
    """The first half. With `tcp` a group can still be joined, and with `shared_memory` one of NCCL's."""
    cuda = device == "cuda"
    _lower_limit(resource.RLIMIT_CORE, 0)
    _lower_limit(resource.RLIMIT_NOFILE, 4096 if cuda else 256)
    if not cuda:  # CUDA sizes in-memory files, which this limit also covers
        _lower_limit(resource.RLIMIT_FSIZE, 0)
    if sys.platform != "linux":
        return [
            "Only Linux has the sandboxes that keep an engine from files, the network and other processes."
        ]

    readable = [*_readable(cuda), *map(Path, libraries), *map(Path, _FOR_JOINING if tcp else ())]
    if datasets := os.environ.get(FOLDER_VARIABLE):
        readable.append(Path(datasets))
    scratch = [Path(_SHARED_MEMORY)] if shared_memory else []
    gaps = _exposed_store(readable)
    try:
        landlock.restrict(
            readable=[*readable, *filter(None, [compiler.folder])],
            writable=_cuda_writable() if cuda else (),
            scratch=scratch,
            tcp=tcp,
        )
    except Unavailable as reason:
        gaps.append(f"An engine can read and write your files: {reason}.")
    return gaps


def confine_calls(device: str) -> list[str]:
    """The second half, which binds every thread. After it, no connection can be made or accepted."""
    try:
        if sys.platform == "linux":
            seccomp.restrict(cuda=device == "cuda")
    except Unavailable as reason:
        return [f"An engine can reach the network and other processes: {reason}."]
    return []


def confine_compiler(workspace: Path, command: Path, *, cuda: bool, libraries: Sequence[str]) -> None:
    """It may run the C++ compiler and write in its workspace. It has no network, data sets or cache.

    Where this system lacks a means, the engines have already said so.
    """
    _lower_limit(resource.RLIMIT_CORE, 0)
    if sys.platform != "linux":
        return
    prefixes = {Path("/"), Path("/usr"), Path("/usr/local"), command.resolve().parents[1]}
    tools = [path for prefix in prefixes for part in _TOOLCHAIN for path in prefix.glob(part)]
    tools += [command.resolve(), Path(sysconfig.get_path("include"))]
    with contextlib.suppress(Unavailable):
        landlock.restrict(
            readable=(),
            executable=[*_readable(cuda), *map(Path, libraries), *tools],
            writable=[Path(os.devnull), *(_cuda_writable() if cuda else ())],
            workspace=workspace,
        )
    with contextlib.suppress(Unavailable):
        seccomp.restrict(cuda=cuda, compiling=True)


def _exposed_store(readable: list[Path]) -> list[str]:
    """The data sets lie in the data folder, beside the token and the database."""
    if datasets := os.environ.get(FOLDER_VARIABLE):
        store = Path(datasets).parent.resolve()
        for folder in readable:
            if store.is_relative_to(folder.resolve()):
                return [f"An engine can read the data folder, since that lies inside {folder}."]
    return []


def _lower_limit(kind: int, limit: int) -> None:
    _, hard = resource.getrlimit(kind)
    if hard != resource.RLIM_INFINITY:
        limit = min(limit, hard)
    resource.setrlimit(kind, (limit, limit))


def _readable(cuda: bool) -> Iterator[Path]:
    # Not `sys.path`, which can hold a project or a home folder.
    yield from (Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib", "platlib"))
    yield Path(sys.base_prefix, "lib")
    yield from (Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))
    for name in _PACKAGES:
        if (spec := find_spec(name)) and spec.origin:
            yield Path(spec.origin).parent
    yield from map(Path, _SYSTEM)
    if cuda:
        yield from map(Path, _CUDA_SYSTEM)
        search_path = map(Path, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
        yield from (folder for folder in search_path if folder.is_absolute())


def _cuda_writable() -> list[Path]:
    """The GPU's device files (`dxg` under WSL), and the files in which the driver names its threads."""
    return [*Path("/dev").glob("nvidia*"), Path("/dev/dxg"), Path("/proc/self/task")]
