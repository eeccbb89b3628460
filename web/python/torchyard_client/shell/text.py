"""The commands that print text, and the parts of files."""

import codecs
import collections
import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Callable, Iterator

from torchyard_client.shell.call import Call, Failure, Stream, Unsupported, encode, whole_number

_BLOCK_BYTES = 2**20
_ESCAPE = re.compile(rb"\\(?:[abefnrtv\\]|0[0-7]{0,3}|x[0-9a-fA-F]{1,2})")


def echo(call: Call) -> None:
    flags = list(itertools.takewhile(re.compile("-[neE]+").fullmatch, call.arguments))
    letters, text = "".join(flags), encode(" ".join(call.arguments[len(flags) :]))
    if letters.rfind("e") > letters.rfind("E"):
        if found := re.search(rb"\\[cuU]", _ESCAPE.sub(b"", text)):
            raise Unsupported(f"the escape `{found[0].decode()}`")
        text = _ESCAPE.sub(_unescaped, text)
    call.stdout.write(text + b"\n" * ("n" not in letters))


def _unescaped(found: re.Match[bytes]) -> bytes:
    code = found[0][1:]
    if code[:1] in b"0x":
        return bytes([int(code.lstrip(b"x"), 8 if code[:1] == b"0" else 16) % 256])
    return b"\x1b" if code == b"e" else codecs.decode(found[0], "unicode_escape").encode()


def cat(call: Call) -> None:
    options, paths = call.parse("n|number")
    numbers, is_at_start = itertools.count(1), True
    for path in paths or ["-"]:
        with call.trying(path), call.reading(path) as file:
            if _is_one_file(file, call.stdout) and os.fstat(file.fileno()).st_size:
                raise OSError("input file is output file")
            if "n" not in options:
                shutil.copyfileobj(file, call.stdout)
            for line in file:
                call.stdout.write((b"%6d\t" % next(numbers) if is_at_start else b"") + line)
                is_at_start = line.endswith(b"\n")


def _is_one_file(first: Stream, second: Stream) -> bool:
    names = [getattr(stream, "name", None) for stream in (first, second)]
    return all(isinstance(name, str) for name in names) and os.path.sameopenfile(
        first.fileno(), second.fileno()
    )


def tee(call: Call) -> None:
    options, paths = call.parse("a|append")
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(call.writing(path, "ab" if "a" in options else "wb")) for path in paths]
        for block in _blocks(call.stdin):
            for file in (call.stdout, *files):
                file.write(block)


def head(call: Call) -> None:
    def part(units: Iterator[bytes], count: str) -> Iterator[bytes]:
        if not count.startswith("-"):
            return itertools.islice(units, whole_number(count))
        units, ahead = itertools.tee(units)
        return (
            unit
            for unit, _ in zip(units, itertools.islice(ahead, whole_number(count[1:]), None), strict=False)
        )

    _parts(call, part)


def tail(call: Call) -> None:
    def part(units: Iterator[bytes], count: str) -> Iterator[bytes]:
        if count.startswith("+"):
            return itertools.islice(units, max(whole_number(count[1:]) - 1, 0), None)
        return iter(collections.deque(units, whole_number(count.removeprefix("-"))))

    _parts(call, part)


def _parts(call: Call, part: Callable[[Iterator[bytes], str], Iterator[bytes]]) -> None:
    call.arguments[:1] = [re.sub(r"^-(?=[0-9]+$)", "-n", first) for first in call.arguments[:1]]
    options, paths = call.parse("n|lines= c|bytes= q|quiet")
    gap = ""
    for path in paths or ["-"]:
        with call.trying(f"cannot open '{path}' for reading"), call.reading(path) as file:
            if len(paths) > 1 and "q" not in options:
                call.print(f"{gap}==> {path} <==")
                gap = "\n"
            units = iter(lambda: file.read(1), b"") if "c" in options else iter(file)
            chosen = part(units, (options.get("c") or options.get("n") or ["10"])[-1])
            while block := b"".join(itertools.islice(chosen, 4096)):
                call.stdout.write(block)


def wc(call: Call) -> None:
    options, paths = call.parse("l|lines w|words m|chars c|bytes")
    kinds = [kind for kind in "lwmc" if kind in options] or [*"lwc"]
    rows: list[tuple[collections.Counter[str], str]] = []
    for path in paths or ["-"]:
        with call.trying(path), call.reading(path) as file:
            counts = collections.Counter[str]()
            while lines := b"".join(file.readlines(_BLOCK_BYTES)):
                counts.update(l=lines.count(b"\n"), c=len(lines))
                counts.update(w=len(lines.split()), m=len(lines.decode(errors="ignore")))
            rows.append((counts, f" {path}" if paths else ""))
    total = sum((counts for counts, _ in rows), collections.Counter[str]())
    is_piped = not paths and not isinstance(getattr(call.stdin, "name", None), str)
    width = 1 if len(kinds) == 1 and len(paths) < 2 else 7 if is_piped else len(str(total["c"]))
    for counts, name in rows + [(total, " total")] * (len(paths) > 1):
        call.print(" ".join(f"{counts[kind]:{width}}" for kind in kinds) + name)


def grep(call: Call) -> None:
    options, paths = call.parse(
        "i|ignore-case v|invert-match c|count n|line-number q|quiet w|word-regexp E|extended-regexp "
        "F|fixed-strings e|regexp="
    )
    if not (patterns := options.get("e") or paths[:1]):
        raise Failure("missing pattern", 2)
    paths = paths["e" not in options :]
    either = "|".join(
        re.escape(each) if "F" in options else _as_python(each, "E" in options) for each in patterns
    )
    try:
        pattern = re.compile(
            rf"(?<!\w)(?:{either})(?!\w)" if "w" in options else either, re.I if "i" in options else 0
        )
    except re.error as error:
        raise Failure(f"bad pattern: {error}", 2) from None
    has_matched = False
    for path in paths or ["-"]:
        with call.trying(path, 2), call.reading(path) as file:
            name, count = f"{path}:" * (len(paths) > 1), 0
            for number, raw in enumerate(file, 1):
                line = raw.removesuffix(b"\n").decode(errors="surrogateescape")
                if bool(pattern.search(line)) != ("v" in options):
                    count, has_matched = count + 1, True
                    if not options.keys() & {"c", "q"}:
                        call.print(name + f"{number}:" * ("n" in options) + line)
            if "c" in options and "q" not in options:
                call.print(f"{name}{count}")
    call.status = call.status or int(not has_matched)


def _as_python(pattern: str, is_extended: bool) -> str:
    """In a basic expression, the characters `+?|(){}` are special only after a backslash."""
    if found := re.search(r"\[[:=.][a-z]+[:=.]\]|\\[<>ac-rt-vx-zAC-RT-VX-Z]", pattern.replace("\\\\", "")):
        raise Unsupported(f"`{found[0]}` in a pattern")

    def translated(found: re.Match[str]) -> str:
        if found[0].startswith("["):
            return "[" + re.sub(r"[\\\[]", r"\\\g<0>", found[0][1:])
        if is_extended or found[0][-1] not in "+?|(){}":
            return found[0]
        return found[0][1:] or f"\\{found[0]}"

    return re.sub(r"\[\^?\]?[^]]*\]|\\.|[+?|(){}]", translated, pattern)


def _blocks(file: Stream) -> Iterator[bytes]:
    return iter(lambda: file.read(_BLOCK_BYTES), b"")
