"""Whose code something is, and which of the script's lines is running."""

import functools
import os
import sys
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from torchyard import wire
from torchyard_client.interpreter.importer import OURS, torch_sources

Line = tuple[CodeType, int]
"""A place in the script: a code object and an offset in it, which is cheaper to get than a line number."""

SERVER_PACKAGE = os.path.dirname(wire.__path__[0])


def is_within(path: str, *folders: str) -> bool:
    return path.startswith(tuple(os.path.join(folder, "") for folder in folders))


@functools.cache
def is_ours(path: str) -> bool:
    """Whether a file is Torchyard's, PyTorch's, or part of an import."""
    return is_within(path, OURS, torch_sources(), SERVER_PACKAGE) or path.startswith("<frozen import")


@functools.cache
def is_script_file(path: str) -> bool:
    installed = "site-packages" in path or "dist-packages" in path or path.startswith("<frozen")
    return not (installed or is_ours(path) or is_within(path, os.path.dirname(functools.__file__)))


def is_scripts(value: Any) -> bool:
    """Whether a function, class or module is the script's own, and not a library's."""
    if isinstance(value, FunctionType):
        return is_script_file(value.__code__.co_filename)
    module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
    names = vars(module) if module else {}
    path = names.get("__file__")
    return names.get("__name__") == "__main__" or (isinstance(path, str) and is_script_file(path))


class _TorchFiles(dict[str, bool]):
    def __missing__(self, path: str) -> bool:
        folders = [os.path.join(OURS, name) for name in ("torch", "torchvision", "torchyard_client")]
        folders += [os.path.join(torch_sources(), name) for name in ("torch", "torchvision")]
        self[path] = is_within(path, *folders) or os.path.basename(path) == "contextlib.py"
        if self[path]:
            _library_paths.add(path)
        return self[path]


_library_paths: set[str] = set()
is_library = _TorchFiles()
"""By path, whether code lies between a line of the script's and the tensor operation that it makes."""


class _UsersFiles(dict[str, bool]):
    def __missing__(self, path: str) -> bool:
        self[path] = is_script_file(path)
        return self[path]


_is_users = _UsersFiles()
_NEAR_FRAMES = 6


class _LibraryLine(tuple[CodeType, int]):
    users: Line | None


def script_line() -> Line:
    frame: FrameType = sys._getframe(2)
    # The set is quicker to ask, but lacks a path that is met for the first time.
    while ((path := frame.f_code.co_filename) in _library_paths or is_library[path]) and (
        outer := frame.f_back
    ):
        frame = outer
    code = frame.f_code
    if _is_users[path]:
        return code, frame.f_lasti
    line = _LibraryLine((code, frame.f_lasti))
    line.users = users_line(frame, _NEAR_FRAMES)
    return line


def users_line(frame: FrameType | None = None, most: int = sys.maxsize) -> Line | None:
    """The innermost line of the user's own, beyond any library. It looks at so many frames."""
    frame = frame or sys._getframe(1)
    while frame is not None and most:
        if _is_users[frame.f_code.co_filename]:
            return frame.f_code, frame.f_lasti
        frame, most = frame.f_back, most - 1
    return None


def users_part(line: Line | None) -> Line | None:
    """Of what `script_line` gave: the line itself, or the user's that called its library if that was near."""
    return line.users if isinstance(line, _LibraryLine) else line


def line_number(line: Line) -> int:
    code, offset = line
    return next((number or 0 for start, end, number in code.co_lines() if start <= offset < end), 0)


def describe_line(line: Line) -> str:
    return f"{os.path.basename(line[0].co_filename)}, line {line_number(line)}"
