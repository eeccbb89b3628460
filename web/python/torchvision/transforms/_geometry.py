"""Transforms that move pixels."""

from collections.abc import Sequence
from typing import Any

import torch
from torchvision._steps import Shape, Step
from torchvision.transforms import _arguments
from torchvision.transforms._arguments import InterpolationMode, floats, interval, pair
from torchvision.transforms._base import Transform


class Resize(Transform):
    def __init__(
        self,
        size: Any,
        interpolation: Any = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        if len(_arguments.ints(size, "size", (1, 2))) == 2 and max_size is not None:
            raise ValueError("max_size only goes with a size that is one number, the shorter side's length")
        self.size = size
        self.interpolation = _arguments.interpolation(interpolation)
        self.max_size = max_size
        self.antialias = antialias

    def steps(self) -> list[Step]:
        size = _arguments.ints(self.size, "size", (1, 2))
        keywords = _resizing(self, size) | {"max_size": self.max_size}
        return [Step("resize", keywords, Shape.FIXED if len(size) == 2 else Shape.DERIVED)]


def _resizing(transform: Any, size: Sequence[int]) -> dict[str, Any]:
    mode = transform.interpolation.value
    return {"size": size, "interpolation": mode, "antialias": bool(transform.antialias), "v2": transform._v2}


class CenterCrop(Transform):
    def __init__(self, size: Any) -> None:
        super().__init__()
        self.size = pair(size)

    def steps(self) -> list[Step]:
        return [Step("center_crop", {"size": pair(self.size)}, Shape.FIXED)]


class Pad(Transform):
    def __init__(self, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> None:
        super().__init__()
        _arguments.padding(padding)
        self.padding, self.fill, self.padding_mode = padding, fill, _arguments.padding_mode(padding_mode)

    def steps(self) -> list[Step]:
        keywords = {
            "padding": _arguments.padding(self.padding),
            "fill": floats(self.fill),
            "mode": self.padding_mode,
        }
        return [Step("pad", keywords, Shape.DERIVED)]


class RandomCrop(Transform):
    def __init__(
        self,
        size: Any,
        padding: Any = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__()
        _arguments.padding(padding or 0)
        self.size, self.padding, self.pad_if_needed = pair(size), padding, pad_if_needed
        self.fill, self.padding_mode = fill, _arguments.padding_mode(padding_mode)

    def steps(self) -> list[Step]:
        keywords = {
            "size": pair(self.size),
            "padding": _arguments.padding(self.padding or 0),
            "if_needed": bool(self.pad_if_needed),
            "fill": floats(self.fill),
            "mode": self.padding_mode,
            "v2": self._v2,
        }
        return [Step("random_crop", keywords, Shape.FIXED, random=True)]

    @staticmethod
    def get_params(img: Any, output_size: Sequence[int]) -> tuple[int, ...]:
        """Top, left, height and width, for `functional.crop`."""
        size = img.shape[-2:] if torch.is_tensor(img) else img.size[::-1]
        spare = [have - want for have, want in zip(size, output_size, strict=True)]
        if min(spare) < 0:
            raise ValueError(
                f"Required crop size {output_size} is larger than input image size {tuple(size)}"
            )
        corner = (
            torch.cat([torch.randint(each + 1, (1,)) for each in spare]).tolist() if any(spare) else spare
        )
        return (*corner, *output_size)


class RandomResizedCrop(Transform):
    def __init__(
        self,
        size: Any,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size, self.scale, self.ratio = pair(size), interval(scale, "scale"), interval(ratio, "ratio")
        self.interpolation, self.antialias = _arguments.interpolation(interpolation), antialias

    def steps(self) -> list[Step]:
        keywords = _resizing(self, pair(self.size)) | {"scale": self.scale, "ratio": self.ratio}
        return [Step("random_resized_crop", keywords, Shape.FIXED, random=True)]


class _RandomFlip(Transform):
    _dim: int

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = _arguments.probability(p)

    def steps(self) -> list[Step]:
        return [Step("random_flip", {"dim": self._dim, "p": self.p}, random=True)]


class RandomHorizontalFlip(_RandomFlip):
    _dim = -1


class RandomVerticalFlip(_RandomFlip):
    _dim = -2


def sampling(interpolation: Any, center: Any, fill: Any) -> dict[str, Any]:
    """The keywords that rotations and affine transforms share."""
    mode = _arguments.interpolation(interpolation).value
    return {"interpolation": mode, "center": floats(center), "fill": floats(fill)}


class RandomRotation(Transform):
    def __init__(
        self,
        degrees: Any,
        interpolation: Any = InterpolationMode.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Any = 0,
    ) -> None:
        super().__init__()
        self.degrees, self.interpolation = (
            interval(degrees, "degrees"),
            _arguments.interpolation(interpolation),
        )
        self.expand, self.center, self.fill = expand, center, fill

    def steps(self) -> list[Step]:
        keywords = sampling(self.interpolation, self.center, self.fill)
        keywords |= {"degrees": self.degrees, "expand": bool(self.expand)}
        return [Step("random_rotation", keywords, Shape.RANDOM if self.expand else Shape.SAME, random=True)]

    @staticmethod
    def get_params(degrees: Sequence[float]) -> float:
        return float(torch.empty(1).uniform_(float(degrees[0]), float(degrees[1])))


class RandomAffine(Transform):
    def __init__(
        self,
        degrees: Any,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Any = None,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Any = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        if translate is not None and (len(translate) != 2 or not all(0 <= part <= 1 for part in translate)):
            raise ValueError(f"translate should be two numbers between 0 and 1, not {translate!r}")
        if scale is not None and min(interval(scale, "scale")) <= 0:
            raise ValueError(f"scale should be two numbers above zero, not {scale!r}")
        self.degrees, self.translate, self.scale = interval(degrees, "degrees"), translate, scale
        self.shear = None if shear is None else interval(shear, "shear", (2, 4))
        self.interpolation, self.fill, self.center = _arguments.interpolation(interpolation), fill, center

    def steps(self) -> list[Step]:
        keywords = sampling(self.interpolation, self.center, self.fill)
        keywords |= {name: floats(getattr(self, name)) for name in ("degrees", "translate", "scale", "shear")}
        return [Step("random_affine", keywords, random=True)]
