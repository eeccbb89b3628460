"""Reads stored files (`torchyard.wire.stored`). A confined engine cannot open them, so the server sends each piece."""

import io
import os
import warnings
from collections.abc import Iterator

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.tensors.values import memory_of
from torchyard.wire import replicas, unpacked
from torchyard.wire.stored import DISK, HUB_BLOB, PIECE_BYTES

_WIDEST_ELEMENT = 8


class StoredFile:
    def __init__(self, context: Context, store: str, name: str) -> None:
        if (store == DISK) != context.is_beside_script:
            raise PermissionError(f"This engine reads no files from the store {store!r:.50}")
        self._context, self._store, self._name = context, store, name

    def pieces(self, start: int, count: int) -> Iterator[bytes]:
        """At least one, so that even a read of nothing shows whether the run may have the file."""
        _check_range(start, count)
        for at in range(start, start + max(count, 1), PIECE_BYTES):
            wanted = min(PIECE_BYTES, start + count - at)
            piece = self._piece(at, wanted)
            if len(piece) != wanted:
                raise _too_short(start + count)
            yield piece

    def read(self, start: int, count: int) -> bytes:
        return b"".join(self.pieces(start, count))

    def tensor(self, start: int, count: int, *, may_map: bool = False) -> torch.Tensor:
        """Of bytes, in the host's memory.

        Only Hugging Face's blobs are mapped, as safetensors maps every file. Any other may be written
        over while its tensors live.
        """
        _check_range(start, count)
        if self._store != DISK:
            data, at = torch.empty(count, dtype=torch.uint8), 0
            view = memory_of(data)
            for piece in self.pieces(start, count):
                view[at : (at := at + len(piece))] = piece
            return data
        with open(self._name, "rb") as file:
            if start + count > os.fstat(file.fileno()).st_size:
                raise _too_short(start + count)
            if (
                may_map
                and count >= PIECE_BYTES
                and not start % _WIDEST_ELEMENT
                and HUB_BLOB.fullmatch(self._name)
            ):
                return _mapped(self._name, start, count)
            data = torch.empty(count, dtype=torch.uint8)
            file.seek(start)
            if file.readinto(memory_of(data)) != count:
                raise _too_short(start + count)
            return data

    def _piece(self, start: int, count: int) -> bytes:
        if self._store == DISK:
            with open(self._name, "rb") as file:
                return os.pread(file.fileno(), count, start)
        try:
            return bytes(
                self._context.open_channel().ask(replicas.READ, self._store, self._name, start, count)
            )
        except replicas.ReplicaError as error:
            raise OSError(str(error)) from None


def _check_range(start: int, count: int) -> None:
    if not all(type(number) is int and 0 <= number < 2**60 for number in (start, count)):
        raise ValueError(f"{count!r:.30} bytes from {start!r:.30} are no part of a file")


def _too_short(end: int) -> EOFError:
    return EOFError(f"The file ends before byte {end:,}")


def _mapped(path: str, start: int, count: int) -> torch.Tensor:
    """A private mapping. Python's own would hold a descriptor for each tensor."""
    whole = torch.UntypedStorage.from_file(path, False, start + count)
    return torch.empty(0, dtype=torch.uint8).set_(whole[start : start + count])


class UnpackedPictures:
    """The pictures of an unpacked archive, by their starts. Each is decoded at each use, as `ImageFolder` does."""

    def __init__(self, file: StoredFile, size: int, allows_truncated: bool) -> None:
        self._file, self._allows_truncated = file, allows_truncated
        self._sizes = {start: count for start, count, _, _ in unpacked.read_index(file.read, size).pictures}

    def __getitem__(self, start: int) -> torch.Tensor:
        from PIL import Image, ImageFile

        ImageFile.LOAD_TRUNCATED_IMAGES = self._allows_truncated
        content = io.BytesIO(self._file.read(start, self._sizes[start]))
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(content, formats=unpacked.DECODERS) as opened,
        ):
            picture = opened.convert("RGB")
        pixels = torch.frombuffer(bytearray(picture.tobytes()), dtype=torch.uint8)
        return pixels.view(picture.height, picture.width, 3).permute(2, 0, 1)
