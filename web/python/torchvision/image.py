"""Stands in for a PIL image whose pixels are on the engine.

It goes through transforms without being fetched. `numpy.asarray` and matplotlib fetch it. Any other use makes
one of Pillow's images of the fetched pixels, and from then on this is only a way to that one.
"""

import io
import os
import sys
from collections.abc import Sequence
from typing import Any

from torchvision._fast import steps as _steps
from torchvision._fast.steps import Shape, Step

from torchyard_client.core import creation, reading
from torchyard_client.core.values import DTYPES
from torchyard_client.files.png import encode_png

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
# Libraries probe for these to tell arrays from images, which should not load Pillow.
_NOT_OF_AN_IMAGE = ("shape", "dtype", "ndim", "to_numpy", "values", "mask", "to", "numpy", "pixels")


def pillows_class() -> Any:
    return getattr(sys.modules.get("PIL.Image"), "Image", None)


def upload(picture: Any) -> Any:
    """One of Pillow's images, of a byte a channel, as a C x H x W tensor."""
    shape = (picture.height, picture.width, len(picture.getbands()))
    return creation.from_bytes(picture.tobytes(), DTYPES["uint8"], shape).permute(2, 0, 1)


class Image:
    _pillow: Any = None

    def __init__(self, pixels: Any) -> None:
        self._pixels = pixels

    @property
    def pixels(self) -> Any:
        """A uint8 tensor, C x H x W."""
        return self._on_engine() if self._pillow is None else upload(self._pillow)

    def _on_engine(self) -> Any:
        return self._pixels

    def _shape_on_engine(self) -> Sequence[int]:
        return self._pixels.shape  # type: ignore[no-any-return]

    def _transformed(self, steps: Sequence[Step]) -> Any:
        return _steps.transform_image(self.pixels, True, steps)

    @property
    def mode(self) -> str:
        return MODES[self._shape_on_engine()[0]] if self._pillow is None else str(self._pillow.mode)

    @property
    def size(self) -> tuple[int, ...]:
        return tuple(self._shape_on_engine()[:0:-1] if self._pillow is None else self._pillow.size)

    width = property(lambda self: self.size[0])
    height = property(lambda self: self.size[1])
    __class__ = property(lambda self: pillows_class() or type(self))
    """So that `isinstance` takes it for one of Pillow's."""

    def __repr__(self) -> str:
        return f"<torchvision.image.Image image mode={self.mode} size={self.width}x{self.height}>"

    def _repr_png_(self) -> bytes:
        self.save(file := io.BytesIO(), "png")
        return file.getvalue()

    def getbands(self) -> tuple[str, ...]:
        return tuple(self.mode)

    def tobytes(self, *args: Any) -> bytes:
        if args or self._pillow is not None:
            return bytes(self.to_pillow().tobytes(*args))
        return reading.read_bytes(self.pixels.permute(1, 2, 0))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        array = np.frombuffer(self.tobytes(), np.uint8).reshape(self.height, self.width, len(self.mode))
        return np.array(array[..., 0] if self.mode == "L" else array, dtype)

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
            return self.copy()
        name, keywords = ("to_rgb", {}) if mode == "RGB" else ("grayscale", {"channels": 1})
        return Image(self._transformed([Step(name, keywords, Shape.DERIVED)]))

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
        """A copy."""
        import PIL.Image

        if self._pillow is not None:
            return self._pillow.copy()
        return PIL.Image.frombytes(self.mode, (self.width, self.height), self.tobytes())

    def __getattr__(self, name: str) -> Any:
        is_private = name.startswith("__") or (name.startswith("_") and not hasattr(pillows_class(), name))
        if is_private or name in _NOT_OF_AN_IMAGE:
            raise AttributeError(f"'Image' object has no attribute '{name}'")
        if self._pillow is None:
            self._pillow = self.to_pillow()
        return getattr(self._pillow, name)


class Sample(Image):
    """An image of a data set. Picking it out and transforming it are one call."""

    def __init__(self, source: Any, index: int, shape: tuple[Any, ...]) -> None:
        self._source, self._index, self._known_shape = source, index, shape

    def _on_engine(self) -> Any:
        if "_pixels" not in vars(self):
            self._pixels = self._transformed([])
        return self._pixels

    def _shape_on_engine(self) -> Sequence[int]:
        return self._known_shape

    def _transformed(self, steps: Sequence[Step]) -> Any:
        if self._pillow is not None:
            return super()._transformed(steps)
        return _steps.transform_samples(self._source, self._index, self._known_shape[1:], steps)
