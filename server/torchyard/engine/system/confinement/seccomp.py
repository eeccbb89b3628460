"""seccomp: a system call that is not listed fails with EPERM.

The filter is a classic BPF program: one block for each listed call, entered when the call's number
matches, and ending in a verdict. Starting a program or a process, signalling or inspecting another one,
opening a connection, and changing a file's name, mode or owner are all left off the list.
"""

import ctypes
import errno
import os
import platform
import socket
import struct
import sys

from torchyard.engine.system.confinement import syscalls
from torchyard.engine.system.confinement.kernel import PR_SET_NO_NEW_PRIVS, Unavailable, prctl, syscall

Block = list[bytes]

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
"""For each machine, its column in the tables of numbers and the kernel's name for it."""

_SECCOMP = {"x86_64": 317, "aarch64": 277}
_SET_FILTER, _ALL_THREADS = 1, 1
_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_VERDICT_ALLOW, _VERDICT_ERRNO = 0x7FFF0000, 0x00050000

_PINNING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")

_CLONE_THREAD = 0x10000
_NEW_NAMESPACES_OR_PARENT = 0x7E028000
_SOCKET_TYPE_MASK = 0xF
_DESCRIPTOR_IOCTLS = (0x5401, 0x541B, 0x5421, 0x5450, 0x5451)  # TCGETS, FIONREAD, FIONBIO, FIO(N)CLEX
_DESCRIPTOR_FCNTLS = (0, 1, 2, 3, 4, 5, 6, 7, 1030, 1033, 1034)  # duplicates, flags, locks and seals
_HARMLESS_PRCTLS = (15, 16, 23, 0x53564D41, 51)  # thread and mapping names; reading capabilities, SVE width


def restrict(*, cuda: bool, compiling: bool = False) -> None:
    machine = platform.machine()
    if machine not in _ARCHITECTURES or sys.maxsize < 2**32:
        raise Unavailable(f"there is no seccomp filter for {machine}")
    policy = _policy(cuda) | (_for_compiling() if compiling else {})
    instructions = _program(*_ARCHITECTURES[machine], policy)
    code = ctypes.create_string_buffer(b"".join(instructions))
    try:
        prctl(PR_SET_NO_NEW_PRIVS, 1)
        program = struct.pack("HP", len(instructions), ctypes.addressof(code))
        if thread := syscall(_SECCOMP[machine], _SET_FILTER, _ALL_THREADS, program):
            raise Unavailable(f"thread {thread} could not take the seccomp filter")
    except OSError as error:
        raise Unavailable(f"this kernel refuses seccomp filters ({error.strerror})") from error


def _policy(cuda: bool) -> dict[str, Block]:
    own_process = _require(0, os.getpid())
    policy = {name: _allow() for name in syscalls.ALWAYS}
    policy |= {
        "clone": _require(0, _CLONE_THREAD, mask=_CLONE_THREAD) + _allow(),
        "clone3": _fail(errno.ENOSYS),  # its flags are out of a filter's sight; libc falls back to clone
        "kill": own_process + _allow(),
        "tgkill": own_process + _allow(),
        "fcntl": _require(1, *_DESCRIPTOR_FCNTLS) + _allow(),
        "ioctl": _require(1, *_DESCRIPTOR_IOCTLS) + _allow(),
        "prctl": _require(0, *_HARMLESS_PRCTLS) + _allow(),
        "prlimit64": _require(2, 0) + _require(2, 0, upper_half=True) + _allow(),  # reading limits only
    }
    if not cuda and not any(map(os.environ.get, _PINNING_VARIABLES)):
        # Pinning another process could starve it. A filter cannot tell its id from one of our threads'.
        policy["sched_setaffinity"] = _require(0, 0, os.getpid()) + _allow()
    if not cuda:
        # Landlock knows nothing of truncation before Linux 6.2.
        policy["open"] = _require(1, 0, mask=os.O_TRUNC) + _allow()
        policy["openat"] = _require(2, 0, mask=os.O_TRUNC) + _allow()
        return policy

    # The driver listens on a local socket of its own. Without `connect`, these kinds reach nobody.
    local_stream = (
        _require(0, socket.AF_UNIX)
        + _require(1, socket.SOCK_STREAM, socket.SOCK_SEQPACKET, mask=_SOCKET_TYPE_MASK)
        + _allow()
    )
    policy |= {name: _allow() for name in (*syscalls.FOR_CUDA, "ioctl")}
    return policy | {"socket": local_stream, "socketpair": local_stream, "connect": _fail(errno.ENOENT)}


def _for_compiling() -> dict[str, Block]:
    """The compiler starts programs and writes files. They stay in its process group, where its keeper can end them."""
    policy = {name: _allow() for name in (*syscalls.FOR_COMPILING, "open", "openat")}
    policy |= {name: _fail(0) for name in syscalls.PRETENDED}
    return policy | {"clone": _require(0, 0, mask=_NEW_NAMESPACES_OR_PARENT) + _allow()}


def _program(column: int, architecture: int, policy: dict[str, Block]) -> Block:
    numbers = syscalls.ALWAYS | syscalls.FOR_CUDA | syscalls.CONDITIONAL
    numbers |= syscalls.FOR_COMPILING | syscalls.PRETENDED
    program = [
        _instruction(_LOAD, _ARCHITECTURE_OFFSET),
        _instruction(_JUMP_IF_EQUAL, architecture, if_true=1),
        *_fail(errno.EPERM),
        _instruction(_LOAD, _NUMBER_OFFSET),
    ]
    for name, block in policy.items():
        if (number := numbers[name][column]) is not None:
            program += [_instruction(_JUMP_IF_EQUAL, number, if_false=len(block)), *block]
    return program + _fail(errno.EPERM)


def _require(argument: int, *values: int, mask: int = 0xFFFFFFFF, upper_half: bool = False) -> Block:
    """Fail unless 32 bits of an argument, once masked, are one of `values`."""
    offset = _ARGUMENTS_OFFSET + 8 * argument + 4 * upper_half
    tests = [
        _instruction(_JUMP_IF_EQUAL, value, if_true=len(values) - index) for index, value in enumerate(values)
    ]
    return [_instruction(_LOAD, offset), _instruction(_AND, mask), *tests, *_fail(errno.EPERM)]


def _allow() -> Block:
    return [_instruction(_RETURN, _VERDICT_ALLOW)]


def _fail(code: int) -> Block:
    return [_instruction(_RETURN, _VERDICT_ERRNO | code)]


def _instruction(code: int, value: int, *, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, if_true, if_false, value)
