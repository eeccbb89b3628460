"""TensorBoard's event files: checksummed records, each a protocol buffer.

A message is its fields' bytes joined together, so these few functions are all the encoding there is.
"""

import itertools
import os
import platform
import struct
import time
from collections.abc import Sequence

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_CASTAGNOLI = 0x82F63B78
_serial_numbers = itertools.count()


def _varint(value: int) -> bytes:
    value &= 2**64 - 1
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def integer(field: int, value: int) -> bytes:
    return _varint(field << 3 | _VARINT) + _varint(value)


def double(field: int, value: float) -> bytes:
    return _varint(field << 3 | _FIXED64) + struct.pack("<d", value)


def single(field: int, value: float) -> bytes:
    return _varint(field << 3 | _FIXED32) + _as_single(value)


def nested(field: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    return _varint(field << 3 | _SIZED) + _varint(len(content)) + content


def text(field: int, value: str) -> bytes:
    return nested(field, value.encode(errors="replace"))


def doubles(field: int, values: Sequence[float]) -> bytes:
    return nested(field, struct.pack(f"<{len(values)}d", *values))


def singles(field: int, values: Sequence[float]) -> bytes:
    return nested(field, *map(_as_single, values))


def _as_single(value: float) -> bytes:
    try:
        return struct.pack("<f", value)
    except OverflowError:
        return struct.pack("<f", value * float("inf"))


def _remainder(byte: int) -> int:
    for _ in range(8):
        byte = byte >> 1 ^ _CASTAGNOLI * (byte & 1)
    return byte


_REMAINDERS = [_remainder(byte) for byte in range(256)]


def _with_checksum(data: bytes) -> bytes:
    """The checksum is a CRC-32C, rotated and offset."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _REMAINDERS[crc & 0xFF ^ byte] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


class EventFile:
    """Nothing is buffered and no descriptor is held, so a file never needs closing."""

    def __init__(self, folder: str, suffix: str) -> None:
        os.makedirs(folder, exist_ok=True)
        origin = f"{int(time.time())}.{platform.node()}.{os.getpid()}.{next(_serial_numbers)}"
        self._path = os.path.abspath(os.path.join(folder, f"events.out.tfevents.{origin}{suffix}"))
        self._append(time.time(), 0, text(3, "brain.Event:2"))

    def add_summary(self, walltime: float, step: int, value: bytes) -> None:
        self._append(walltime, step, nested(5, nested(1, value)))

    def add_restart(self, step: int) -> None:
        """Tells TensorBoard to hide what earlier files hold from this step on."""
        self._append(time.time(), step, nested(7, integer(1, 1)))

    def _append(self, walltime: float, step: int, content: bytes) -> None:
        event = double(1, walltime) + integer(2, step) + content
        with open(self._path, "ab", buffering=0) as file:
            file.write(_with_checksum(struct.pack("<Q", len(event))) + _with_checksum(event))
