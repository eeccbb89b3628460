"""The functions of `transforms.functional` that are one call. A new position, angle or factor costs no round trip.

Each function here takes whether it is v2's, and then torchvision's arguments but for the image. It gives steps.
"""

import functools
import inspect
import numbers
import operator
from collections.abc import Callable
from typing import Any

import torch
from torchvision import image
from torchvision._fast import applying, arguments, lazy_imports
from torchvision._fast.arguments import floats, pair, require
from torchvision._fast.steps import Shape, Step

Describer = Callable[..., list[Step]]


def to_tensor(v2: bool) -> list[Step]:
    return [Step("to_tensor", {"v2": v2}, Shape.DERIVED, pil=False)]


def pil_to_tensor(v2: bool) -> list[Step]:
    return [Step("pil_to_tensor", {"v2": v2}, Shape.DERIVED, pil=False)]


def to_pil_image(v2: bool, mode: str | None = None) -> list[Step]:
    require(mode is None or mode in image.MODES.values())
    return [Step("to_pil", {"v2": v2, "mode": mode}, Shape.DERIVED, pil=True, marked=False)]


def to_dtype(v2: bool, dtype: Any = torch.float32, scale: bool = False) -> list[Step]:
    require(isinstance(dtype, torch.dtype))
    return [Step("convert", {"dtype": dtype.name, "scale": bool(scale), "v2": v2}, Shape.DERIVED)]


def convert_image_dtype(v2: bool, dtype: Any = torch.float32) -> list[Step]:
    return to_dtype(v2, dtype, scale=True)


def normalize(v2: bool, mean: Any, std: Any, inplace: bool = False) -> list[Step]:
    return [Step("normalize", {"mean": floats(mean), "std": floats(std)}, in_place=inplace)]


def resize(
    v2: bool, size: Any, interpolation: Any = "bilinear", max_size: int | None = None, antialias: Any = True
) -> list[Step]:
    keywords = arguments.resizing(size, interpolation, antialias, v2)
    is_fixed = len(keywords["size"]) == 2
    require(max_size is None or not is_fixed)
    return [Step("resize", keywords | {"max_size": max_size}, Shape.FIXED if is_fixed else Shape.DERIVED)]


