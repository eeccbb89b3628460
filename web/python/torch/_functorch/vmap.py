"""`vmap` as a loop over the batch. It gives the same values, up to rounding, and none of the speed.

PyTorch runs the function's Python once for all samples. The loop equals that only if no run leaves anything
for the next, which is checked.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from torchyard_client.core.handle import Handle, Storage
from torchyard_client.core.internals import storage_of
from torchyard_client.core.observers import ObservedCall, observing


class _Sample:
    """Hears one sample's run."""

    def __init__(self, mapped: list[Any], randomness: str) -> None:
        self.calls: list[Any] = []
        self._own: set[Storage] = {storage_of(tensor) for tensor in mapped}
        self._randomness = randomness

    def observe(self, call: ObservedCall) -> None:
        self._own |= {storage_of(each) for each in call.outputs} - {storage_of(each) for each in call.inputs}
        if any(storage_of(tensor) not in self._own for tensor in call.written):
            raise RuntimeError(
                f"vmap: {call.name} writes to a tensor that is not mapped over, which would happen once for each "
                "sample. Do that outside vmap. For a layer that keeps statistics, call eval()."
            )
        if call.outputs or call.written:
            self.calls.append((call.definition.operation, call.constants()))
            if call.is_draw():
                self._check_draw(call)

    def _check_draw(self, call: ObservedCall) -> None:
        if self._randomness == "error":
            raise RuntimeError(
                "vmap: called random operation while in randomness error mode. Please either use the 'same' or "
                "'different' randomness flags on vmap or perform the randomness operation out of vmap"
            )
        if self._randomness == "same" and not all(isinstance(each, Handle) for each in call.inputs):
            raise NotImplementedError(
                "vmap: randomness='same' takes no generator= in Torchyard; draw outside vmap"
            )

    def check_against(self, first: "_Sample") -> None:
        """The first run may have made more calls, to fill a cache."""
        rest = iter(first.calls)
        if not all(call in rest for call in self.calls):
            raise RuntimeError(
                "vmap: the function does something else for a later sample than for the first. It may not branch on "
                "a sample's values, and in Torchyard it may not count its calls or draw Python's or NumPy's random "
                "numbers. Pass what varies as a tensor."
            )


def _dims_for(dims: Any, structure: Any, name: str) -> list[int | None]:
    flat: list[int | None] | None = pytree._broadcast_to_and_flatten(dims, structure)
    if flat is None:
        raise ValueError(f"vmap: {name}={dims} is not compatible with the structure of the values")
    return flat


def _samples(args: tuple[Any, ...], in_dims: Any) -> list[tuple[Any, list[Any]]]:
    """The arguments for each sample, and those of their tensors that are mapped over."""
    leaves, structure = pytree.tree_flatten(args)
    dims = _dims_for(in_dims, structure, "in_dims")
    columns = {}
    for place, (leaf, dim) in enumerate(zip(leaves, dims, strict=True)):
        if dim is None:
            continue
        if not isinstance(leaf, torch.Tensor):
            raise ValueError(f"vmap: cannot map over a {type(leaf).__name__}; give None as its in_dim")
        if not -leaf.ndim <= dim < leaf.ndim:
            raise ValueError(f"vmap: got in_dim={dim} for a tensor of {leaf.ndim} dimensions")
        columns[place] = leaf.unbind(dim)
        storage_of(leaf).data = None  # or an index that has been read would become another number each time
    sizes = [len(column) for column in columns.values()]
    if len(set(sizes)) != 1 or not sizes[0]:
        raise ValueError(f"vmap: expected one size, above 0, in the mapped dimension, and got sizes {sizes}")
    rows = (
        [columns[place][index] if place in columns else leaf for place, leaf in enumerate(leaves)]
        for index in range(sizes[0])
    )
    return [(pytree.tree_unflatten(row, structure), [row[place] for place in columns]) for row in rows]


def _stacked(results: list[Any], out_dims: Any) -> Any:
    structure = pytree.tree_structure(results[0])
    if structure.is_leaf() and isinstance(out_dims, tuple) and len(out_dims) == 1:
        (out_dims,) = out_dims
    columns = zip(*map(pytree.tree_leaves, results), strict=True)
    stacked = []
    for column, dim in zip(columns, _dims_for(out_dims, structure, "out_dims"), strict=True):
        if dim is None and any(item is not column[0] for item in column):
            raise ValueError("vmap: an output whose out_dim is None must not depend on the mapped inputs")
        if dim is not None and not isinstance(column[0], torch.Tensor):
            raise ValueError(f"vmap: the function must only return Tensors, not a {type(column[0]).__name__}")
        stacked.append(column[0] if dim is None else torch.stack(column, dim))
    return pytree.tree_unflatten(stacked, structure)


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Map `func` over a dimension of its positional arguments, and stack the results."""
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(f"randomness must be 'error', 'different' or 'same', not {randomness!r}")

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        samples, results, first = _samples(args, in_dims), [], None
        for index, (given, tensors) in enumerate(samples, 1):
            sample = _Sample(tensors, randomness)
            is_redrawn = randomness == "same" and index < len(samples)
            with torch.random.fork_rng(enabled=is_redrawn), observing(sample.observe):
                results.append(func(*given, **kwargs))
            first = first or sample
            sample.check_against(first)
        return _stacked(results, out_dims)

    return mapped
