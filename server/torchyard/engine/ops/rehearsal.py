"""Finds the answer of a call that has not been made yet, by making it on zeros. Nothing of the run's changes."""

import contextlib
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from torchyard.engine.ops import traits
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.intrinsics.machine import default_generator
from torchyard.engine.ops.signature import Signature
from torchyard.engine.tensors.arguments import DTYPES
from torchyard.engine.tensors.describe import form_of
from torchyard.wire import answers
from torchyard.wire.answers import Answer, Form
from torchyard.wire.messages import MAX_REHEARSED_BYTES, Definition, Mode

_autograd: Any = torch._C._autograd


def _extent(form: Form) -> int:
    last = sum((size - 1) * stride for size, stride in zip(form.shape, form.strides, strict=True))
    return (last + 1) * DTYPES[form.dtype].itemsize if math.prod(form.shape) else 0


def _zeros(forms: list[Form], aliasing: Sequence[int], device: torch.device) -> list[torch.Tensor]:
    """`aliasing` numbers each argument's tensor, base and storage, with equal numbers for what is shared."""
    places = list(zip(aliasing[0::3], aliasing[1::3], aliasing[2::3], strict=True))
    sizes: dict[int, int] = {}
    for form, (_, _, storage) in zip(forms, places, strict=True):
        sizes[storage] = max(sizes.get(storage, 0), _extent(form))
    if sum(sizes.values()) > MAX_REHEARSED_BYTES or any(
        min((0, *form.shape, *form.strides)) < 0 for form in forms
    ):
        raise ValueError("These forms are not rehearsed")
    memory = {at: torch.zeros(size, dtype=torch.uint8, device=device) for at, size in sizes.items()}
    made: dict[int, torch.Tensor] = {}
    for form, (tensor, base, storage) in zip(forms, places, strict=True):
        with torch.inference_mode(form.inference), torch.no_grad():
            if base not in made:
                whole = torch.empty(0, dtype=DTYPES[form.dtype], device=device)
                whole.set_(memory[storage].untyped_storage(), 0, form.shape, form.strides)
                made[base] = whole.requires_grad_(form.requires_grad)
            if form.view and made.get(tensor, made[base])._base is None:
                made[tensor] = made[base].as_strided(form.shape, form.strides, 0)
                creation = _autograd.CreationMeta(form.view // answers.VIEW_RESTRICTED)
                _autograd._set_creation_meta(made[tensor], creation)
    return [made.get(tensor, made[base]) for tensor, base, _ in places]


@contextlib.contextmanager
def _unnoticed(context: Context) -> Iterator[None]:
    """Dropout draws random numbers, and on a GPU zeros may fail a check."""
    generators = [default_generator(device) for device in {torch.device("cpu"), context.device}]
    states = [generator.get_state() for generator in generators]
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)
        if context.faults is not None:
            context.faults.settle()


def rehearse(
    context: Context,
    definition: Definition,
    forms: list[Form],
    aliasing: Sequence[int] | None,
    numbers: list[Any],
) -> Answer | None:
    """None unless the answer holds for any tensors of these forms."""
    mode = Mode(*definition.mode)._replace(autocast_cache=False)
    signature = Signature(definition._replace(mode=mode), context)
    stem = signature.operation.stem
    if mode.grad or not stem or stem in traits.DRAWS or _autograd._profiler_enabled():
        return None
    if signature.mode is not context.modes.current:
        context.modes.enter(signature.mode)
    with _unnoticed(context):
        tensors = _zeros(forms, aliasing or range(3 * len(forms)), context.device)
        if [form_of(tensor) for tensor in tensors] != forms:
            return None
        answer, _ = signature.ask(tensors, numbers)
    return answer if answer.static else None
