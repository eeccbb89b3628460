"""The transforms as functions. A new position, angle or factor costs no round trip."""

import numbers
import operator
from typing import Any

import torch
from torch._refusals import missing_from
from torchvision._steps import Shape, Step
from torchvision.image import apply
from torchvision.transforms import _arguments, _colours, _conversions, _geometry
from torchvision.transforms._arguments import InterpolationMode


def get_dimensions(img: Any) -> list[int]:
    """Channels, height, width."""
    if torch.is_tensor(img):
        return [1, *img.shape][-3:]
    return [len(img.getbands()), img.height, img.width]


def get_image_size(img: Any) -> list[int]:
    """Width, height."""
    return get_dimensions(img)[:0:-1]


def get_image_num_channels(img: Any) -> int:
    return get_dimensions(img)[0]


def to_tensor(pic: Any) -> Any:
    return _conversions.ToTensor()(pic)


def pil_to_tensor(pic: Any) -> Any:
    return _conversions.PILToTensor()(pic)


def to_pil_image(pic: Any, mode: str | None = None) -> Any:
    return _conversions.ToPILImage(mode)(pic)


def convert_image_dtype(image: Any, dtype: Any = torch.float32) -> Any:
    return _conversions.ConvertImageDtype(dtype)(image)


def normalize(tensor: Any, mean: Any, std: Any, inplace: bool = False) -> Any:
    return _conversions.Normalize(mean, std, inplace)(tensor)


def resize(
    img: Any,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:
    return _geometry.Resize(size, interpolation, max_size, antialias)(img)


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    return _geometry.Pad(padding, fill, padding_mode)(img)


def _crop(top: int, left: int, height: int, width: int, loose: tuple[str, ...]) -> Step:
    keywords = {
        "top": operator.index(top),
        "left": operator.index(left),
        "size": _arguments.pair((height, width)),
    }
    return Step("crop", keywords, Shape.FIXED, loose=loose)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    return apply(img, [_crop(top, left, height, width, ("top", "left"))])


def center_crop(img: Any, output_size: Any) -> Any:
    return _geometry.CenterCrop(output_size)(img)


def resized_crop(
    img: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> Any:
    (resizing,) = _geometry.Resize(size, interpolation, antialias=antialias).steps()
    loose = ("top", "left", "size") if resizing.shape is Shape.FIXED else ("top", "left")
    return apply(img, [_crop(top, left, height, width, loose), resizing])


def hflip(img: Any) -> Any:
    return apply(img, [Step("flip", {"dim": -1})])


def vflip(img: Any) -> Any:
    return apply(img, [Step("flip", {"dim": -2})])


def rotate(
    img: Any,
    angle: float,
    interpolation: Any = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Any = None,
    fill: Any = None,
) -> Any:
    keywords = _geometry.sampling(interpolation, center, fill) | {
        "angle": float(angle),
        "expand": bool(expand),
    }
    return apply(img, [Step("rotate", keywords, Shape.DERIVED, loose=() if expand else ("angle",))])


def affine(
    img: Any,
    angle: float,
    translate: Any,
    scale: float,
    shear: Any,
    interpolation: Any = InterpolationMode.NEAREST,
    fill: Any = None,
    center: Any = None,
) -> Any:
    shear = [shear, 0.0] if isinstance(shear, numbers.Real) else list(shear) * (2 // len(shear))
    if scale <= 0 or len(translate) != 2 or len(shear) != 2:
        raise ValueError(
            "affine takes a scale above zero, two values to translate by, and one or two to shear by"
        )
    motion = {"angle": angle, "translate": translate, "scale": scale, "shear": shear}
    keywords = _geometry.sampling(interpolation, center, fill)
    keywords |= {name: _arguments.floats(value) for name, value in motion.items()}
    return apply(img, [Step("affine", keywords, loose=tuple(motion))])


def rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    return _colours.Grayscale(num_output_channels)(img)


to_grayscale = rgb_to_grayscale


def _adjust(img: Any, quality: str, factor: float) -> Any:
    if not (abs(factor) <= 0.5 if quality == "hue" else factor >= 0):
        allowed = "in [-0.5, 0.5]" if quality == "hue" else "non-negative"
        raise ValueError(f"{quality}_factor ({factor}) is not {allowed}.")
    return apply(img, [Step(quality, {"factor": float(factor)}, loose=("factor",))])


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    return _adjust(img, "brightness", brightness_factor)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    return _adjust(img, "contrast", contrast_factor)


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    return _adjust(img, "saturation", saturation_factor)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    return _adjust(img, "hue", hue_factor)


def gaussian_blur(img: Any, kernel_size: Any, sigma: Any = None) -> Any:
    sides = _arguments.kernel(kernel_size)
    spreads = [0.15 * side + 0.35 for side in sides] if sigma is None else _arguments.floats(sigma)
    spreads = spreads if isinstance(spreads, list) else [spreads]
    if min(spreads) <= 0:
        raise ValueError(f"sigma should be above zero, not {sigma!r}")
    return apply(
        img, [Step("blur", {"kernel_size": sides, "sigma": [spreads[0], spreads[-1]]}, loose=("sigma",))]
    )


__getattr__ = missing_from(__name__)
