"""What transforms have in common, and those that are made of other transforms."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten
from torchvision import _steps, image
from torchvision._steps import Shape, Step
from torchvision.transforms import _arguments


class Transform(torch.nn.Module):
    """A transform that the engine can run. `steps` is asked at each use, since attributes may be changed."""

    _v2 = False

    def steps(self) -> list[Step] | None:
        """None if it has to run here, one image at a time."""
        return None

    def forward(self, *inputs: Any) -> Any:
        if self._v2 and (len(inputs) > 1 or isinstance(inputs[0], tuple | list | dict)):
            return self._transform_among(inputs if len(inputs) > 1 else inputs[0])
        (img,) = inputs
        return self._transform(img)

    def _transform(self, img: Any) -> Any:
        steps = self.steps() or []
        result = image.apply(img, steps)
        return img.copy_(result) if _writes_to(img, steps) else result

    def _transform_among(self, sample: Any) -> Any:
        """In v2, a sample's image is transformed and its other parts pass through."""
        parts, layout = tree_flatten(sample)
        places = _image_places(parts)
        if len(places) != 1:
            raise NotImplementedError(
                f"{type(self).__name__} takes one image at a time in Torchyard, and got {len(places)}"
            )
        parts[places[0]] = self._transform(parts[places[0]])
        return tree_unflatten(parts, layout)

    def extra_repr(self) -> str:
        shown = {name: value for name, value in vars(self).items() if name[0] != "_" and name != "training"}
        return ", ".join(f"{name}={getattr(value, 'value', value)}" for name, value in shown.items())


def _image_places(parts: Sequence[Any]) -> list[int]:
    """If no part of a sample is known to be an image, its first tensor is taken for one."""
    places = [at for at, part in enumerate(parts) if image.is_pil(part) or image.is_marked(part)]
    if places:
        return places
    tensors = [at for at, part in enumerate(parts) if torch.is_tensor(part)]
    if image.marks_were_made and any(parts[at].ndim > 2 for at in tensors[1:]):
        raise NotImplementedError(
            "Torchyard cannot tell which tensor of this sample is the image: one that came from ToImage may "
            "have been through clone() or to() since. Apply ToImage to the image again."
        )
    return tensors[:1]


def _pass_through(transforms: Sequence[Any], sample: Any) -> Any:
    for transform in transforms:
        sample = transform(*sample) if type(sample) is tuple else transform(sample)
    return sample


def _writes_to(value: Any, steps: Sequence[Step]) -> bool:
    return torch.is_tensor(value) and any(step.in_place for step in steps)


def _is_ours(transform: Any) -> bool:
    """Not so a subclass that does its own work, or a transform with hooks."""
    kind = type(transform)
    if not isinstance(transform, Transform) or transform._forward_hooks or transform._forward_pre_hooks:
        return False
    return kind.__call__ is Transform.__call__ and kind.forward is Transform.forward


def stages(transform: Any) -> Sequence[Any]:
    """The transforms that calling this one applies, in order."""
    return transform.transforms if isinstance(transform, Compose) and _is_ours(transform) else [transform]


def leading_steps(transforms: Sequence[Any]) -> tuple[list[Step], Sequence[Any]]:
    """The steps of as many transforms as the engine can run from the start, and the transforms after them."""
    steps: list[Step] = []
    for count, transform in enumerate(transforms):
        if not _is_ours(transform) or (more := transform.steps()) is None:
            return steps, transforms[count:]
        steps += more
    return steps, []


def run_all(transforms: Sequence[Any], value: Any) -> Any:
    """Apply them in order, with one call for each stretch that the engine can run."""
    while transforms:
        steps, rest = leading_steps(transforms)
        if steps and (torch.is_tensor(value) or image.is_pil(value)) and not _writes_to(value, steps):
            value, transforms = image.apply(value, steps), rest
        else:
            value, transforms = transforms[0](value), transforms[1:]
    return value


class _Container(Transform):
    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        super().__init__()
        if not isinstance(transforms, Sequence | torch.nn.ModuleList) or not all(map(callable, transforms)):
            raise TypeError(f"{type(self).__name__} takes a list of transforms, not {transforms!r}")
        self.transforms = transforms

    def __repr__(self) -> str:
        return "".join([f"{type(self).__name__}(\n", *(f"    {each}\n" for each in self.transforms), ")"])


class Compose(_Container):
    def steps(self) -> list[Step] | None:
        steps, rest = leading_steps(self.transforms)
        return None if rest else steps

    def _transform(self, img: Any) -> Any:
        return run_all(self.transforms, img)

    def _transform_among(self, sample: Any) -> Any:
        return _pass_through(self.transforms, sample)


class RandomApply(_Container):
    def __init__(self, transforms: Sequence[Callable[..., Any]], p: float = 0.5) -> None:
        super().__init__(transforms)
        self.p = _arguments.probability(p)

    def steps(self) -> list[Step] | None:
        steps, rest = leading_steps(list(self.transforms))
        if rest or any(step.pil is not None for step in steps):
            return None
        shape = Shape.SAME if all(step.shape is Shape.SAME for step in steps) else Shape.RANDOM
        keywords, in_place = (
            {"p": self.p, "steps": _steps.listed(steps)},
            any(step.in_place for step in steps),
        )
        return [Step("random_apply", keywords, shape, random=True, in_place=in_place)]

    def _transform(self, img: Any) -> Any:
        if (steps := self.steps()) and not _writes_to(img, steps):
            return image.apply(img, steps)
        return run_all(list(self.transforms), img) if torch.rand(1) < self.p else img

    def _transform_among(self, sample: Any) -> Any:
        if self.steps() is not None:
            return super()._transform_among(sample)
        return _pass_through(list(self.transforms), sample) if torch.rand(1) < self.p else sample


class RandomChoice(_Container):
    def __init__(self, transforms: Sequence[Callable[..., Any]], p: Sequence[float] | None = None) -> None:
        super().__init__(transforms)
        self.p = p

    def _chosen(self) -> Any:
        if not self._v2:
            return random.choices(self.transforms, self.p)[0]
        weights = self.p or [1] * len(self.transforms)
        shares = torch.tensor([weight / sum(weights) for weight in weights])
        return self.transforms[int(torch.multinomial(shares, 1))]

    def _transform(self, img: Any) -> Any:
        return self._chosen()(img)

    def _transform_among(self, sample: Any) -> Any:
        return _pass_through([self._chosen()], sample)


class RandomOrder(_Container):
    def _shuffled(self) -> list[Any]:
        order = list(range(len(self.transforms)))
        if self._v2:
            order = torch.randperm(len(order)).tolist()
        else:
            random.shuffle(order)
        return [self.transforms[index] for index in order]

    def _transform(self, img: Any) -> Any:
        return run_all(self._shuffled(), img)

    def _transform_among(self, sample: Any) -> Any:
        return _pass_through(self._shuffled(), sample)


class Lambda(Transform):
    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        super().__init__()
        if not callable(lambd):
            raise TypeError(f"Argument lambd should be callable, got {type(lambd).__name__!r}")
        self.lambd = lambd

    def _transform(self, img: Any) -> Any:
        return self.lambd(img)

    def _transform_among(self, sample: Any) -> Any:
        """In v2 it is applied to every part, but for the plain tensors that are not taken for the image."""
        parts, layout = tree_flatten(sample)
        image_at = _image_places(parts)
        made = [
            part if torch.is_tensor(part) and at not in image_at else self.lambd(part)
            for at, part in enumerate(parts)
        ]
        return tree_unflatten(made, layout)

    def extra_repr(self) -> str:
        return ""
