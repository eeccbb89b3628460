"""Stands in for a PIL image whose pixels are on the engine.

It goes through transforms without being fetched. `numpy.asarray` and matplotlib fetch it, and any other
method of a PIL image is that of a real one, made from the fetched pixels.
"""

import os
import weakref
from collections.abc import Sequence
from typing import Any

from torchvision import _steps
from torchvision._steps import Shape, Step

from torchyard_client.core import creation, reading
from torchyard_client.core.handle import Handle
from torchyard_client.core.values import DTYPES
from torchyard_client.files.png import encode_png

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}

_marked: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
marks_were_made = False


class Image:
    def __init__(self, pixels: Any) -> None:
        self._pixels = pixels

    @property
    def pixels(self) -> Any:
        """A uint8 tensor, C x H x W."""
        return self._pixels

    @property
    def _shape(self) -> tuple[int, int, int]:
        channels, height, width = self._pixels.shape
        return channels, height, width

    def _transformed(self, steps: Sequence[Step]) -> Any:
        return _steps.transform_image(self.pixels, True, steps)

    mode = property(lambda self: MODES[self._shape[0]])
    height = property(lambda self: self._shape[1])
    width = property(lambda self: self._shape[2])
    size = property(lambda self: (self.width, self.height))

    def __repr__(self) -> str:
        return f"<torchvision.image.Image image mode={self.mode} size={self.width}x{self.height}>"

    def getbands(self) -> tuple[str, ...]:
        return tuple(self.mode)

    def tobytes(self) -> bytes:
        return reading.read_bytes(self.pixels.permute(1, 2, 0))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        channels, height, width = self._shape
        array = np.frombuffer(self.tobytes(), np.uint8).reshape(height, width, channels)
        return np.array(array[..., 0] if channels == 1 else array, dtype)

    def copy(self) -> "Image":
        return Image(self.pixels)  # nothing ever writes to them

    def _sent_on(self) -> "Image":
        """As a DataLoader's worker hands it over: with the pixels that it has now."""
        return Image(self.pixels)

    def __reduce__(self) -> tuple[Any, ...]:
        return Image, (self.pixels,)

    def convert(self, mode: str | None = None, *args: Any, **kwargs: Any) -> Any:
        if args or kwargs or mode not in ("L", "RGB"):
            return self.to_pillow().convert(mode, *args, **kwargs)
        if mode == self.mode:
            return self
        step = (
            Step("to_rgb", {}, Shape.DERIVED)
            if mode == "RGB"
            else Step("grayscale", {"channels": 1}, Shape.DERIVED)
        )
        return Image(self._transformed([step]))

    def save(self, fp: Any, format: str | None = None, **options: Any) -> None:
        """PNG needs no Pillow."""
        is_path = isinstance(fp, str | os.PathLike)
        name = format or os.path.splitext(fp if is_path else getattr(fp, "name", ""))[1][1:]
        if name.lower() != "png":
            self.to_pillow().save(fp, format, **options)
            return
        content = encode_png(self.tobytes(), self.width, self.height, len(self.mode))
        if is_path:
            with open(fp, "wb") as file:
                file.write(content)
        else:
            fp.write(content)

    def to_pillow(self) -> Any:
        import PIL.Image

        return PIL.Image.frombytes(self.mode, self.size, self.tobytes())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in _NOT_OF_AN_IMAGE:
            raise AttributeError(f"'Image' object has no attribute '{name}'")
        if name in _IN_PLACE:
            raise AttributeError(f"Image.{name} would change a copy. Call it on the result of .to_pillow().")
        return getattr(self.to_pillow(), name)


# Libraries probe for these to tell arrays from images, which should not load Pillow.
_NOT_OF_AN_IMAGE = ("shape", "dtype", "ndim", "to_numpy", "values", "mask", "to", "numpy", "pixels")
_IN_PLACE = ("paste", "putpixel", "putdata", "putalpha", "thumbnail", "alpha_composite", "load", "im")


class Sample(Image):
    """An image of a data set. Picking it out and transforming it are one call."""

    def __init__(self, source: Any, index: int, shape: tuple[Any, ...]) -> None:
        self._source, self._index, self._known_shape = source, index, shape

    @property
    def pixels(self) -> Any:
        if "_pixels" not in vars(self):
            self._pixels = self._transformed([])
        return self._pixels

    @property
    def _shape(self) -> tuple[int, int, int]:
        return self._known_shape

    def _transformed(self, steps: Sequence[Step]) -> Any:
        return _steps.transform_samples(self._source, self._index, self._known_shape[1:], steps)


def is_pil(value: Any) -> bool:
    """Whether it is ours or Pillow's, without importing Pillow."""
    return isinstance(value, Image) or any(kind.__module__ == "PIL.Image" for kind in type(value).__mro__)


def as_image(picture: Any) -> Image:
    """Upload one of Pillow's images."""
    if isinstance(picture, Image):
        return picture
    if picture.mode not in MODES.values():
        raise NotImplementedError(
            f"Transforms in Torchyard take images of mode L, LA, RGB or RGBA, not {picture.mode}. "
            "Call .convert('RGB') first, or make a tensor of it through NumPy."
        )
    shape = (picture.height, picture.width, len(picture.mode))
    return Image(creation.from_bytes(picture.tobytes(), DTYPES["uint8"], shape).permute(2, 0, 1))


def apply(image: Any, steps: Sequence[Step]) -> Any:
    """Run steps on a tensor or a PIL image."""
    if is_pil(image):
        pil, result = True, as_image(image)._transformed(steps)
    elif isinstance(image, Handle):
        pil, result = False, _steps.transform_image(image, False, steps)
    else:
        raise TypeError(f"img should be PIL Image or Tensor. Got {type(image)}")
    if _steps.gives_pil(steps, pil):
        return Image(result)
    return mark_as_image(result) if _steps.gives_marked(steps, is_marked(image)) else result


def mark_as_image(tensor: Any) -> Any:
    """v2 tells the images of a sample from its other tensors by their class, and we by this mark."""
    global marks_were_made
    _marked[id(tensor)], marks_were_made = tensor, True
    return tensor


def is_marked(value: Any) -> bool:
    return id(value) in _marked
