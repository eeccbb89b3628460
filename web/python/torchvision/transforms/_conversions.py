"""Transforms that change an image's type or range."""

from typing import Any

import torch
from torchvision import image
from torchvision._steps import Shape, Step
from torchvision.transforms import _arguments
from torchvision.transforms._base import Transform

from torchyard_client.core.creation import is_array


def _from_array(array: Any, shared: bool = False) -> Any:
    """H x W or H x W x C becomes C x H x W."""
    if array.ndim not in (2, 3):
        raise ValueError(f"pic should be 2/3 dimensional. Got {array.ndim} dimensions.")
    planes = array[None] if array.ndim == 2 else array.transpose(2, 0, 1)
    # torchvision's shares the array's memory, unless it has to put the values in another order.
    return (
        torch.from_numpy(planes)
        if shared and planes.flags.c_contiguous
        else torch.tensor(planes).contiguous()
    )


class ToTensor(Transform):
    def steps(self) -> list[Step]:
        return [Step("to_tensor", {"v2": self._v2}, Shape.DERIVED, pil=False)]

    def _transform(self, img: Any) -> Any:
        if not is_array(img):
            return super()._transform(img)
        pixels = _from_array(img, shared=img.dtype.name != "uint8")
        return super()._transform(image.Image(pixels)) if pixels.dtype is torch.uint8 else pixels


class PILToTensor(Transform):
    def steps(self) -> list[Step]:
        return [Step("pil_to_tensor", {"v2": self._v2}, Shape.DERIVED, pil=False)]


class ToImage(PILToTensor):
    """Gives a plain tensor that is known to be an image, where torchvision's gives a subclass."""

    _v2 = True

    def steps(self) -> list[Step]:
        return [step._replace(marked=True) for step in super().steps()]

    def _transform(self, img: Any) -> Any:
        if is_array(img):
            return image.mark_as_image(_from_array(img, shared=True))
        return image.mark_as_image(img.detach() if torch.is_tensor(img) else super()._transform(img))


class ToPILImage(Transform):
    def __init__(self, mode: str | None = None) -> None:
        super().__init__()
        if mode is not None and mode not in image.MODES.values():
            raise NotImplementedError(f"ToPILImage makes modes L, LA, RGB and RGBA in Torchyard, not {mode}")
        self.mode = mode

    def steps(self) -> list[Step]:
        return [Step("to_pil", {"v2": self._v2}, Shape.DERIVED, pil=True)]

    def _transform(self, img: Any) -> Any:
        return super()._transform(_from_array(img) if is_array(img) else img)


class ToDtype(Transform):
    _v2 = True

    def __init__(self, dtype: Any, scale: bool = False) -> None:
        super().__init__()
        if not isinstance(dtype, torch.dtype):
            raise TypeError(f"dtype should be a torch.dtype, not {dtype!r}")
        self.dtype, self.scale = dtype, scale

    def steps(self) -> list[Step]:
        return [
            Step(
                "convert",
                {"dtype": self.dtype.name, "scale": bool(self.scale), "v2": self._v2},
                Shape.DERIVED,
            )
        ]


class ConvertImageDtype(ToDtype):
    _v2 = False

    def __init__(self, dtype: Any = torch.float32) -> None:
        super().__init__(dtype, scale=True)


class Normalize(Transform):
    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        super().__init__()
        self.mean, self.std, self.inplace = mean, std, inplace

    def steps(self) -> list[Step] | None:
        keywords = {"mean": _arguments.floats(self.mean), "std": _arguments.floats(self.std)}
        return [Step("normalize", keywords, in_place=self.inplace)]


class Identity(Transform):
    _v2 = True

    def steps(self) -> list[Step]:
        return []

    def _transform(self, img: Any) -> Any:
        return img


class ToPureTensor(Transform):
    _v2 = True

    def steps(self) -> list[Step]:
        return [Step("", {}, marked=False)]

    def _transform(self, img: Any) -> Any:
        return img.view_as(img) if image.is_marked(img) else img
