"""Has the engine read tensors' bytes from its own way to a file, so that they do not pass through here."""

import contextlib
import functools
from collections.abc import Iterator
from typing import IO, Any

from torchyard.wire.messages import ASK, CALL
from torchyard.wire.stored import DISK, HUB_BLOB
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.creation import new_contiguous
from torchyard_client.core.dispatch import call, query
from torchyard_client.core.keys import Loose
from torchyard_client.core.values import DTYPES
from torchyard_client.downloads import saving
from torchyard_client.downloads.saving import Stored
from torchyard_client.transport.session import session


def of(file: IO[bytes]) -> Stored | None:
    """Ask anew after any of the script's code has run, which may have changed the file."""
    stored = saving.locate(file) if session.recorder is None else None
    return stored if stored and is_open(stored.store, stored.name) else None


@functools.lru_cache(8)
def is_open(store: str, name: str) -> bool:
    """The engine's first request to its server must not cross a message of ours, so this waits."""
    return bool(query("open_stored", store, Loose(name)))


@contextlib.contextmanager
def reading(file: IO[bytes]) -> Iterator[Stored | None]:
    """`of`, and at the end a wait for the queued reads, so that a damaged file raises there."""
    yield (stored := of(file))
    if stored:
        query("open_stored", stored.store, Loose(stored.name))


def read(stored: Stored, start: int, count: int) -> Any:
    """A cpu tensor of bytes."""
    return _read("read_stored", stored, start, count)


def read_zip_record(stored: Stored, header: int, count: int, crc: int) -> Any:
    return _read("read_zip_record", stored, header, count, crc)


def read_legacy_record(stored: Stored, start: int, count: int, elements: int) -> Any:
    return _read("read_legacy_record", stored, start, count, elements)


def md5(stored: Stored) -> str:
    return str(query("stored_md5", stored.store, *map(Loose, stored[1:])))


def _read(operation: str, stored: Stored, start: int, count: int, *more: int) -> Any:
    """A file that is named by its hash never changes. Any other is read before the script goes on."""
    args = (stored.store, Loose(stored.name), Loose(stored.start + start), count, *map(Loose, more))
    answer = new_contiguous([count], DTYPES["uint8"])
    kind = ASK if stored.store == DISK and not HUB_BLOB.fullmatch(stored.name) else CALL
    return call(OPERATIONS[operation], args, {"device": "cpu"}, lambda _: answer, kind)