def pad(v2: bool, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> list[Step]:
    return [Step("pad", arguments.padding(padding, fill, padding_mode), Shape.DERIVED)]


def crop(v2: bool, top: int, left: int, height: int, width: int) -> list[Step]:
    keywords = {"top": operator.index(top), "left": operator.index(left), "size": pair((height, width))}
    return [Step("crop", keywords, Shape.FIXED, loose=("top", "left"))]


def center_crop(v2: bool, output_size: Any) -> list[Step]:
    return [Step("center_crop", {"size": pair(output_size)}, Shape.FIXED)]


def resized_crop(
    v2: bool,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = "bilinear",
    antialias: Any = True,
) -> list[Step]:
    (cropping,) = crop(v2, top, left, height, width)
    (resizing,) = resize(v2, size, interpolation, antialias=antialias)
    if resizing.shape is Shape.FIXED:
        cropping = cropping._replace(loose=("top", "left", "size"))
    return [cropping, resizing]


def rotate(
    v2: bool,
    angle: float,
    interpolation: Any = "nearest",
    expand: bool = False,
    center: Any = None,
    fill: Any = None,
) -> list[Step]:
    keywords = arguments.sampling(interpolation, center, fill) | {
        "angle": float(angle),
        "expand": bool(expand),
    }
    return [Step("rotate", keywords, Shape.DERIVED, loose=() if expand else ("angle",))]


def affine(
    v2: bool,
    angle: float,
    translate: Any,
    scale: float,
    shear: Any,
    interpolation: Any = "nearest",
    fill: Any = None,
    center: Any = None,
) -> list[Step]:
    shear = [shear, 0.0] if isinstance(shear, numbers.Real) else shear
    require(scale > 0 and len(translate) == len(shear) == 2)
    motion = {"angle": angle, "translate": translate, "scale": scale, "shear": shear}
    keywords = arguments.sampling(interpolation, center, fill)
    keywords |= {name: floats(value) for name, value in motion.items()}
    return [Step("affine", keywords, loose=tuple(motion))]


def rgb_to_grayscale(v2: bool, num_output_channels: int = 1) -> list[Step]:
    require(num_output_channels in (1, 3))
    return [Step("grayscale", {"channels": num_output_channels, "v2": v2}, Shape.DERIVED)]


def gaussian_blur(v2: bool, kernel_size: Any, sigma: Any = None) -> list[Step]:
    sides = pair(kernel_size)
    spreads = [0.15 * side + 0.35 for side in sides] if sigma is None else floats(sigma)
    spreads = spreads if isinstance(spreads, list) else [spreads]
    require(len(spreads) <= 2 and min(spreads) > 0 and all(side % 2 for side in sides))
    return [Step("blur", {"kernel_size": sides, "sigma": [spreads[0], spreads[-1]]}, loose=("sigma",))]


def _adjust(quality: str, v2: bool, *args: Any, **kwargs: Any) -> list[Step]:
    require(kwargs.keys() <= {f"{quality}_factor"})
    (factor,) = map(floats, [*args, *kwargs.values()])
    require(abs(factor) <= 0.5 if quality == "hue" else factor >= 0)
    return [Step(quality, {"factor": factor, "v2": v2}, loose=("factor",))]


def posterize(v2: bool, bits: int) -> list[Step]:
    require(type(bits) is int and 0 <= bits <= 8)
    return [Step("posterize", {"bits": bits, "v2": v2}, loose=("bits",))]


def _plain(name: str, **keywords: Any) -> Describer:
    return lambda v2: [Step(name, keywords)]


FUNCTIONS: dict[str, Describer] = {
    **{
        function.__name__: function
        for function in (
            affine, center_crop, convert_image_dtype, crop, gaussian_blur, normalize, pad, pil_to_tensor,
            posterize, resize, resized_crop, rgb_to_grayscale, rotate, to_dtype, to_pil_image, to_tensor,
        )
    },
    **{
        f"adjust_{quality}": functools.partial(_adjust, quality)
        for quality in ("brightness", "contrast", "saturation", "hue", "sharpness")
    },
    **dict.fromkeys(("hflip", "horizontal_flip"), _plain("flip", dim=-1)),
    **dict.fromkeys(("vflip", "vertical_flip"), _plain("flip", dim=-2)),
    "to_grayscale": rgb_to_grayscale,
    "invert": _plain("invert"),
    "solarize": lambda v2, threshold: [Step("solarize", {"threshold": floats(threshold)})],
    "autocontrast": lambda v2: [Step("autocontrast", {"v2": v2})],
    "equalize": lambda v2: [Step("equalize", {"v2": v2})],
}  # fmt: skip


def _shortcut(own: Callable[..., Any], describe: Describer, v2: bool) -> Callable[..., Any]:
    @functools.wraps(own)
    def function(*args: Any, **kwargs: Any) -> Any:
        if not args and (first := next(iter(inspect.signature(own).parameters))) in kwargs:
            args = (kwargs.pop(first),)
        if args and applying.is_image(args[0]) and _is_for_the_engine(args[0], describe):
            steps = arguments.described(describe, v2, *args[1:], **kwargs)
            if steps is not None:
                return applying.apply(args[0] if v2 else applying.unmarked(args[0]), steps)
        return own(*args, **kwargs)

    return function


def _is_for_the_engine(value: Any, describe: Describer) -> bool:
    """Other tensors become Pillow's images of modes that the engine lacks."""
    return (
        describe is not to_pil_image
        or not torch.is_tensor(value)
        or value.dtype is torch.uint8
        or (value.is_floating_point())
    )


def patch(module: Any) -> None:
    """`transforms.functional`, or v2's `_utils`, through which each of its functions finds its kernel."""
    if hasattr(module, "_get_kernel"):
        module._get_kernel = functools.partial(_get_kernel, module._get_kernel, module.tv_tensors.Image)
        return
    for name in FUNCTIONS.keys() & vars(module).keys():
        setattr(module, name, _shortcut(getattr(module, name), FUNCTIONS[name], False))


def _get_kernel(own: Any, marked: type, functional: Any, input_type: type, **options: Any) -> Any:
    kind = lazy_imports.Image if issubclass(input_type, lazy_imports.Image) else input_type
    kernel = own(functional, kind, **options)
    describe = FUNCTIONS.get(functional.__name__)
    return (
        _shortcut(kernel, describe, True)
        if describe and kind in (lazy_imports.Image, marked, torch.Tensor)
        else kernel
    )
