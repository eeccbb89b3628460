"""A compiled step's random numbers. The engine draws them before each step, with the calls that PyTorch would make."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from torchyard.engine.ops.allowlist import words
from torchyard.engine.tensors.arguments import named

FILLS = words("""
    bernoulli_.float cauchy_.default exponential_.default geometric_.default log_normal_.default normal_.default
    random_.default random_.from random_.to uniform_.default
""")
MADE_ANEW = words("""
    bernoulli.p native_dropout.default normal.float_float rand.default rand.generator rand_like.default
    randint.default randint.generator randint.low randint.low_generator randint_like.default randint_like.low_dtype
    randn.default randn.generator randn_like.default randperm.default randperm.generator
""")


class Draw(NamedTuple):
    operator: str
    like: Any
    """The form of the tensor that it fills or imitates. Its strides decide the order of the numbers."""
    arguments: dict[str, Any]
    generator: int | None
    """Its position among the program's arguments."""


def spell(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, torch.Tensor):
        return [list(value.shape), list(value.stride()), spell(value.dtype)]
    if isinstance(value, dict):
        return {name: spell(item) for name, item in value.items()}
    return (
        str(value).removeprefix("torch.") if isinstance(value, torch.dtype | torch.memory_format) else value
    )


def drawer(draw: Draw, device: torch.device, given: Sequence[Any]) -> Callable[[], torch.Tensor]:
    if draw.operator not in FILLS | MADE_ANEW:
        raise ValueError(f"{draw.operator!r:.50} is not a draw")
    name, overload = draw.operator.split(".")
    function = getattr(getattr(torch.ops.aten, name), overload)._op
    options = {key: named(key, it) if isinstance(it, str) else it for key, it in draw.arguments.items()}
    if draw.generator is not None:
        options["generator"] = given[draw.generator]
    elif overload.endswith("generator"):
        options["generator"] = None
    if draw.like is None:
        return partial(function, device=device, **options)
    shape, strides, dtype = draw.like
    blank = partial(torch.empty_strided, shape, strides, dtype=named("dtype", dtype), device=device)
    if name == "native_dropout":
        return lambda: function(blank(), **options)[1]
    return lambda: function(blank(), **options)
