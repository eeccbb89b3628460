"""Transforms that change colours."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from torchvision._steps import Shape, Step
from torchvision.transforms import _arguments
from torchvision.transforms._arguments import floats, interval
from torchvision.transforms._base import Transform


class Grayscale(Transform):
    def __init__(self, num_output_channels: int = 1) -> None:
        super().__init__()
        if num_output_channels not in (1, 3):
            raise ValueError("num_output_channels should be either 1 or 3")
        self.num_output_channels = num_output_channels

    def steps(self) -> list[Step]:
        return [Step("grayscale", {"channels": self.num_output_channels, "v2": self._v2}, Shape.DERIVED)]


class RandomGrayscale(Transform):
    def __init__(self, p: float = 0.1) -> None:
        super().__init__()
        self.p = _arguments.probability(p)

    def steps(self) -> list[Step]:
        return [Step("random_grayscale", {"p": self.p}, random=True)]


def _jitter(value: Any, name: str) -> tuple[float, float] | None:
    """The range of factors, or None if it changes nothing."""
    neutral, lowest, highest = (0.0, -0.5, 0.5) if name == "hue" else (1.0, 0.0, math.inf)
    low, high = interval(0 if value is None else value, name)
    if value is None or isinstance(value, numbers.Real):
        low, high = (low if name == "hue" else max(neutral + low, 0.0)), neutral + high
    if not lowest <= low <= high <= highest:
        raise ValueError(f"{name} values should be between {lowest} and {highest}, not {(low, high)}")
    return None if low == high == neutral else (low, high)


class ColorJitter(Transform):
    def __init__(self, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0) -> None:
        super().__init__()
        self.brightness, self.contrast = _jitter(brightness, "brightness"), _jitter(contrast, "contrast")
        self.saturation, self.hue = _jitter(saturation, "saturation"), _jitter(hue, "hue")

    def steps(self) -> list[Step]:
        ranges = [self.brightness, self.contrast, self.saturation, self.hue]
        return [Step("color_jitter", {"ranges": ranges}, random=True)]


class GaussianBlur(Transform):
    def __init__(self, kernel_size: Any, sigma: Any = (0.1, 2.0)) -> None:
        super().__init__()
        self.kernel_size = _arguments.kernel(kernel_size)
        self.sigma = interval((sigma, sigma) if isinstance(sigma, numbers.Real) else sigma, "sigma")
        if self.sigma[0] <= 0:
            raise ValueError(f"sigma should be above zero, not {sigma!r}")

    def steps(self) -> list[Step]:
        return [Step("random_blur", {"kernel_size": self.kernel_size, "sigma": self.sigma}, random=True)]


class RandomErasing(Transform):
    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
    ) -> None:
        super().__init__()
        if isinstance(value, str) and value != "random":
            raise ValueError("If value is str, it should be 'random'")
        self.p, self.value, self.inplace = _arguments.probability(p), value, inplace
        self.scale, self.ratio = interval(scale, "scale"), interval(ratio, "ratio")

    def steps(self) -> list[Step]:
        value = None if isinstance(self.value, str) else floats(self.value)
        keywords = {"p": self.p, "scale": self.scale, "ratio": self.ratio, "value": value, "v2": self._v2}
        return [Step("random_erasing", keywords, random=True, in_place=self.inplace)]
