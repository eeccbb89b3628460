"""`torch.ops.image`, on which `torchvision.io` stands: files are read here, and Pillow decodes and encodes them."""

import functools
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torchvision import image

from torchyard_client.core import creation, reading

_MODES = (None, "L", "LA", "RGB", "RGBA")  # by the values of `ImageReadMode`


def _tensor_of(content: bytes) -> Any:
    return creation.from_bytes(content, torch.uint8, (len(content),))


def _bytes_of(data: Any) -> bytes:
    if data.dtype is not torch.uint8 or data.ndim != 1:
        raise RuntimeError(
            f"Encoded data is a 1-dimensional uint8 tensor, not {data.dtype} {list(data.shape)}"
        )
    return reading.read_bytes(data)


def _read(path: Any) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise RuntimeError(str(error)) from None


def _decode(content: bytes, formats: list[str] | None, mode: int, upright: bool) -> Any:
    import PIL.Image
    import PIL.ImageOps
    import PIL.ImageSequence

    try:
        picture: Any = PIL.Image.open(io.BytesIO(content), formats=formats)
    except PIL.UnidentifiedImageError:
        raise RuntimeError(
            f"Unsupported image file. It is not {' or '.join(formats or ['a picture'])}"
        ) from None
    if picture.format == "GIF":
        frames = [image.upload(frame.convert("RGB")) for frame in PIL.ImageSequence.Iterator(picture)]
        return torch.stack(frames) if len(frames) > 1 else frames[0]
    if picture.mode[0] in "IF" or any(";16" in str(tile[3]) for tile in picture.tile):
        raise NotImplementedError("Torchyard decodes pictures of up to 8 bits a channel, and this has more")
    target = _MODES[mode] or {"1": "L"}.get(picture.mode)
    if target == "L":
        picture.draft("L", None)  # a JPEG's own gray, and not one computed from its colours
    if target is None and picture.mode == "CMYK":
        return 255 - image.upload(picture)  # as the file has it
    picture = PIL.ImageOps.exif_transpose(picture) if upright else picture
    return image.upload(picture.convert(target) if target else picture)


def _decode_data(formats: list[str] | None, data: Any, mode: int = 0, upright: bool = False) -> Any:
    return _decode(_bytes_of(data), formats, mode, upright)


def _encode(pixels: Any, format: str, **options: Any) -> Any:
    if pixels.dtype is not torch.uint8 or pixels.ndim != 3 or len(pixels) not in (1, 3):
        raise RuntimeError(
            f"A picture is encoded from a uint8 tensor of 1 or 3 x H x W, not {pixels.dtype} {list(pixels.shape)}"
        )
    image.Image(pixels).save(file := io.BytesIO(), format, **options)
    return _tensor_of(file.getvalue())


OPERATORS: dict[str, Callable[..., Any]] = {
    "read_file": lambda path: _tensor_of(_read(path)),
    "write_file": lambda path, data: Path(path).write_bytes(_bytes_of(data)),
    "decode_image": functools.partial(_decode_data, None),
    **{
        f"decode_{name.lower()}": functools.partial(_decode_data, [name])
        for name in ("GIF", "JPEG", "PNG", "WEBP")
    },
    "decode_jpegs_cuda": lambda many, mode, device: [
        _decode_data(["JPEG"], data, mode).to(device) for data in many
    ],
    "encode_png": lambda pixels, compression_level: _encode(pixels, "png"),
    "encode_jpeg": lambda pixels, quality: _encode(pixels, "jpeg", quality=quality),
    "encode_jpegs_cuda": lambda many, quality: [
        _encode(each, "jpeg", quality=quality).to(each.device) for each in many
    ],
}


def patch(module: Any) -> None:
    """A file that is named by its path is decoded here, without going to the engine and back first."""

    def by_path(own: Any) -> Any:
        def decode(path: Any, mode: Any = "UNCHANGED", apply_exif_orientation: bool = False) -> Any:
            wanted = module.ImageReadMode[mode.upper()] if isinstance(mode, str) else mode
            return _decode(_read(path), None, wanted.value, apply_exif_orientation)

        @functools.wraps(own)
        def read(*args: Any, **kwargs: Any) -> Any:
            return (decode if args and not torch.is_tensor(args[0]) else own)(*args, **kwargs)

        return read

    module.read_image, module.decode_image = by_path(module.read_image), by_path(module.decode_image)
