"""System calls that Python's standard library does not wrap. All but `die_with` need Linux."""

import ctypes
import os
import signal
import sys

PR_SET_PDEATHSIG = 1
PR_SET_NO_NEW_PRIVS = 38

_libc = ctypes.CDLL(None, use_errno=True)


class Unavailable(Exception):
    """This system lacks a means of confinement. The message says which."""


def syscall(number: int, *arguments: int | bytes | None) -> int:
    return _call("syscall", number, *arguments)


def prctl(option: int, first: int, second: bytes | None = None) -> int:
    return _call("prctl", option, first, second, 0, 0)


def die_with(parent: int) -> None:
    """Have Linux kill this process when its parent ends, even in the middle of an operation."""
    if sys.platform == "linux":
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _call(function: str, *arguments: int | bytes | None) -> int:
    # Both functions take whole machine words, and ctypes would pass a plain int as 32 bits.
    words = (ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments)
    result: int = getattr(_libc, function)(*words)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result
