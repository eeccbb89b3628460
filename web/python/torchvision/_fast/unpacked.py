"""Pictures whose files stand for members of an archive on the server. The engine reads and decodes them."""

import functools
import os
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from torchvision._fast.steps import Step, transform_samples
from torchvision.image import Sample

from torchyard_client.core.dispatch import query
from torchyard_client.core.handle import new_remote
from torchyard_client.core.internals import id_of
from torchyard_client.core.keys import Loose
from torchyard_client.downloads import saving
from torchyard_client.downloads.saving import Stored
from torchyard_client.transport.catching import could_catch

_DECODING_ERRORS = ("OSError", "SyntaxError", "ValueError")


class _Picture(NamedTuple):
    archive: Any
    start: int
    size: tuple[int, int]


@functools.cache
def _on_engine(archive: Stored, allows_truncated: bool) -> Any:
    pictures = new_remote()
    arguments = archive.store, archive.name, archive.size, allows_truncated, id_of(pictures)
    query("keep_unpacked_pictures", *map(Loose, arguments))
    return pictures


def _find(path: Any) -> _Picture | None:
    if saving.disk is None or not isinstance(path, str | os.PathLike):
        return None
    if (found := saving.disk.picture_at(os.fsdecode(path))) is None:
        return None
    archive, file, size = found
    allows_truncated = bool(getattr(sys.modules.get("PIL.ImageFile"), "LOAD_TRUNCATED_IMAGES", False))
    return _Picture(_on_engine(archive, allows_truncated), file.start, size)


def load(path: Any) -> Sample | None:
    if (picture := _find(path)) is None:
        return None
    if could_catch(_DECODING_ERRORS):
        query("check_picture", picture.archive, Loose(picture.start))
    return Sample(picture.archive, picture.start, (3, *picture.size))


def batch(paths: Iterable[Any], steps: list[Step]) -> Any:
    """None unless all are from one archive."""
    pictures: list[_Picture] = []
    for picture in map(_find, paths):
        if picture is None or (pictures and picture.archive is not pictures[0].archive):
            return None
        pictures.append(picture)
    sizes = {picture.size for picture in pictures}
    must_wait = could_catch(_DECODING_ERRORS)
    size = sizes.pop() if len(sizes) == 1 else None
    return transform_samples(pictures[0].archive, [each.start for each in pictures], size, steps, must_wait)
