"""`unzip`, `zip`, `tar` and `gzip`. Nothing is unpacked unless all of it would lie inside the target folder."""

import contextlib
import gzip
import os
import shutil
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from torchyard_client.shell.bounds import bounds
from torchyard_client.shell.call import Call, Failure, Options, Unsupported, reason, whole_number

_COMPRESSIONS = {"z": "gz", "j": "bz2", "J": "xz"}
_OF_GZIP = "k|keep f|force c|stdout q|quiet d|decompress"


@contextlib.contextmanager
def unpacking(name: str, status: int) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        gzip.BadGzipFile,
        zlib.error,
        EOFError,
        RuntimeError,
    ) as error:
        raise Failure(
            f"cannot unpack {name}: {str(error).partition(chr(10))[0].rstrip(':')}", status
        ) from None


def check_place(folder: str, name: str) -> None:
    """Links that are already there count too."""
    path, root = os.path.join(folder, name.lstrip("/")), Path(folder).resolve()
    if ".." in PurePosixPath(name).parts or not Path(path).resolve().is_relative_to(root):
        raise Failure(f"nothing was unpacked, since '{name}' would lie outside '{folder}'", 2)
    bounds.check_writing(path)


def unzip(call: Call) -> None:
    excluded = _take_excluded(call)
    options, operands = call.parse("q o n u j l d=")
    if not operands:
        raise Failure("missing the name of an archive", 10)
    name, *wanted = operands
    path = next(filter(os.path.isfile, (name, f"{name}.zip")), None)
    if path is None:
        raise Failure(f"cannot find or open {name} or {name}.zip.", 9)
    with unpacking(path, 9), zipfile.ZipFile(path) as archive:
        if "q" not in options:
            call.print(f"Archive:  {path}")
        members = [
            member
            for member in archive.infolist()
            if _matches(member.filename, wanted or ["*"]) and not _matches(member.filename, excluded)
        ]
        for pattern in wanted:
            if not any(fnmatchcase(each, pattern) for each in archive.namelist()):
                call.complain(f"filename not matched:  {pattern}", 11)
        if "l" in options:
            _list_zip(call, members)
        else:
            _unzip(call, options, archive, members)


def _unzip(call: Call, options: Options, archive: zipfile.ZipFile, members: list[zipfile.ZipInfo]) -> None:
    folder, chosen, kept, lines = options.get("d", [""])[-1], [], 0, []
    for member in members:
        if "j" in options:
            if member.is_dir():
                continue
            member.filename = PurePosixPath(member.filename).name
        check_place(folder or ".", member.filename)
        path = os.path.join(folder, member.filename.lstrip("/"))
        if os.path.lexists(path) and (member.is_dir() or not _is_replaced(path, member, options)):
            kept += not member.is_dir() and ("u" not in options or _is_older(path, member))
            continue
        chosen.append(member)
        verb = "creating" if member.is_dir() else "inflating" if member.compress_type else "extracting"
        lines.append(f"{verb:>11}: {path}\n")
    archive.extractall(folder or ".", chosen)
    if "q" not in options:
        call.print("".join(lines), end="")
    if kept and "n" not in options:
        call.complain(f"{kept} of the files were there already, and are kept. To replace them, add -o.")


def _is_replaced(path: str, member: zipfile.ZipInfo, options: Options) -> bool:
    return "o" in options and ("u" not in options or _is_older(path, member))


def _is_older(path: str, member: zipfile.ZipInfo) -> bool:
    return time.localtime(os.lstat(path).st_mtime)[:6] < member.date_time


def _list_zip(call: Call, members: list[zipfile.ZipInfo]) -> None:
    call.print("  Length      Date    Time    Name\n---------  ---------- -----   ----")
    for member in members:
        date = "{}-{:02}-{:02} {:02}:{:02}".format(*member.date_time)
        call.print(f"{member.file_size:9}  {date}   {member.filename}")
    call.print(f"---------{'':21}-------")
    total = sum(member.file_size for member in members)
    call.print(f"{total:9}{'':21}{len(members)} file{'s' * (len(members) != 1)}")


