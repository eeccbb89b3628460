"""Tensors' bytes and pictures from stored files. The client has read the file's header or pickle, and says where."""

import hashlib
import struct
import zlib

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.ops.registry import intrinsic
from torchyard.engine.ops.stored import StoredFile, UnpackedPictures
from torchyard.engine.tensors.values import memory_of

_ZIP_HEADER = struct.Struct("<4s22xHH")
"""The signature, and the lengths of the name and the extra field that follow."""
_LEGACY_LENGTH = struct.Struct("<q")


def _damaged(reason: str) -> RuntimeError:
    return RuntimeError(f"This checkpoint is damaged or was cut short: {reason}")


@intrinsic
def open_stored(context: Context, store: str, name: str) -> bool:
    """Whether this engine can read the file."""
    try:
        StoredFile(context, store, name).read(0, 0)
    except OSError:
        return False
    return True


@intrinsic
def read_stored(context: Context, store: str, name: str, start: int, count: int) -> torch.Tensor:
    return StoredFile(context, store, name).tensor(start, count, may_map=True).to(context.device)


@intrinsic
def read_zip_record(
    context: Context, store: str, name: str, start: int, count: int, crc: int
) -> torch.Tensor:
    """An uncompressed record, whose header is at `start`. A `crc` of zero is not checked."""
    file = StoredFile(context, store, name)
    try:
        signature, *lengths = _ZIP_HEADER.unpack(file.read(start, _ZIP_HEADER.size))
        if signature != b"PK\x03\x04":
            raise _damaged(f"there is no record at byte {start:,}")
        data = file.tensor(start + _ZIP_HEADER.size + sum(lengths), count)
    except EOFError as error:
        raise _damaged(str(error)) from None
    if crc and zlib.crc32(memory_of(data)) != crc:
        raise _damaged(f"Bad CRC-32 for the record at byte {start:,}")
    return data.to(context.device)


@intrinsic
def read_legacy_record(
    context: Context, store: str, name: str, start: int, count: int, elements: int
) -> torch.Tensor:
    """A storage that follows its length, which is at `start`."""
    file = StoredFile(context, store, name)
    if _LEGACY_LENGTH.unpack(file.read(start, _LEGACY_LENGTH.size)) != (elements,):
        raise _damaged(f"the storage at byte {start:,} does not have {count:,} bytes")
    return file.tensor(start + _LEGACY_LENGTH.size, count).to(context.device)


@intrinsic
def stored_md5(context: Context, store: str, name: str, start: int, count: int) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    for piece in StoredFile(context, store, name).pieces(start, count):
        digest.update(piece)
    return digest.hexdigest()


@intrinsic
def keep_unpacked_pictures(
    context: Context, store: str, name: str, size: int, allows_truncated: bool, handle: int
) -> None:
    context.keep(handle, UnpackedPictures(StoredFile(context, store, name), size, allows_truncated))


@intrinsic
def check_picture(pictures: UnpackedPictures, start: int) -> None:
    """Raises what decoding it raises."""
    pictures[start]
