"""The automatic augmentations, which draw their operations and strengths. As in `augmentations`, order matters."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from torchyard.engine.vision import colours, geometry, tones
from torchyard.engine.vision.augmentations import up_to
from torchyard.engine.vision.images import Fill, Image, step

MAX_COUNT = 1000
"""Of operations, chains and strengths."""

_MOVING = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")
_ENHANCING = {
    "Brightness": colours.brightness,
    "Color": colours.saturation,
    "Contrast": colours.contrast,
    "Sharpness": colours.sharpness,
}
_TONING = ("Posterize", "Solarize", "AutoContrast", "Equalize")
_SIGNED = (*_MOVING, *_ENHANCING)
_OPERATIONS = ("Identity", *_SIGNED, *_TONING)
_WITH_STRENGTH = (*_SIGNED, "Posterize", "Solarize")


class _Space(NamedTuple):
    """The greatest strength of each kind of operation."""

    shift: tuple[float, float]  # down and across, in pixels
    shear: float = 0.3
    degrees: float = 30.0
    enhancement: float = 0.9
    bits: tuple[int, int] = (8, 4)  # kept at the least strength and at the greatest


def _usual_space(image: Image) -> _Space:
    return _Space((150.0 / 331.0 * image.size[0], 150.0 / 331.0 * image.size[1]))


def _check_counts(*counts: int) -> None:
    if max(counts) > MAX_COUNT:
        raise ValueError(
            f"An automatic augmentation has at most {MAX_COUNT:,} operations, chains or magnitudes"
        )


@functools.lru_cache(maxsize=256)
def _strengths(name: str, space: _Space, bins: int, v2: bool, dtype: torch.dtype) -> list[float]:
    if name == "Posterize":
        most, least = space.bits
        return (most - (torch.arange(bins) / ((bins - 1) / (most - least))).round()).tolist()
    if name == "Solarize":
        return torch.linspace(1.0 if v2 else 255.0, 0.0, bins, dtype=dtype).tolist()
    greatest = dict(zip(_MOVING, (space.shear, space.shear, *space.shift[::-1], space.degrees), strict=True))
    return torch.linspace(0.0, greatest.get(name, space.enhancement), bins, dtype=dtype).tolist()


class _Editor(NamedTuple):
    space: _Space
    bins: int
    interpolation: str
    fill: Fill
    v2: bool

    def edit(self, image: Image, name: str, level: int, is_negative: bool | None = None) -> Image:
        """Unless the sign is given, it is drawn."""
        if name not in _WITH_STRENGTH:
            return self._apply(image, name, 0.0)
        strength = _strengths(name, self.space, self.bins, self.v2, torch.get_default_dtype())[level]
        if name in _SIGNED and is_negative is None:
            is_negative = bool(torch.rand(()) <= 0.5 if self.v2 else up_to(1))
        return self._apply(image, name, -strength if is_negative and name in _SIGNED else strength)

    def edit_at_random(self, image: Image, names: Sequence[str], levels: int) -> Image:
        name = names[up_to(len(names) - 1)]
        return self.edit(image, name, up_to(levels - 1) if name in _WITH_STRENGTH else 0)

    def _apply(self, image: Image, name: str, strength: float) -> Image:
        def along(amount: float) -> tuple[float, float]:
            return (amount, 0) if name.endswith("X") else (0, amount)

        sampling: dict[str, Any] = {"interpolation": self.interpolation, "fill": self.fill}
        match name:
            case "ShearX" | "ShearY":
                lean = along(math.degrees(math.atan(strength)))
                return geometry.affine(image, 0.0, (0, 0), 1.0, lean, center=(0, 0), **sampling)
            case "TranslateX" | "TranslateY":
                return geometry.affine(image, 0.0, along(int(strength)), 1.0, (0, 0), center=None, **sampling)
            case "Rotate":
                return geometry.rotate(image, strength, expand=False, center=None, **sampling)
            case "Posterize":
                return tones.posterize(image, int(strength), self.v2)
            case "Solarize":
                return tones.solarize(image, strength * image.white if self.v2 else strength)
            case "AutoContrast":
                return tones.autocontrast(image, self.v2)
            case "Equalize":
                return tones.equalize(image, self.v2)
            case "Invert":
                return tones.invert(image)
            case "Identity":
                return image
        if name not in _ENHANCING:
            raise ValueError(f"The provided operator {name!r:.100} is not recognized.")
        return _ENHANCING[name](image, 1.0 + strength, self.v2)


@step
def auto_augment(image: Image, policies: Sequence[Sequence[Any]], **options: Any) -> Image:
    """A policy is a few operations, each with its probability and level."""
    editor = _Editor(_usual_space(image), 10, **options)
    policy = policies[up_to(len(policies) - 1)]
    _check_counts(len(policy))
    chances, signs = (None, None) if editor.v2 else (torch.rand(2), torch.randint(2, (2,)))
    for at, (name, probability, level) in enumerate(policy):
        if (torch.rand(()) if chances is None else chances[at]) <= probability:
            image = editor.edit(image, name, level, None if signs is None else not signs[at])
    return image


@step
def rand_augment(image: Image, count: int, level: int, bins: int, **options: Any) -> Image:
    _check_counts(count, bins)
    if not -bins <= level < bins:
        raise IndexError(
            f"RandAugment's magnitude should be below num_magnitude_bins, {bins}, and is {level}"
        )
    editor = _Editor(_usual_space(image), bins, **options)
    for _ in range(count):
        image = editor.edit(image, _OPERATIONS[up_to(len(_OPERATIONS) - 1)], level)
    return image


@step
def trivial_augment(image: Image, bins: int, **options: Any) -> Image:
    _check_counts(bins)
    editor = _Editor(_Space((32.0, 32.0), 0.99, 135.0, 0.99, (8, 2)), bins, **options)
    return editor.edit_at_random(image, _OPERATIONS, bins)


@step
def aug_mix(
    image: Image, severity: int, width: int, depth: int, alpha: float, all_ops: bool, **options: Any
) -> Image:
    """Blends the image with `width` chains of operations. A PIL image is worked on as a tensor."""
    _check_counts(width, depth)
    editor = _Editor(_Space((image.size[0] / 3.0, image.size[1] / 3.0), bits=(4, 0)), 10, **options)
    names = (*_MOVING, *_TONING, *(_ENHANCING if all_ops else ()))
    batch = image.pixels[(None,) * (4 - image.pixels.ndim)]
    each = (len(batch), *[1] * (batch.ndim - 1))
    kept, mixed = torch._sample_dirichlet(torch.full((len(batch), 2), float(alpha))).unbind(1)
    shares = torch._sample_dirichlet(torch.full((len(batch), width), float(alpha))) * mixed[:, None]
    total = kept.view(each).to(batch.device) * batch
    for share in shares.to(batch.device).unbind(1):
        chain = Image(batch, False)
        for _ in range(depth if depth > 0 else 1 + up_to(2)):
            chain = editor.edit_at_random(chain, names, severity)
        total = total + share.view(each) * chain.pixels
    return image.but(total.view(image.pixels.shape).to(image.pixels.dtype))
