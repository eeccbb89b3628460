"""One call of a command: its arguments, its streams and its ways to fail."""

import codecs
import getopt
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, TextIO

from torchyard_client.shell.bounds import bounds

Stream = IO[bytes]
Options = dict[str, list[str]]
"""By an option's first name, its values. A flag has an empty one."""


class Failure(Exception):
    """Ends a command as the real one would end."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class Unsupported(Failure):
    """A real shell would have done it. The message is shown even if the line throws its errors away."""

    def __init__(self, subject: str, advice: str = "", status: int = 2) -> None:
        super().__init__(f"{subject} is not supported in Torchyard. {advice}".rstrip(), status)


@dataclass
class Call:
    name: str
    arguments: list[str]
    environment: dict[str, str]
    stdin: Stream
    stdout: Stream
    stderr: Stream
    status: int = 0

    def parse(self, known: str) -> tuple[Options, list[str]]:
        """The options and the operands. `known` is as "r|R|recursive t|target-directory=", with `=` for a value."""
        first_names: dict[str, str] = {}
        short, long = "", []
        for option in known.split():
            names, takes_value = option.rstrip("=").split("|"), option.endswith("=")
            first_names |= dict.fromkeys(names, names[0])
            short += "".join(name + ":" * takes_value for name in names if len(name) == 1)
            long += [name + "=" * takes_value for name in names if len(name) > 1]
        try:
            given, operands = getopt.gnu_getopt(self.arguments, short, long)
        except getopt.GetoptError as error:
            if error.opt in first_names and "requires" in error.msg:
                raise Failure(error.msg, 2) from None
            raise Unsupported(f"the option {_dashed(error.opt)}", _listing(first_names)) from None
        options: Options = {}
        for name, value in given:
            options.setdefault(first_names[name.lstrip("-")], []).append(value)
        return options, operands

    def print(self, text: str, end: str = "\n") -> None:
        self.stdout.write(encode(text + end))

    def note(self, text: str) -> None:
        self.stderr.write(encode(text + "\n"))

    def complain(self, text: str, status: int = 1) -> None:
        """A fault after which the command goes on to its next operand."""
        self.note(f"{self.name}: {text}")
        self.status = status

    @contextmanager
    def trying(self, action: str, status: int = 1) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.complain(f"{action}: {reason(error)}", status)

    @contextmanager
    def reading(self, path: str) -> Iterator[Stream]:
        if path == "-":
            yield self.stdin
        else:
            with open(path, "rb") as file:
                yield file

    @contextmanager
    def writing(self, path: str, mode: str = "wb") -> Iterator[Stream]:
        devices = {"/dev/null": Discard(), "/dev/stdout": self.stdout, "/dev/stderr": self.stderr}
        if path in devices:
            yield devices[path]
        else:
            bounds.check_writing(path)
            with open(path, mode, buffering=0) as file:
                yield file


Command = Callable[[Call], None]


class Discard(io.BytesIO):
    def write(self, data: Any) -> int:
        return len(data)


class TextSink(io.BytesIO):
    """Shows bytes on a text stream as they come."""

    def __init__(self, text: TextIO, is_terminal: bool = False) -> None:
        self.text, self.is_terminal = text, is_terminal
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, data: Any) -> int:
        self.text.write(self._decoder.decode(bytes(data)))
        return len(data)


class _Borrowed(io.TextIOWrapper):
    def close(self) -> None:
        """The stream beneath stays open for the next command."""


def as_text(stream: Stream) -> TextIO:
    if isinstance(stream, TextSink):
        return stream.text
    return _Borrowed(stream, "utf-8", "surrogateescape", write_through=True)


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def reason(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error)


def whole_number(text: str) -> int:
    if not (text.isascii() and text.isdecimal()) or len(text) > 18:
        raise Failure(f"invalid number: '{text}'")
    return int(text)


def _dashed(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name}"


def _listing(first_names: dict[str, str]) -> str:
    names = " ".join(_dashed(name) for name in dict.fromkeys(first_names.values()))
    return f"These are: {names}" if names else ""
