"""The process that compiles. It confines itself to a scratch folder before it reads the request."""

import contextlib
import json
import os
import resource
import shutil
import signal
import sys
import tempfile
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from torchyard.engine.system import host
from torchyard.engine.system.builds import MANIFEST, CompilerOptions
from torchyard.engine.system.confinement import confine_compiler, kernel

FAILED, OUT_OF_MEMORY, DISK_FULL, TOOLCHAIN_FAILED = 1, 70, 71, 72
FAILURES = {
    FAILED: "the compiler failed",
    DISK_FULL: "the compiler's disk is full",
    TOOLCHAIN_FAILED: "the C++ compiler failed, or was stopped",
}
_SIGNS = {
    DISK_FULL: ("No space left on device", "Disk quota exceeded", "File too large"),
    OUT_OF_MEMORY: ("MemoryError", "can't allocate memory", "out of memory allocating", "memory exhausted"),
    TOOLCHAIN_FAILED: ("CppCompileError", "InvalidCxxCompiler", "CalledProcessError"),
    FAILED: ("OSError", "CUDA", "PermissionError", "ImportError", "ModuleNotFoundError"),
}
"""Inductor wraps other errors in its own, so only their text tells what may pass."""
_MOST_LOGGED = 2000


def run(request: bytes, folder: Path, options: CompilerOptions, keeper: int) -> NoReturn:
    status = FAILED
    try:
        _lock_in(folder, options, keeper)
        status = _build(request, folder, options)
    except (OSError, MemoryError) as error:
        status = _status_of(error) or FAILED
    finally:
        os._exit(status)


def _lock_in(folder: Path, options: CompilerOptions, keeper: int) -> None:
    os.setpgid(0, 0)
    kernel.die_with(keeper)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)
    os.chdir(folder)
    for name in ("HOME", "TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        os.environ[name] = str(folder)
    os.environ["LC_ALL"] = "C"
    os.environ["LOGNAME"] = "compiler"  # or Inductor would look for a name in /etc/passwd
    tempfile.tempdir = None
    if options.cuda and (triton := find_spec("triton")) and triton.origin:
        # It comes with PyTorch's CUDA build, and carries the headers, so that no toolkit is needed.
        os.environ.setdefault("CUDA_HOME", str(Path(triton.origin).with_name("backends") / "nvidia"))
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # The keeper watches time and memory. These hold if it is killed, and against one great allocation.
    resource.setrlimit(resource.RLIMIT_CPU, (int(options.seconds) + 1,) * 2)
    if not options.cuda and (memory := host.memory_of(os.getpid())):
        resource.setrlimit(resource.RLIMIT_DATA, (memory.mapped + 2 * options.memory_bytes,) * 2)
    if options.confined:
        command = Path(shutil.which(options.command) or options.command)
        confine_compiler(folder, command, cuda=options.cuda, libraries=options.libraries)


def _build(request: bytes, folder: Path, options: CompilerOptions) -> int:
    from torchyard.engine.programs.forms import Uncompilable

    warnings.simplefilter("ignore")
    try:
        from torchyard.engine.compiler.inductor import build

        build(request, folder, options.command)
    except Uncompilable as error:
        refusal = {"reason": str(error), "at": error.at}
    except Exception as error:
        print(f"A step was not compiled. {error!r:.{_MOST_LOGGED}}", file=sys.stderr, flush=True)
        if status := _status_of(error):
            return status
        refusal = {"reason": f"Inductor cannot compile it ({type(error).__name__})"}
    else:
        return 0
    (folder / MANIFEST).write_text(json.dumps(refusal))
    return 0


def _status_of(error: Exception) -> int | None:
    text = f"{type(error).__name__}: {error}"
    return next((status for status, signs in _SIGNS.items() if any(sign in text for sign in signs)), None)
