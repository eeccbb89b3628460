"""`vmap` as a loop over the batch. It gives the same values, up to rounding, and none of the speed."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree


def _dims_for(dims: Any, structure: Any, name: str) -> list[int | None]:
    flat: list[int | None] | None = pytree._broadcast_to_and_flatten(dims, structure)
    if flat is None:
        raise ValueError(f"vmap: {name}={dims} is not compatible with the structure of the values")
    return flat


def _samples(args: tuple[Any, ...], in_dims: Any) -> list[Any]:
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
    sizes = [len(column) for column in columns.values()]
    if len(set(sizes)) != 1 or not sizes[0]:
        raise ValueError(f"vmap: expected one size, above 0, in the mapped dimension, and got sizes {sizes}")
    rows = (
        [columns[place][index] if place in columns else leaf for place, leaf in enumerate(leaves)]
        for index in range(sizes[0])
    )
    return [pytree.tree_unflatten(row, structure) for row in rows]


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
        *others, last = _samples(args, in_dims)
        results = []
        for sample in others:
            with torch.random.fork_rng(enabled=randomness == "same"):
                results.append(func(*sample, **kwargs))
        return _stacked([*results, func(*last, **kwargs)], out_dims)

    return mapped
