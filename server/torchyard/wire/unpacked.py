"""An unpacked archive (format 1): one file in which each member's bytes lie whole, then an index, then its length.

A tar's members lie as in the uncompressed tar. The index is compressed msgpack. A confined process writes all of
it, and the client and the engine read it. The server never looks inside.
"""

import struct
import zlib
from collections.abc import Callable
from typing import NamedTuple

from torchyard.wire import messages

FORMAT = 1
MAX_MEMBERS = 200_000
MAX_PIXELS = 50_000_000
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
DECODERS = ("JPEG", "PNG", "PPM", "BMP", "TIFF", "WEBP", "GIF")

_LENGTH = struct.Struct("<Q")


class Index(NamedTuple):
    members: list[tuple[int, int, int]]
    """Of each file: where its header is in the zip or the uncompressed tar, and its start and size here."""
    pictures: list[tuple[int, int, int, int]]
    """Start, size, height and width."""
    headers: list[tuple[int, bytes]]
    """What a tar's reader reads besides the members, by its start."""


def packed_index(index: Index) -> bytes:
    packed = zlib.compress(messages.pack(index))
    return packed + _LENGTH.pack(len(packed))


def read_index(read: Callable[[int, int], bytes], size: int) -> Index:
    """`read` takes a start and a count, in a file of that size."""
    end = size - _LENGTH.size
    (length,) = _LENGTH.unpack(read(end, _LENGTH.size))
    return Index(*messages.unpack(zlib.decompress(read(end - length, length))))
