"""Example inputs for `torch.jit.script(model).save`, which is given none.

The forms of a model's inputs are noted whenever it makes a call that is new, which is a slow moment anyway.
Zeros can stand in for the values, because a model that reads a value is not saved.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch
from torch import nn

from torchyard_client.core.handle import Handle, Meta
from torchyard_client.core.internals import meta_of

_KEPT = 16
_calls: dict[tuple[str, int], dict[Any, int]] = {}
"""For a class, by its name and identity, the forms of its last calls, each with the identity of the module."""


def _form(value: Any, depth: int = 0) -> Any:
    """With `...` for whatever could not be a saved model's argument."""
    if isinstance(value, Handle):
        return meta_of(value)
    if type(value) in (dict, list, tuple) and len(value) <= _KEPT and depth < 4:
        if type(value) is not dict:
            return type(value), *(_form(item, depth + 1) for item in value)
        if all(type(key) is str for key in value):
            return dict, *((key, _form(item, depth + 1)) for key, item in value.items())
    return value if value is None or type(value) in (bool, int, float) else ...


def _like(form: Any) -> Any:
    if isinstance(form, Meta):
        return torch.zeros(form.shape, dtype=form.dtype, device=form.device)
    if type(form) is not tuple:
        return form
    kind, *parts = form
    return {key: _like(part) for key, part in parts} if kind is dict else kind(map(_like, parts))


def note_running_modules() -> None:
    code = nn.Module._call_impl.__code__
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code is code:
            module, args, kwargs = (frame.f_locals[name] for name in ("self", "args", "kwargs"))
            forms = _calls.setdefault((type(module).__name__, id(type(module))), {})
            forms.pop(form := (tuple, _form(args), _form(kwargs)), None)
            forms[form] = id(module)
            if len(forms) > _KEPT:
                del forms[next(iter(forms))]
        frame = frame.f_back


def examples(module: Any, identities: tuple[int, ...]) -> Iterator[tuple[Any, Any]]:
    """Arguments and keywords that it may take, the likeliest first. `identities` are its own and its original's."""
    forms = list(_calls.get((type(module).__name__, id(type(module))), {}).items())[::-1]
    yield from (_like(form) for form, caller in forms if caller in identities)
    yield from (_like(form) for form, caller in forms if caller not in identities)
    for layer in module.modules():
        if shapes := _usual_shapes(layer):
            weight = next(layer.parameters())
            dtype = torch.int64 if isinstance(layer, nn.Embedding) else weight.dtype
            yield from (((torch.zeros(2, *each, dtype=dtype, device=weight.device),), {}) for each in shapes)
            return


def _usual_shapes(layer: Any) -> list[tuple[int, ...]]:
    """Of a sample for a model that has never been called, and whose first layer this is."""
    if isinstance(layer, nn.Linear):
        return [(layer.in_features,), (2, layer.in_features)]
    if isinstance(layer, nn.Conv1d | nn.Conv2d):
        return [(layer.in_channels, *[side] * len(layer.kernel_size)) for side in (28, 32, 64, 224, 16, 8)]
    if isinstance(layer, nn.RNNBase | nn.MultiheadAttention):
        return [(2, layer.input_size if isinstance(layer, nn.RNNBase) else layer.embed_dim)]
    return [(2,)] if isinstance(layer, nn.Embedding) else []
