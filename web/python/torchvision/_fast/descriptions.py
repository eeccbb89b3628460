"""What each of torchvision's transform classes does, as steps. They are asked at each use, since attributes change.

Each function here takes the transform, and whether it is v2's.
"""

from collections.abc import Callable
from typing import Any

from torchvision._fast import arguments, functions
from torchvision._fast.arguments import floats, interval, pair, require
from torchvision._fast.functions import FUNCTIONS
from torchvision._fast.steps import Shape, Step, listed

Describer = Callable[[Any, bool], list[Step] | None]


def sometimes(p: float, steps: list[Step]) -> list[Step]:
    require(all(step.pil is None and not step.marked for step in steps))
    shape = Shape.SAME if all(step.shape is Shape.SAME for step in steps) else Shape.RANDOM
    keywords, in_place = {"p": float(p), "steps": listed(steps)}, any(step.in_place for step in steps)
    return [Step("random_apply", keywords, shape, random=True, in_place=in_place)]


def _calling(function: str, *attributes: str) -> Describer:
    """For a transform that only passes these attributes to one of the functions."""
    return lambda self, v2: FUNCTIONS[function](v2, *(getattr(self, name) for name in attributes))


def _sometimes_calling(function: str, *attributes: str) -> Describer:
    return lambda self, v2: sometimes(self.p, _calling(function, *attributes)(self, v2) or [])


def _fill(self: Any, v2: bool) -> Any:
    require(not v2 or self._fill.keys() == {"others"})
    return self._fill["others"] if v2 else self.fill


def _random_crop(self: Any, v2: bool) -> list[Step]:
    amounts: Any = self.padding or 0
    if v2 and amounts:
        left, right, top, bottom = amounts
        amounts = left, top, right, bottom
    keywords = arguments.padding(amounts, _fill(self, v2), self.padding_mode)
    keywords |= {"size": pair(self.size), "if_needed": bool(self.pad_if_needed), "v2": v2}
    return [Step("random_crop", keywords, Shape.FIXED, random=True)]


def _random_resized_crop(self: Any, v2: bool) -> list[Step]:
    keywords = arguments.resizing(pair(self.size), self.interpolation, self.antialias, v2)
    keywords |= {"scale": interval(self.scale), "ratio": interval(self.ratio)}
    return [Step("random_resized_crop", keywords, Shape.FIXED, random=True)]


def _random_rotation(self: Any, v2: bool) -> list[Step]:
    keywords = arguments.sampling(self.interpolation, self.center, _fill(self, v2))
    keywords |= {"degrees": interval(self.degrees), "expand": bool(self.expand)}
    return [Step("random_rotation", keywords, Shape.RANDOM if self.expand else Shape.SAME, random=True)]


def _random_affine(self: Any, v2: bool) -> list[Step]:
    keywords = arguments.sampling(self.interpolation, self.center, _fill(self, v2))
    keywords |= {name: floats(getattr(self, name)) for name in ("degrees", "translate", "scale", "shear")}
    return [Step("random_affine", keywords, random=True)]


def _color_jitter(self: Any, v2: bool) -> list[Step]:
    ranges = floats([self.brightness, self.contrast, self.saturation, self.hue])
    return [Step("color_jitter", {"ranges": ranges, "v2": v2}, random=True)]


def _gaussian_blur(self: Any, v2: bool) -> list[Step]:
    keywords = {"kernel_size": pair(self.kernel_size), "sigma": interval(self.sigma)}
    return [Step("random_blur", keywords, random=True)]


def _random_erasing(self: Any, v2: bool) -> list[Step]:
    value = None if isinstance(self.value, str) else floats(self.value)
    keywords = {"p": float(self.p), "scale": interval(self.scale), "ratio": interval(self.ratio)}
    return [Step("random_erasing", keywords | {"value": value, "v2": v2}, random=True, in_place=self.inplace)]


def _automatic(name: str, **attributes: str) -> Describer:
    def describe(self: Any, v2: bool) -> list[Step]:
        keywords = {keyword: getattr(self, attribute) for keyword, attribute in attributes.items()}
        require(all(type(value) in (int, float, bool) for value in keywords.values()))
        if name == "auto_augment":
            keywords["policies"] = self._policies if v2 else self.policies
        keywords |= {"interpolation": arguments.interpolation(self.interpolation), "v2": v2}
        return [Step(name, keywords | {"fill": floats(_fill(self, v2))}, random=True)]

    return describe


def _classification_preset(self: Any, v2: bool) -> list[Step]:
    return [
        *functions.resize(v2, self.resize_size, self.interpolation, antialias=self.antialias),
        *functions.center_crop(v2, self.crop_size),
        *functions.pil_to_tensor(True),  # which leaves a tensor as it is
        *functions.convert_image_dtype(v2),
        *functions.normalize(v2, self.mean, self.std),
    ]


# On their own, these are one call already, since their functions are.
DETERMINISTIC: dict[str, Describer] = {
    "CenterCrop": _calling("center_crop", "size"),
    "ConvertImageDtype": _calling("convert_image_dtype", "dtype"),
    "Grayscale": _calling("rgb_to_grayscale", "num_output_channels"),
    "Identity": lambda self, v2: [],
    "Normalize": _calling("normalize", "mean", "std", "inplace"),
    "PILToTensor": _calling("pil_to_tensor"),
    "Pad": lambda self, v2: functions.pad(v2, self.padding, _fill(self, v2), self.padding_mode),
    "Resize": _calling("resize", "size", "interpolation", "max_size", "antialias"),
    "ToDtype": _calling("to_dtype", "dtype", "scale"),
    "ToImage": lambda self, v2: [step._replace(marked=True) for step in functions.pil_to_tensor(v2)],
    "ToPILImage": _calling("to_pil_image", "mode"),
    "ToPureTensor": lambda self, v2: [Step("", {}, marked=False)],
    "ToTensor": _calling("to_tensor"),
}
COMPOUND: dict[str, Describer] = {
    "AugMix": _automatic(
        "aug_mix",
        severity="severity",
        width="mixture_width",
        depth="chain_depth",
        alpha="alpha",
        all_ops="all_ops",
    ),
    "AutoAugment": _automatic("auto_augment"),
    "ColorJitter": _color_jitter,
    "GaussianBlur": _gaussian_blur,
    "ImageClassification": _classification_preset,
    "RandAugment": _automatic("rand_augment", count="num_ops", level="magnitude", bins="num_magnitude_bins"),
    "RandomAdjustSharpness": _sometimes_calling("adjust_sharpness", "sharpness_factor"),
    "RandomAffine": _random_affine,
    "RandomAutocontrast": _sometimes_calling("autocontrast"),
    "RandomCrop": _random_crop,
    "RandomEqualize": _sometimes_calling("equalize"),
    "RandomErasing": _random_erasing,
    "RandomGrayscale": lambda self, v2: [Step("random_grayscale", {"p": float(self.p)}, random=True)],
    "RandomHorizontalFlip": lambda self, v2: [
        Step("random_flip", {"dim": -1, "p": float(self.p)}, random=True)
    ],
    "RandomInvert": _sometimes_calling("invert"),
    "RandomPosterize": _sometimes_calling("posterize", "bits"),
    "RandomResizedCrop": _random_resized_crop,
    "RandomRotation": _random_rotation,
    "RandomSolarize": _sometimes_calling("solarize", "threshold"),
    "RandomVerticalFlip": lambda self, v2: [
        Step("random_flip", {"dim": -2, "p": float(self.p)}, random=True)
    ],
    "TrivialAugmentWide": _automatic("trivial_augment", bins="num_magnitude_bins"),
}
