"""Calls of the `tokenizers` library, which a page cannot load, and so leaves to its engine.

A call is `[action, target, name, args, kwargs]`. Its answer is `[result, changes]`, where each change is the place of
a copied object among the call's, and its new state. Both are packed here, and travel in pieces.
"""

from collections.abc import Callable
from typing import Any

import msgpack

MAX_CALL_BYTES = 512 * 2**20
"""Of a call, and of its answer."""

# Actions. The target of the first two is a class's name, and that of the others an object.
NEW, STATIC, METHOD, GET, SET, COPY = range(6)
EACH = 6  # calls a method once for each argument

REMOTE = "remote"
"""The kind of an object that stays on the engine. The kind of one that is copied is its class's name."""

_TAG = b"$"


def tables_of(name: str) -> tuple[str, ...]:
    """A class's first arguments, if the library would take them for paths were they strings."""
    return ("vocab", "merges") if name == "models.BPE" else ("vocab",) if name.startswith("models.") else ()


def pack(value: Any, describe: Callable[[Any], tuple[str, Any]]) -> bytes:
    """`describe` gives the kind and the content of whatever is no plain data, or "" and a plain equivalent."""

    def tagged(item: Any) -> Any:
        kind, content = ("tuple", list(item)) if isinstance(item, tuple) else describe(item)
        return {_TAG: [kind, content]} if kind else content

    packed: bytes = msgpack.packb(value, default=tagged, strict_types=True)
    check_size(len(packed))
    return packed


def unpack(packed: bytes | bytearray, build: Callable[[str, Any], Any]) -> Any:
    def untagged(item: dict[Any, Any]) -> Any:
        if _TAG not in item:
            return item
        kind, content = item[_TAG]
        return tuple(content) if kind == "tuple" else build(kind, content)

    return msgpack.unpackb(packed, object_hook=untagged, strict_map_key=False)


def check_size(size: int) -> None:
    if size > MAX_CALL_BYTES:
        raise MemoryError(
            f"One call of a tokenizer may take or give {MAX_CALL_BYTES // 2**20} MiB, and this one has "
            f"{size // 2**20:,} MiB. Give it fewer texts at a time."
        )


def pack_encoding(state: dict[str, Any]) -> dict[str, Any]:
    """An Encoding's state with each of its lists packed, since most of them are never read."""
    return {
        name: [*map(pack_encoding, value)] if name == "overflowing" else msgpack.packb(value)
        for name, value in state.items()
    }


def unpack_encoding(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: [*map(unpack_encoding, value)] if name == "overflowing" else msgpack.unpackb(value)
        for name, value in fields.items()
    }
