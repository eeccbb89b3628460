"""Decodes a folder of pictures once, for every run to map."""

import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from torchyard.datasets.store import MAX_BYTES, Draft
from torchyard.db import StoreError
from torchyard.wire.datasets import PIXELS
from torchyard.wire.unpacked import DECODERS, MAX_PIXELS, PICTURE_SUFFIXES

MAX_PICTURES = 200_000
MAX_DEPTH = 8
MAX_PATH_LIST_BYTES = 12 * 2**20

_NAMED = 5


def add_pictures(
    draft: Draft, folder: Path, *, size: int | None, skip_bad: bool, say: Callable[[str], None]
) -> None:
    """`size` shrinks each picture's shorter side to that many pixels. `say` hears of what is left out."""
    paths, sizes, bad = [], [], []
    with (draft.folder / PIXELS).open("wb") as pixels:
        for count, path in enumerate(found := _list_pictures(folder, say), 1):
            try:
                picture = _decode(folder / path, size)
            except Exception as error:  # decoders raise all sorts
                bad.append(f"{path} ({_reason(error)})")
                continue
            if pixels.tell() + 3 * picture.width * picture.height > MAX_BYTES:
                raise StoreError(
                    f"Decoded, the first {count:,} pictures are over the limit of {MAX_BYTES / 2**30:g} GiB. "
                    "Shrink them with --size, for example --size 256."
                )
            pixels.write(picture.tobytes())
            paths.append(path)
            sizes.append((picture.height, picture.width))
            if count % 2000 == 0:
                say(f"Decoded {count:,} of {len(found):,} pictures.")
    if bad and not (skip_bad and paths):
        advice = " Mend or delete them, or pass --skip-bad." if paths else ""
        raise StoreError(f"{len(bad):,} of {len(found):,} pictures cannot be read: {_some(bad)}.{advice}")
    if bad:
        say(f"Left out {len(bad):,} that cannot be read: {_some(bad)}.")
    draft.manifest = {"format": draft.manifest["format"], "kind": "pictures", "paths": paths, "sizes": sizes}


def _list_pictures(folder: Path, say: Callable[[str], None]) -> list[str]:
    pictures, others, loose = [], [], []
    for path in _walk(folder, (), say):
        if not path.lower().endswith(PICTURE_SUFFIXES):
            others.append(path)
        elif "/" not in path:
            loose.append(path)
        else:
            pictures.append(path)
        if len(pictures) > MAX_PICTURES:
            raise StoreError(f"{folder} has more than the limit of {MAX_PICTURES:,} pictures.")
    if not pictures:
        found = (
            "Its pictures lie directly in it" if loose else f"It has no {', '.join(PICTURE_SUFFIXES)} file"
        )
        raise StoreError(
            f"{folder} should hold a folder of pictures for each class, such as cats/1.jpg. {found}."
        )
    if sum(len(os.fsencode(path)) for path in pictures) > MAX_PATH_LIST_BYTES:
        raise StoreError(
            f"The pictures' paths add up to more than {MAX_PATH_LIST_BYTES >> 20} MiB. Shorten them."
        )
    if others:
        say(f"Left out {len(others):,} files that are not pictures: {_some(others)}.")
    if loose:
        say(f"Left out {len(loose):,} pictures that are in no class's folder: {_some(loose)}.")
    return pictures


def _walk(folder: Path, above: tuple[Path, ...], say: Callable[[str], None]) -> Iterator[str]:
    """Each file's path within the folder. Links are followed, as ImageFolder follows them."""
    if folder.resolve() in above:
        raise StoreError(f"{folder} is a link to a folder that contains it. Remove the link.")
    if len(above) > MAX_DEPTH:
        raise StoreError(f"{folder} lies deeper than the limit of {MAX_DEPTH} folders.")
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "__MACOSX"))]
    if above and not entries:
        say(f"Left out the empty folder {folder}.")
    for path in entries:
        if not path.name.isprintable():
            raise StoreError(f"The name {str(path)!a} is not printable text in UTF-8. Rename it.")
        if path.is_dir():
            yield from (f"{path.name}/{inner}" for inner in _walk(path, (*above, folder.resolve()), say))
        else:
            yield path.name


def _decode(path: Path, size: int | None) -> Image.Image:
    if not path.is_file():
        raise ValueError("a broken link, or no ordinary file")
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=DECODERS) as opened:
        if opened.width * opened.height > MAX_PIXELS:
            raise ValueError(f"{opened.width} by {opened.height} is over the limit of {MAX_PIXELS:,} pixels")
        picture = opened.convert("RGB")
    if size is None or min(picture.size) <= size:
        return picture
    width, height = (size * side // min(picture.size) for side in picture.size)
    return picture.resize((width, height), Image.Resampling.BILINEAR)


def _reason(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not a picture, whatever its name says"
    return str(getattr(error, "strerror", None) or error)


def _some(items: list[str]) -> str:
    return ", ".join(items[:_NAMED]) + (f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else "")
