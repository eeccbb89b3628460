"""The commands that make, copy, move and remove files."""

import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from torchyard_client.shell.bounds import bounds
from torchyard_client.shell.call import Call, Failure, Options


def pwd(call: Call) -> None:
    call.parse("P")
    call.print(os.getcwd())


def mkdir(call: Call) -> None:
    options, paths = call.parse("p|parents v|verbose")
    for path in _some(paths):
        if "p" in options and os.path.isdir(path):
            continue
        with call.trying(f"cannot create directory '{path}'"):
            os.makedirs(path, exist_ok=True) if "p" in options else os.mkdir(path)
            if "v" in options:
                call.print(f"mkdir: created directory '{path}'")


def rmdir(call: Call) -> None:
    for path in _some(call.parse("")[1]):
        with call.trying(f"failed to remove '{path}'"):
            bounds.check_removal(path)
            os.rmdir(path)


def touch(call: Call) -> None:
    for path in _some(call.parse("")[1]):
        with call.trying(f"cannot touch '{path}'"):
            bounds.check_writing(path)
            Path(path).touch()


def rm(call: Call) -> None:
    options, paths = call.parse("r|R|recursive f|force v|verbose")
    for path in filter(os.path.lexists, paths):  # a line that is refused removes nothing
        bounds.check_removal(path)
    for path in paths if "f" in options else _some(paths):
        if "f" in options and not os.path.lexists(path):
            continue
        with call.trying(f"cannot remove '{path}'"):
            if not (is_folder := _is_folder(path)):
                os.unlink(path)
            elif "r" not in options:
                raise _error(errno.EISDIR)
            elif os.path.basename(path.rstrip("/")) in (".", ".."):
                raise OSError("refusing to remove '.' or '..'")
            elif os.path.islink(path.rstrip("/")):
                raise _error(errno.ENOTDIR)
            else:
                shutil.rmtree(path)
            if "v" in options:
                call.print(f"removed {'directory ' * is_folder}'{path}'")


def cp(call: Call) -> None:
    options, paths = call.parse(
        "r|R|recursive a|archive p f|force n|no-clobber v|verbose t|target-directory="
    )
    for source, target in _pairs(call, options, paths):
        if os.path.isdir(source) and not options.keys() & {"r", "a"}:
            call.complain(f"-r not specified; omitting directory '{source}'")
        elif _is_folder(source) and Path(target).resolve().is_relative_to(Path(source).resolve()):
            call.complain(f"cannot copy a directory, '{source}', into itself, '{target}'")
        else:
            _copy(call, options, source, target)


def _copy(call: Call, options: Options, source: str, target: str) -> None:
    if "n" in options and os.path.lexists(target) and not _is_folder(source):
        return
    with call.trying(f"cannot copy '{source}' to '{target}'"):
        if "v" in options:
            call.print(f"'{source}' -> '{target}'")
        is_new = not os.path.lexists(target)
        if os.path.islink(source) and options.keys() & {"r", "a"}:
            if not is_new:
                bounds.check_removal(target)
                os.unlink(target)
            os.symlink(os.readlink(source), target)
            return
        if os.path.isdir(source):
            Path(target).mkdir(exist_ok=True)
            for name in sorted(os.listdir(source)):
                _copy(call, options, os.path.join(source, name), os.path.join(target, name))
        else:
            bounds.check_writing(target)
            shutil.copyfile(source, target)
        if options.keys() & {"p", "a"}:
            shutil.copystat(source, target)
        elif is_new:
            shutil.copymode(source, target)


def mv(call: Call) -> None:
    options, paths = call.parse("f|force n|no-clobber v|verbose t|target-directory=")
    for source, target in _pairs(call, options, paths):
        bounds.check_removal(source)
        if os.path.lexists(target):
            if "n" in options:
                continue
            if os.path.realpath(source) == os.path.realpath(target):
                call.complain(f"'{source}' and '{target}' are the same file")
                continue
            bounds.check_removal(target)
        with call.trying(f"cannot move '{source}' to '{target}'"):
            _move(source, target)
            if "v" in options:
                call.print(f"renamed '{source}' -> '{target}'")


def _move(source: str, target: str) -> None:
    try:
        os.replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        if os.path.isdir(target):
            os.rmdir(target)  # or `move` would put the source inside it
        shutil.move(source, target)


def _pairs(call: Call, options: Options, paths: list[str]) -> Iterator[tuple[str, str]]:
    """Each source that exists, and the path that it is to have."""
    *sources, target = _some(paths) + options.get("t", [])[-1:]
    if not sources:
        raise Failure(f"missing destination file operand after '{target}'")
    is_folder = os.path.isdir(target)
    if not is_folder and (len(sources) > 1 or "t" in options):
        raise Failure(f"target '{target}' is not a directory")
    for source in sources:
        name = os.path.basename(source.rstrip("/"))
        if not os.path.lexists(source):
            call.complain(f"cannot stat '{source}': No such file or directory")
        elif not is_folder and target.endswith("/") and not os.path.isdir(source):
            call.complain(f"cannot create regular file '{target}': Not a directory")
        else:
            yield source, os.path.join(target, name) if is_folder and name != ".." else target


def _some(paths: list[str]) -> list[str]:
    if not paths:
        raise Failure("missing operand")
    return paths


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
