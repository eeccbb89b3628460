"""Reads arrays out of the files that data sets come in. Nothing here unpickles."""

import gzip
import math
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from torchyard.datasets.store import MAX_BYTES
from torchyard.db import StoreError

Arrays = Iterator[tuple[str, NDArray[Any]]]

MAX_ARRAYS = 256
_MAX_STANDARD_BYTES = 256 * 2**20
_DAMAGE = (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, tarfile.TarError, RuntimeError)
_DTYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
)
_CIFAR_BATCHES = {"train": [f"data_batch_{n}.bin" for n in range(1, 6)], "test": ["test_batch.bin"]}
_CIFAR_RECORD = 1 + 3 * 32 * 32


def read_npz(path: Path) -> Arrays:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
            if not 0 < len(entries) <= MAX_ARRAYS:
                raise StoreError(
                    f"{path.name} holds {len(entries)} arrays; a data set has 1 to {MAX_ARRAYS}."
                )
            total = 0
            for entry in entries:
                with archive.open(entry) as file:
                    total += _checked_size(file, path, entry.filename)
            if total > MAX_BYTES:
                raise StoreError(
                    f"{path.name} unpacks to {total:,} bytes; the limit is {MAX_BYTES >> 30} GiB."
                )
            for entry in entries:
                with archive.open(entry) as file:
                    yield entry.filename.removesuffix(".npy"), npy.read_array(file, allow_pickle=False)
    except _DAMAGE as error:
        raise StoreError(f"{path.name} is not a readable .npz file: {error}.") from None


def _checked_size(file: IO[bytes], path: Path, member: str) -> int:
    """From the header alone, so that nothing large is unpacked before it is refused."""
    if not member.endswith(".npy"):
        raise StoreError(f"{path.name} holds {member!r}, which is no array. Write it with numpy.savez.")
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    key = member.removesuffix(".npy")
    if dtype.hasobject:
        raise StoreError(
            f"The array {key!r} in {path.name} holds Python objects, which need pickle. Save numbers only."
        )
    if dtype.name not in _DTYPES.split():
        raise StoreError(
            f"The array {key!r} in {path.name} has the type {dtype}, which a tensor cannot have."
        )
    return math.prod(shape) * dtype.itemsize


def read_mnist(folder: Path) -> Arrays:
    """The four IDX files, compressed or not, anywhere beneath a folder."""
    for split, prefix in (("train", "train"), ("test", "t10k")):
        images = _read_idx(_find(folder, f"{prefix}-images[-.]idx3-ubyte"), 3)
        labels = _read_idx(_find(folder, f"{prefix}-labels[-.]idx1-ubyte"), 1)
        if len(images) != len(labels):
            raise StoreError(f"The {prefix} files have {len(images):,} images but {len(labels):,} labels.")
        yield f"{split}_images", images
        yield f"{split}_labels", labels.astype(np.int64)


def _find(folder: Path, pattern: str) -> Path:
    found = [path for suffix in ("", ".gz") for path in folder.rglob(pattern + suffix) if path.is_file()]
    if not found:
        raise StoreError(f"There is no {pattern.replace('[-.]', '-')} or its .gz in {folder}.")
    if len(places := sorted({str(path.parent) for path in found})) > 1:
        raise StoreError(f"{found[0].name} is in several folders: {', '.join(places[:3])}. Name one of them.")
    return found[0]


def _read_idx(path: Path, dimensions: int) -> NDArray[np.uint8]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(_MAX_STANDARD_BYTES)
    except _DAMAGE as error:
        raise StoreError(f"{path.name} cannot be read: {error}.") from None
    start = 4 + 4 * dimensions
    if data[:4] != bytes([0, 0, 8, dimensions]) or len(data) < start:
        raise StoreError(f"{path.name} is not an IDX file of bytes in {dimensions} dimensions.")
    shape = struct.unpack_from(f">{dimensions}I", data, 4)
    if math.prod(shape) != len(data) - start:
        raise StoreError(
            f"{path.name} should hold {math.prod(shape):,} values, and has {len(data) - start:,}."
        )
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


def read_cifar(source: Path) -> Arrays:
    """The binary version: its archive, or a folder with that archive or its contents."""
    files = _cifar_files(next(source.glob("cifar-10-binary.tar.gz"), source))
    for split, names in _CIFAR_BATCHES.items():
        for name in names:
            if name not in files:
                raise StoreError(
                    f"{source} has no {name}. Use CIFAR-10's binary version, cifar-10-binary.tar.gz: "
                    "the Python version is pickled, and the server never unpickles."
                )
            if not files[name] or len(files[name]) % _CIFAR_RECORD:
                raise StoreError(f"{name} is cut short: it should hold records of {_CIFAR_RECORD:,} bytes.")
        records = np.frombuffer(b"".join(map(files.pop, names)), np.uint8).reshape(-1, _CIFAR_RECORD)
        yield (
            f"{split}_images",
            np.ascontiguousarray(records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)),
        )
        yield f"{split}_labels", records[:, 0].astype(np.int64)


def _cifar_files(source: Path) -> dict[str, bytes]:
    wanted = {name for names in _CIFAR_BATCHES.values() for name in names}
    files = {}
    try:
        if source.is_dir():
            for path in source.rglob("*.bin"):
                if path.name in wanted:
                    with path.open("rb") as loose:
                        files[path.name] = loose.read(_MAX_STANDARD_BYTES)
            return files
        with tarfile.open(source) as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                if name in wanted and member.isfile() and (file := archive.extractfile(member)):
                    files[name] = file.read(_MAX_STANDARD_BYTES)
    except _DAMAGE as error:
        raise StoreError(f"{source.name} cannot be read: {' '.join(str(error).split())}.") from None
    return files