def zip_(call: Call) -> None:
    excluded = _take_excluded(call)
    options, operands = call.parse("r|recurse-paths q|quiet j|junk-paths")
    if not operands:
        raise Failure("missing the name of an archive", 16)
    target = operands[0] if "." in os.path.basename(operands[0]) else f"{operands[0]}.zip"
    bounds.check_writing(target)
    paths = {}
    for operand in operands[1:]:
        if not os.path.exists(operand):
            call.note(f"zip warning: name not matched: {operand}")
            continue
        for path in [Path(operand), *(sorted(Path(operand).rglob("*")) if "r" in options else ())]:
            name = path.name if "j" in options else path.as_posix().lstrip("/") + "/" * path.is_dir()
            is_left_out = name == "./" or ("j" in options and path.is_dir()) or _matches(name, excluded)
            if not is_left_out and path.resolve() != Path(target).resolve():
                paths[name] = path
    if not paths:
        raise Failure(f"Nothing to do! ({target})", 12)
    with (
        unpacking(target, 3),
        _replacing(target) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        if os.path.exists(target):  # `zip` adds to an archive
            with zipfile.ZipFile(target) as earlier:
                for member in earlier.infolist():
                    if member.filename not in paths:
                        archive.writestr(member, earlier.read(member))
        for name, path in paths.items():
            archive.write(path, name)
            if "q" not in options:
                call.print(f"  adding: {name}")


def _take_excluded(call: Call) -> list[str]:
    """The patterns after `-x`, up to the next option."""
    excluded: list[str] = []
    others: list[str] = []
    is_excluding = False
    for argument in call.arguments:
        is_excluding = argument == "-x" or (is_excluding and not argument.startswith("-"))
        if argument != "-x":
            (excluded if is_excluding else others).append(argument)
    call.arguments = others
    return excluded


def tar(call: Call) -> None:
    if call.arguments and not call.arguments[0].startswith("-"):  # as in `tar xzf FILE`
        letters, *rest = call.arguments
        call.arguments = []
        for letter in letters:
            call.arguments += [f"-{letter}", *([rest.pop(0)] if letter in "fC" and rest else [])]
        call.arguments += rest
    options, names = call.parse(
        "x|extract t|list c|create f|file= C|directory= v|verbose z|gzip|gunzip j|bzip2 J|xz "
        "k|keep-old-files|skip-old-files strip-components= exclude= no-same-owner"
    )
    if len(options.keys() & {"x", "t", "c"}) != 1:
        raise Failure("give one of -x, -t and -c", 2)
    if len(options.get("C", [])) > 1:
        raise Unsupported("more than one -C")
    path, folder = options.get("f", ["-"])[-1], options.get("C", ["."])[0]
    if not os.path.isdir(folder):
        raise Failure(f"{folder}: Cannot open: No such file or directory", 2)
    with call.trying(path, 2), unpacking(path, 2):
        (_pack_tar if "c" in options else _read_tar)(call, options, path, folder, names)


def _read_tar(call: Call, options: Options, path: str, folder: str, names: list[str]) -> None:
    with tarfile.open(fileobj=call.stdin) if path == "-" else tarfile.open(path) as archive:
        members = [each for each in archive if not _is_excluded(each.name, options)]
        for name in names:
            if not any(PurePosixPath(each.name).is_relative_to(name) for each in members):
                call.complain(f"{name}: Not found in archive", 2)
        if names:
            members = [each for each in members if any(map(PurePosixPath(each.name).is_relative_to, names))]
        depth = whole_number(options.get("strip-components", ["0"])[-1]) if "x" in options else 0
        members = [each for each in members if each.name.lstrip("/").count("/") >= depth]
        listing = "".join(f"{each.name}{'/' * each.isdir()}\n" for each in members)
        if "x" in options:
            members = list(_stripped(members, depth))
            for member in members:
                check_place(folder, member.name)
                tarfile.data_filter(member, folder)
            if "k" in options:
                members = [each for each in members if not os.path.lexists(f"{folder}/{each.name}")]
            archive.extractall(folder, members, filter="data")
        if options.keys() & {"t", "v"}:
            call.print(listing, end="")


def _stripped(members: list[tarfile.TarInfo], count: int) -> Iterator[tarfile.TarInfo]:
    def rest(name: str) -> str:
        return "/".join(name.lstrip("/").split("/")[count:])

    for member in members:
        if not count:
            yield member
        elif name := rest(member.name):
            link = rest(member.linkname) if member.islnk() else member.linkname
            yield member.replace(name=name, linkname=link, deep=False)


def _pack_tar(call: Call, options: Options, path: str, folder: str, names: list[str]) -> None:
    if not names:
        raise Failure("Cowardly refusing to create an empty archive", 2)
    if path == "-":
        raise Unsupported("packing to the output", "Name a file with -f.")

    def chosen(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        is_itself = Path(folder, member.name).resolve() == Path(path).resolve()
        if is_itself or _is_excluded(member.name, options):
            return None
        if "v" in options:
            call.print(member.name + "/" * member.isdir())
        return member

    mode: Any = "w:" + next((kind for flag, kind in _COMPRESSIONS.items() if flag in options), "")
    with _replacing(path) as draft, tarfile.open(draft, mode) as archive:
        for name in names:
            with call.trying(f"{name}: Cannot stat", 2):
                archive.add(os.path.join(folder, name), name.rstrip("/"), filter=chosen)


def _is_excluded(name: str, options: Options) -> bool:
    return any(
        _matches(f"/{name}/", [f"*/{pattern.rstrip('/')}/*"]) for pattern in options.get("exclude", [])
    )


def gzip_(call: Call) -> None:
    if "d" not in call.parse(_OF_GZIP)[0]:
        raise Unsupported("compressing", "Use `tar czf` or `zip`. To unpack, add -d.")
    gunzip(call)


def gunzip(call: Call) -> None:
    options, paths = call.parse(_OF_GZIP)
    for path in paths or ["-"]:
        stem, suffix = os.path.splitext(path)
        target = stem + ".tar" * (suffix == ".tgz")
        try:
            with call.reading(path) as file, unpacking(path, 1), gzip.open(file) as content:
                if "c" in options or path == "-":
                    shutil.copyfileobj(content, call.stdout)
                elif suffix not in (".gz", ".tgz"):
                    call.complain(f"{path}: unknown suffix -- ignored", 2)
                elif os.path.lexists(target) and "f" not in options:
                    call.complain(f"{target} already exists; not overwritten", 2)
                else:
                    if "k" not in options:
                        bounds.check_removal(path)
                    with _replacing(target) as draft, open(draft, "wb") as unpacked:
                        shutil.copyfileobj(content, unpacked)
                    if "k" not in options:
                        os.unlink(path)
        except OSError as error:
            call.complain(f"{path}: {reason(error)}")


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[str]:
    """Gives a file to write, which takes the place of `path` only once it is whole."""
    bounds.check_writing(path)
    draft = f"{path}.{os.urandom(4).hex()}.part"
    try:
        yield draft
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
