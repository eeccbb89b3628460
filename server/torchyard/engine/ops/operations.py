"""Enters PyTorch's operations and our intrinsics in the registry. A received name is looked up here and nowhere else."""

import importlib
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from torchyard.engine.ops import (
    allowlist,
    intrinsics,  # noqa: F401
    traits,
)
from torchyard.engine.ops.guards import GUARDS
from torchyard.engine.ops.registry import OPERATIONS, Operation
from torchyard.engine.tensors.devices import is_gpu
from torchyard.wire import catalog

_IN_PLACE_OPERATORS = {f"__i{name[2:]}" for name in allowlist.OPERATORS} & allowlist.OPERATORS | {
    "__setitem__"
}


class RefusedOperation(NotImplementedError):
    pass


def find(name: object) -> Operation:
    if not isinstance(name, str) or name not in OPERATIONS:
        raise RefusedOperation(f"{name!r:.200} is not on the engine's list of allowed operations")
    return OPERATIONS[name]


def _flags(prefix: str, stem: str) -> int:
    factory = (prefix == "torch" and stem in allowlist.FACTORIES) or stem in ("fftfreq", "rfftfreq")
    synchronous = stem in traits.SYNCHRONOUS or (prefix == "linalg" and stem not in traits.NEVER_SINGULAR)
    return (
        catalog.LOOSE_INTS * (stem in traits.LOOSE_INTS)
        | catalog.EXACT_FLOATS * (stem in traits.EXACT_FLOATS)
        | catalog.FACTORY * factory
        | catalog.ANY_DEVICES * (stem in traits.ANY_DEVICES)
        | catalog.SYNCHRONOUS * synchronous
    )


def _namespace(prefix: str, owner: object, names: Iterable[str], in_place_too: bool) -> Iterator[Operation]:
    for listed in sorted(names):
        for name in (listed, f"{listed}_") if in_place_too else (listed,):
            function = getattr(owner, name, None)
            if function is None:
                continue
            stem = name if name.endswith("__") else name.removesuffix("_")
            yield Operation(
                f"{prefix}.{name}",
                GUARDS[stem](function) if stem in GUARDS else function,
                stem,
                _flags(prefix, stem),
                in_place=name != stem or name in _IN_PLACE_OPERATORS,
                doc=function.__doc__,
            )


def _optimizer_update(module: str) -> Operation:
    name = module.removeprefix("_")
    update = getattr(importlib.import_module(f"torch.optim.{module}"), name)

    def sgd(
        params: Any, d_p_list: Any, momentum_buffer_list: list[Any], **settings: Any
    ) -> list[torch.Tensor]:
        """SGD makes its momentum buffers by assigning into the list, so the new ones are returned."""
        missing = [index for index, buffer in enumerate(momentum_buffer_list) if buffer is None]
        update(params, d_p_list, momentum_buffer_list, **settings)
        return [momentum_buffer_list[index] for index in missing]

    def adam(params: Any, *state: Any, **settings: Any) -> None:
        """On CUDA the default update would wait for each step count, since those live on the device too."""
        left_to_us = settings.get("fused") is None and settings.get("foreach") is None
        tensors = (tensor for tensors in (params, *state) for tensor in tensors)
        if (
            left_to_us
            and params
            and all(is_gpu(t.device) and t.dtype is torch.float32 and t.is_contiguous() for t in tensors)
        ):
            settings["fused"] = True
        update(params, *state, **settings)

    adapted: dict[str, Any] = {"sgd": sgd, "adam": adam}
    flags = catalog.ANY_DEVICES
    return Operation(f"optim.{name}", adapted.get(name, update), flags=flags, writes_all=True)


def _pytorch_operations() -> Iterator[Operation]:
    shared = allowlist.POINTWISE | allowlist.GENERAL
    foreach = {f"_foreach_{name}" for name in allowlist.FOREACH}
    yield from _namespace("torch", torch, shared | allowlist.FUNCTIONS | foreach, True)
    yield from _namespace("torch", torch, allowlist.FACTORIES | allowlist.PRIVATE_FUNCTIONS, False)
    yield from _namespace("Tensor", torch.Tensor, shared, True)
    yield from _namespace("Tensor", torch.Tensor, allowlist.METHODS | allowlist.OPERATORS, False)
    yield from _namespace("nn", torch._C._nn, allowlist.NN, True)
    yield from _namespace("F", torch.nn.functional, allowlist.FUNCTIONAL, False)
    yield from _namespace("linalg", torch.linalg, allowlist.LINALG, False)
    yield from _namespace("fft", torch.fft, allowlist.FFT, False)
    yield from _namespace("special", torch.special, allowlist.SPECIAL, False)
    yield from _namespace("sparse", torch.sparse, allowlist.SPARSE, False)
    yield from _namespace("masked", torch.masked, allowlist.MASKED, False)
    for name in sorted(allowlist.PROPERTIES):
        yield Operation(f"property.{name}", operator.attrgetter(name), name)
    for module in catalog.OPTIMIZERS.values():
        yield _optimizer_update(module)


OPERATIONS.update((operation.name, operation) for operation in _pytorch_operations())
