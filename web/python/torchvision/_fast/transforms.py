"""Has the engine run a transform, or a stretch of them, in one call that also draws its random numbers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten
from torchvision._fast import applying, arguments, descriptions
from torchvision._fast.steps import Step

from torchyard_client.core.dispatch import run

_classes: dict[type, tuple[descriptions.Describer, bool]] = {}
"""Each with whether it is v2's. A subclass may do its own work, so it is not among them."""


def _is_untouched(transform: Any) -> bool:
    state = vars(transform) if type(transform) in _classes else None
    return state is not None and not (
        state.get("_forward_hooks")
        or state.get("_forward_pre_hooks")
        or "forward" in state
        or "get_params" in state
    )


def _steps_of(transform: Any) -> list[Step] | None:
    if not _is_untouched(transform):
        return None
    describe, v2 = _classes[type(transform)]
    steps = arguments.described(describe, transform, v2)
    if v2 or not steps or describe is _composed:
        return steps
    return [*steps[:-1], steps[-1]._replace(marked=False)]


def stages(transform: Any) -> Sequence[Any]:
    """The transforms that calling this one applies, in order."""
    is_compose = _is_untouched(transform) and _classes[type(transform)][0] is _composed
    return list(transform.transforms) if is_compose else [transform]


def leading_steps(transforms: Sequence[Any]) -> tuple[list[Step], Sequence[Any]]:
    """The steps of as many transforms as the engine can run from the start, and the transforms after them."""
    steps: list[Step] = []
    for count, transform in enumerate(transforms):
        if (more := _steps_of(transform)) is None:
            return steps, transforms[count:]
        steps += more
    return steps, []


def run_all(transforms: Sequence[Any], value: Any) -> Any:
    """Apply them in order, with one call for each stretch that the engine can run."""
    while transforms:
        steps, rest = leading_steps(transforms) if applying.is_image(value) else ([], [])
        gains_a_channel = torch.is_tensor(value) and value.ndim == 2 and any(step.marked for step in steps)
        if steps and not gains_a_channel and not applying.writes_to(value, steps):
            value, transforms = applying.apply(value, steps), rest
        else:
            value, transforms = transforms[0](value), transforms[1:]
    return value


def _composed(self: Any, v2: bool) -> list[Step] | None:
    steps, rest = leading_steps(list(self.transforms))
    return None if rest else steps


def _randomly_applied(self: Any, v2: bool) -> list[Step] | None:
    steps = _composed(self, v2)
    arguments.require(not any(step.in_place for step in steps or ()))
    return None if steps is None else descriptions.sometimes(self.p, steps)


# Each of these stands before a class's own `forward`, which it calls with whatever it does not take.


def _compose(own: Callable[..., Any], self: Any, *inputs: Any) -> Any:
    return run_all(list(self.transforms), inputs[0]) if len(inputs) == 1 else own(self, *inputs)


def _transform(own: Callable[..., Any], self: Any, *inputs: Any) -> Any:
    if (steps := _steps_of(self)) is None:
        return own(self, *inputs)
    if len(inputs) == 1 and applying.is_image(inputs[0]):
        return applying.apply(inputs[0], steps)
    if inputs and _classes[type(self)][1] and not hasattr(self, "transforms"):
        # v2 takes a whole sample, and this one may be an image with labels that pass through.
        parts, layout = tree_flatten(inputs if len(inputs) > 1 else inputs[0])
        places = [at for at, needed in enumerate(self._needs_transform_list(parts)) if needed]
        if len(places) == 1 and applying.is_image(parts[places[0]]):
            parts[places[0]] = applying.apply(parts[places[0]], steps)
            return tree_unflatten(parts, layout)
    return own(self, *inputs)


def _mix(own: Callable[..., Any], self: Any, *inputs: Any) -> Any:
    """MixUp and CutMix, of a batch of images and its labels."""
    pair = inputs[0] if len(inputs) == 1 else inputs
    is_usual = (
        getattr(self._labels_getter, "__name__", "") == "_find_labels_default_heuristic"
        if type(self) in _mixers
        else False
    )
    if is_usual and type(pair) in (list, tuple) and len(pair) == 2 and _is_labelled_batch(self, *pair):
        images, labels = pair
        concentration, cuts = self._dist._dirichlet.concentration, _mixers[type(self)]
        mixed, labels = run(
            "mix_batch", applying.unmarked(images), labels, self.num_classes, concentration, cuts
        )
        return type(pair)([applying.marked(mixed) if applying.is_marked(images) else mixed, labels])
    return own(self, *inputs)


_mixers: dict[type, bool] = {}
"""Each with whether it cuts."""


def _is_labelled_batch(self: Any, images: Any, labels: Any) -> bool:
    if not (torch.is_tensor(images) and applying.is_image(images) and type(labels) is torch.Tensor):
        return False
    classes = labels.shape[1:] or [self.num_classes]
    has_classes = len(classes) == 1 and classes[0] is not None and self.num_classes in (None, classes[0])
    return has_classes and images.ndim == 4 and labels.shape[:1] == images.shape[:1]


def _put_before(kind: Any, shortcut: Callable[..., Any]) -> None:
    name = "forward" if issubclass(kind, torch.nn.Module) else "__call__"
    own = getattr(kind, name)

    @functools.wraps(own)
    def forward(self: Any, *inputs: Any, **named: Any) -> Any:
        return own(self, *inputs, **named) if named else shortcut(own, self, *inputs)

    setattr(kind, name, forward)


def patch(module: Any) -> None:
    """`transforms`, its `_presets`, or `v2`."""
    v2, found = module.__name__.endswith(".v2"), vars(module)
    compound = descriptions.COMPOUND | {"RandomApply": _randomly_applied}
    for name, describe in (descriptions.DETERMINISTIC | compound | {"Compose": _composed}).items():
        if name in found:
            _classes[found[name]] = describe, v2
            if name not in descriptions.DETERMINISTIC:
                _put_before(found[name], _compose if name == "Compose" else _transform)
    for name in found.keys() & {"MixUp", "CutMix"}:
        _mixers[found[name]] = name == "CutMix"
        _put_before(found[name], _mix)
