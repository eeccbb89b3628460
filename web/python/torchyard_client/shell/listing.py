"""`ls`."""

import math
import os
import stat
import time
from pathlib import Path
from typing import NamedTuple

from torchyard_client.shell.call import Call, Options

_WIDTH = 80
_HALF_A_YEAR = 31_556_952 / 2


class _Entry(NamedTuple):
    name: str
    path: str
    facts: os.stat_result


def ls(call: Call) -> None:
    call.arguments = [each for each in call.arguments if each.partition("=")[0] != "--color"]
    options, paths = call.parse(
        "l o 1 a|all A|almost-all d|directory F|classify h|human-readable r|reverse R|recursive S t G"
    )
    files: list[_Entry] = []
    folders: list[_Entry] = []
    for path in paths or ["."]:
        with call.trying(f"cannot access '{path}'", 2):
            entry = _Entry(path, path, os.lstat(path))
            is_opened = stat.S_ISDIR(entry.facts.st_mode) or not options.keys() & {"l", "o", "F"}
            (folders if is_opened and os.path.isdir(path) and "d" not in options else files).append(entry)
    _show(call, options, _sorted(files, options))
    pending, is_first = _sorted(folders, options)[::-1], not files
    while pending:
        folder = pending.pop().path
        if len(paths) > 1 or "R" in options:
            call.print(f"{folder}:" if is_first else f"\n{folder}:")
        is_first = False
        with call.trying(f"cannot open directory '{folder}'", 2):
            entries = _sorted(_entries(folder, options), options)
            if options.keys() & {"l", "o"}:
                total = sum(entry.facts.st_blocks for entry in entries) * 512
                call.print(f"total {_amount(total) if 'h' in options else math.ceil(total / 1024)}")
            _show(call, options, entries)
            if "R" in options:
                inner = [each for each in entries if stat.S_ISDIR(each.facts.st_mode)]
                pending += [each for each in reversed(inner) if each.name not in (".", "..")]


def _entries(folder: str, options: Options) -> list[_Entry]:
    names = [name for name in os.listdir(folder) if options.keys() & {"a", "A"} or not name.startswith(".")]
    paths = {name: os.path.join(folder, name) for name in names + [".", ".."] * ("a" in options)}
    return [_Entry(name, path, os.lstat(path)) for name, path in paths.items()]


def _sorted(entries: list[_Entry], options: Options) -> list[_Entry]:
    def key(entry: _Entry) -> tuple[int, str]:
        first = entry.facts.st_size if "S" in options else entry.facts.st_mtime_ns if "t" in options else 0
        return -first, entry.name

    return sorted(entries, key=key, reverse="r" in options)


def _show(call: Call, options: Options, entries: list[_Entry]) -> None:
    lines = [entry.name + (_mark(entry.facts.st_mode) if "F" in options else "") for entry in entries]
    if options.keys() & {"l", "o"}:
        lines = _long(entries, lines, options)
    elif getattr(call.stdout, "is_terminal", False) and "1" not in options:
        lines = _in_columns(lines)
    call.print("".join(f"{line}\n" for line in lines), end="")


def _mark(mode: int) -> str:
    return "/" if stat.S_ISDIR(mode) else "@" if stat.S_ISLNK(mode) else "*" if mode & 0o111 else ""


def _in_columns(names: list[str]) -> list[str]:
    for count in range(min(len(names), _WIDTH // 3), 1, -1):
        height = math.ceil(len(names) / count)
        widths = [max(map(len, names[top : top + height])) + 2 for top in range(0, len(names), height)]
        if sum(widths) - 2 < _WIDTH:
            return ["".join(map(str.ljust, names[row::height], widths)).rstrip() for row in range(height)]
    return names


def _long(entries: list[_Entry], names: list[str], options: Options) -> list[str]:
    rows = [
        (
            str(facts.st_nlink),
            *_owners(path, facts),
            _amount(facts.st_size) if "h" in options else str(facts.st_size),
        )
        for _, path, facts in entries
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for entry, name, (links, user, group, size) in zip(entries, names, rows, strict=True):
        mode, changed = entry.facts.st_mode, time.localtime(entry.facts.st_mtime)
        is_recent = abs(time.time() - entry.facts.st_mtime) < _HALF_A_YEAR
        date = time.strftime(f"%b {changed.tm_mday:2} {'%H:%M' if is_recent else ' %Y'}", changed)
        owners = user.ljust(widths[1]) + ("" if options.keys() & {"o", "G"} else f" {group:{widths[2]}}")
        if stat.S_ISLNK(mode):
            name = f"{entry.name} -> {os.readlink(entry.path)}"
        lines.append(f"{stat.filemode(mode)} {links:>{widths[0]}} {owners} {size:>{widths[3]}} {date} {name}")
    return lines


def _owners(path: str, facts: os.stat_result) -> tuple[str, str]:
    try:
        return Path(path).owner(), Path(path).group()
    except (KeyError, NotImplementedError, OSError):  # the page has no users
        return str(facts.st_uid), str(facts.st_gid)


def _amount(size: int) -> str:
    if size < 1024:
        return str(size)
    power = next(power for power in range(1, 7) if math.ceil(size / 1024**power) < 1024)
    tenths, unit = math.ceil(size * 10 / 1024**power), "KMGTPE"[power - 1]
    return f"{tenths / 10}{unit}" if tenths < 100 else f"{math.ceil(tenths / 10)}{unit}"
