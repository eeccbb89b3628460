"""Sees one request through: waits for its turn, watches the confined build, and puts the result in the cache.

Keepers queue by locks on files in the cache, so servers and scripts that share it also share the turns. One
build runs for every four cores, each on one thread, and a person's builds take their turns one at a time.

    python -m torchyard.engine.compiler.keeper DESCRIPTOR OPTIONS
"""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import signal
import socket
import sys
import time
from pathlib import Path
from typing import NoReturn

from torchyard.engine.compiler import worker
from torchyard.engine.system import builds, host
from torchyard.engine.system.builds import CompilerOptions
from torchyard.engine.system.limits import size
from torchyard.engine.system.pipe import Pipe
from torchyard.wire.connection import ConnectionLost

MAX_SCRATCH_BYTES = 512 * 2**20
MAX_BUILDS_FOR_A_PERSON = 8
_BUSY = "too many steps are waiting for the compiler"
_CORES_FOR_A_BUILD = 4
_READ_SECONDS = 60
_WAIT_SECONDS = 3600
_LOOK_SECONDS = 0.2
_LIMIT_REMEMBERED_SECONDS = 3600


class _Failed(Exception):
    """For a reason that may pass. The message is a clause."""


class _OverLimit(Exception):
    pass


def serve(stream: socket.socket, options: CompilerOptions, person: str, *, is_full: bool = False) -> NoReturn:
    """Answer with nothing once the cache has the entry, and otherwise with the reason."""
    status = 1
    try:
        for number in (signal.SIGTERM, signal.SIGALRM):
            signal.signal(number, _interrupt)
        pipe = Pipe(stream)
        try:
            signal.alarm(_READ_SECONDS)
            request = pipe.receive() or b""
            signal.alarm(_WAIT_SECONDS)
            if is_full:
                raise _Failed(_BUSY)
            _provide(request, options, person)
            answer = ""
        except _Failed as error:
            answer = str(error)
        except OSError as error:
            answer = f"the compiler cannot write to its cache ({error.strerror})"
        with contextlib.suppress(ConnectionLost):
            pipe.send(answer.encode())
        status = 0
    finally:
        os._exit(status)


def _interrupt(number: int, _: object) -> NoReturn:
    raise _Failed(
        builds.STOPPED if number == signal.SIGTERM else "the compiler had no turn for it within an hour"
    )


def _provide(request: bytes, options: CompilerOptions, person: str) -> None:
    if shutil.which(options.command) is None:
        raise _Failed(f"this machine has no C++ compiler ({Path(options.command).name})")
    folder, key = Path(options.folder), builds.key_of(request)
    locks = folder / "locks"
    locks.mkdir(parents=True, exist_ok=True)
    _lock(locks / f"key-{key[:2]}")
    if builds.read_manifest(folder / key) is not None:
        return
    own = locks / f"person-{hashlib.sha256(person.encode()).hexdigest()[:2]}"
    if _lock_any(own, MAX_BUILDS_FOR_A_PERSON) is None:
        raise _Failed(_BUSY)
    _lock(own)
    scratch = folder / f"scratch-{_take_turn(locks)}"
    signal.alarm(0)
    builds.remove(scratch)
    try:
        built = scratch / "work"
        built.mkdir(parents=True)
        try:
            _build(request, built, options)
        except _OverLimit as error:
            builds.remove(built)
            built.mkdir()
            refusal = {"reason": str(error), "until": time.time() + _LIMIT_REMEMBERED_SECONDS}
            (built / builds.MANIFEST).write_text(json.dumps(refusal))
        builds.publish(built, scratch / "draft", folder / key)
    finally:
        builds.remove(scratch)
    builds.trim(folder, options.cache_bytes)


def _lock(path: Path, flags: int = 0) -> int:
    """It is held until its descriptor is closed, or this process ends."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
    except BlockingIOError:
        os.close(descriptor)
        raise
    return descriptor


def _lock_any(stem: Path, count: int) -> int | None:
    """The number of the first that is free."""
    for number in range(count):
        with contextlib.suppress(BlockingIOError):
            _lock(stem.with_name(f"{stem.name}-{number}"), fcntl.LOCK_NB)
            return number
    return None


def _take_turn(locks: Path) -> int:
    queue = _lock(locks / "queue")
    while (turn := _lock_any(locks / "turn", max(host.cores() // _CORES_FOR_A_BUILD, 1))) is None:
        time.sleep(_LOOK_SECONDS)
    os.close(queue)
    return turn


def _build(request: bytes, folder: Path, options: CompilerOptions) -> None:
    keeper, deadline = os.getpid(), time.monotonic() + options.seconds
    if (pid := os.fork()) == 0:
        worker.run(request, folder, options, keeper)
    status = None
    try:
        while status is None:
            time.sleep(_LOOK_SECONDS)
            if time.monotonic() > deadline:
                raise _OverLimit(f"compiling it takes over {options.seconds:g} s (TORCHYARD_COMPILE_SECONDS)")
            if host.memory_of_family(pid) > options.memory_bytes:
                raise _OverLimit(_needs_memory(options))
            if builds.size_of(folder) > MAX_SCRATCH_BYTES:
                raise _OverLimit(f"compiling it takes over {size(MAX_SCRATCH_BYTES)} of disk")
            ended, code = os.waitpid(pid, os.WNOHANG)
            status = os.waitstatus_to_exitcode(code) if ended else None
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)  # the C++ compiler too
        if status is None:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    if status == worker.OUT_OF_MEMORY:
        raise _OverLimit(_needs_memory(options))
    if status:
        raise _Failed(
            builds.STOPPED if status < 0 else worker.FAILURES.get(status, worker.FAILURES[worker.FAILED])
        )


def _needs_memory(options: CompilerOptions) -> str:
    return f"compiling it takes over {size(options.memory_bytes)} of memory (TORCHYARD_COMPILE_MEMORY_MIB)"


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), CompilerOptions(**json.loads(sys.argv[2])), "")
