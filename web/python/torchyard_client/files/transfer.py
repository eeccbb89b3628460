"""Moves bytes between files and the engine a piece at a time, so that no large tensor is held twice."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import IO, Any

from torchyard.wire.messages import CHUNK_BYTES
from torchyard_client.core import creation, reading
from torchyard_client.core.handle import Handle, contiguous_form
from torchyard_client.core.internals import id_of, meta_of, offset_of
from torchyard_client.core.values import DTYPES
from torchyard_client.transport.session import session

PIECE_BYTES = 4 * CHUNK_BYTES
SMALL_TENSOR_BYTES = 2**18
PREFETCH_BYTES = 2**24


def byte_view(tensor: Handle, start: int, count: int) -> Any:
    """Bytes of a tensor's storage, as a tensor."""
    return creation.view_storage(tensor, contiguous_form((count,), "uint8"), start)


def prefetch(tensors: Iterable[Handle]) -> None:
    """Read small tensors in one round trip, since one each would cost more than their bytes do."""
    if session.recorder is not None:
        session.recorder.refuse_read()
    fetches, room = {}, PREFETCH_BYTES
    for tensor in tensors:
        meta = meta_of(tensor)
        wanted = (
            meta.plain and meta.device.type != "meta" and 0 < meta.nbytes <= min(SMALL_TENSOR_BYTES, room)
        )
        if wanted and id_of(tensor) not in fetches and reading.cached(tensor) is None:
            most = max(reading.SMALL_STORAGE_BYTES, 2 * meta.nbytes)
            session.make_room(most)  # the replies to one message come as one message too
            fetches[id_of(tensor)] = reading.Fetch(tensor)
            room -= most
    for fetch in reversed(fetches.values()):
        session.wait_for(fetch.request)
        session.raise_failures(fetch.request)
        fetch.finish()


def download(data: Handle) -> Iterator[bytes]:
    """The bytes of a `byte_view`."""
    size, offset = meta_of(data).numel, offset_of(data) or 0
    for start in range(0, size, PIECE_BYTES):
        yield reading.read_bytes(byte_view(data, offset + start, min(PIECE_BYTES, size - start)))


def read_exactly(file: IO[bytes], count: int) -> bytes:
    data = file.read(count)
    while len(data) < count:
        more = file.read(count - len(data))
        if not more:
            raise EOFError(f"the file ends {count - len(data):,} bytes too soon")
        data += more
    return data


def upload(file: IO[bytes], count: int) -> Any:
    """A cpu tensor of the file's next `count` bytes."""
    if count <= CHUNK_BYTES:
        return creation.from_bytes(read_exactly(file, count), DTYPES["uint8"], [count])
    data = creation.zeroed_bytes(count)
    for start in range(0, count, CHUNK_BYTES):
        creation.write_storage(data, start, read_exactly(file, min(CHUNK_BYTES, count - start)))
    return data


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open a file for writing, such that a failure leaves what was there before."""
    target = os.path.realpath(path)
    exists = os.path.exists(target)
    writable = os.access(os.path.dirname(target), os.W_OK) and (not exists or os.access(target, os.W_OK))
    if not writable or (exists and not os.path.isfile(target)):
        with open(path, "wb") as file:  # a device, a pipe, or an error that names the right path
            yield file
        return
    folder, name = os.path.split(target)
    partial = os.path.join(
        folder, f".{name[:50]}.{os.urandom(6).hex()}.partial"
    )  # no project keeps this name
    try:
        with open(partial, "wb") as file:
            yield file
        if exists:
            os.chmod(partial, os.stat(target).st_mode)
        os.replace(partial, target)
    except OSError as error:
        if isinstance(first := error.__context__, OSError) and first.args == error.args:
            raise OSError(*error.args) from None  # each layer has failed again as it closed
        raise
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)
