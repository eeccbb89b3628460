"""Reads a picture from one of the script's own files, with Pillow."""

import enum
from typing import Any

from torch._refusals import missing_from
from torchvision.image import as_image


class ImageReadMode(enum.Enum):
    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4


def read_image(path: Any, mode: ImageReadMode | str = ImageReadMode.UNCHANGED) -> Any:
    """A uint8 tensor, C x H x W."""
    import PIL.Image

    wanted = ImageReadMode[mode.upper()] if isinstance(mode, str) else mode
    with PIL.Image.open(path) as picture:
        if picture.mode[0] in "IF" or any(";16" in str(tile[3]) for tile in picture.tile):
            raise NotImplementedError(
                f"read_image reads pictures of up to 8 bits a channel in Torchyard, and {path} has more"
            )
        target = (None, "L", "LA", "RGB", "RGBA")[wanted.value]
        if target == "L":
            picture.draft("L", None)  # a JPEG's own gray, and not one computed from its colours
        return as_image(picture.convert(target) if target else picture).pixels


decode_image = read_image
__getattr__ = missing_from(__name__)
