"""Makes a client's calls. The library's objects stay here under handles, but for the small ones, which are copied."""

import contextlib
import copy
import json
import os
from collections.abc import Callable, Iterator
from typing import Any

from torchyard.engine.tokenizing.allowlist import classes, library, name_of, role
from torchyard.wire import tokenizing
from torchyard.wire.messages import CHUNK_BYTES, ProtocolError

_ROLES = {
    tokenizing.STATIC: "static",
    tokenizing.METHOD: "method",
    tokenizing.EACH: "method",
    tokenizing.GET: "property",
    tokenizing.SET: "property",
}


class TokenizerCalls:
    def __init__(self, find: Callable[[int], Any], keep: Callable[[Any], int]) -> None:
        self._find, self._keep = find, keep
        self._call, self._answer = bytearray(), b""

    def take(self, start: int, piece: bytes, size: int) -> tuple[bytes, int] | None:
        """Take a piece of a call. The last one makes it, and gives the first piece of its answer."""
        tokenizing.check_size(max(size, start + len(piece)))
        self._call[start:] = piece
        if len(self._call) < size:
            return None
        call, self._call, self._answer = self._call, bytearray(), b""
        try:
            with _silenced():
                self._answer = self._make(call)
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # which cannot be imported
                raise
            raise RuntimeError(f"The tokenizers library panicked: {error}") from None
        return self.give(0)

    def give(self, start: int) -> tuple[bytes, int]:
        """A piece of the answer, and the size of all of it."""
        answer = self._answer
        if start + CHUNK_BYTES >= len(answer):
            self._answer = b""
        return answer[start : start + CHUNK_BYTES], len(answer)

    def _make(self, call: bytearray) -> bytes:
        copied: list[tuple[Any, Any]] = []

        def build(kind: str, content: Any) -> Any:
            if kind == tokenizing.REMOTE:
                return self._find(content)
            copied.append((value := _built(kind, content), _state(value)))
            return value

        result = _perform(*tokenizing.unpack(call, build))
        changes = [[at, state] for at, (value, old) in enumerate(copied) if (state := _state(value)) != old]
        return tokenizing.pack([result, changes], self._describe)

    def _describe(self, value: Any) -> tuple[str, Any]:
        name = name_of(type(value))
        if name in ("AddedToken", "Encoding", "Token"):
            return name, _state(value)
        if name not in classes():
            raise TypeError(f"A {type(value).__name__} cannot leave the engine")
        return tokenizing.REMOTE, [name, self._keep(value)]


def _perform(action: int, target: Any, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    is_class = action in (tokenizing.NEW, tokenizing.STATIC)
    kind = classes().get(target if is_class else name_of(type(target)))
    if kind is None:
        raise ProtocolError("That is no object or class of the tokenizers library")
    if action == tokenizing.NEW:
        tables = [*args[: len(tokenizing.tables_of(target))], *map(kwargs.get, tokenizing.tables_of(target))]
        if any(isinstance(table, str | bytes) for table in tables):
            raise ProtocolError("A model's tables come as data, and never as paths")
        return kind(*args, **kwargs)
    if action == tokenizing.COPY:
        return copy.deepcopy(target)
    if action not in _ROLES or role(kind, name) != _ROLES[action]:
        raise ProtocolError(f"{name!r:.50} of {name_of(kind)} is not allowed")
    if action == tokenizing.SET:
        return setattr(target, name, *args)
    if action == tokenizing.EACH:
        return [getattr(target, name)(item) for item in args]
    member = getattr(kind if is_class else target, name)
    return member if action == tokenizing.GET else member(*args, **kwargs)


def _built(kind: str, state: Any) -> Any:
    if kind == "AddedToken":
        return library().AddedToken(**state)
    if kind == "Token":
        return library().Token(*state)
    if kind != "Encoding":
        raise ProtocolError(f"{kind!r:.50} is not a kind of value")
    encoding = library().Encoding()
    encoding.__setstate__(json.dumps(tokenizing.unpack_encoding(state)).encode())
    return encoding


def _state(value: Any) -> Any:
    if isinstance(value, library().Encoding):
        return tokenizing.pack_encoding(json.loads(value.__getstate__()))
    return value.as_tuple() if isinstance(value, library().Token) else value.__getstate__()


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """The library prints its callers' words, which do not belong in the server's log.

    A confined engine can open nothing for writing, but Rust drops what it prints to a read-only descriptor.
    """
    library()
    unwritable, saved = os.open("/dev/urandom", os.O_RDONLY), {1: os.dup(1), 2: os.dup(2)}
    try:
        for descriptor in saved:
            os.dup2(unwritable, descriptor)
        yield
    finally:
        os.close(unwritable)
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)
