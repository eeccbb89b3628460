"""`torch.func`'s derivatives, each made of `torch.autograd.grad`.

A function is run on stand-ins for its arguments, so that no `.grad` changes. A result keeps its history only
if that leads to something besides the stand-ins: a parameter, or the argument of an enclosing transform.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from torchyard_client.core.handle import LEAF, Node

Function = Callable[..., Any]
Argnums = int | tuple[int, ...]


class _Run:
    """One call of a function, which can then be differentiated with respect to `primals`."""

    def __init__(self, function: Function, primals: Any, has_aux: bool) -> None:
        self._tracking = torch.is_grad_enabled()
        self._own: set[Node] = set()
        flat, self.input_structure = pytree.tree_flatten(primals)
        with torch.enable_grad():
            self.inputs = [self.stand_in(primal) for primal in flat]
            result = function(*pytree.tree_unflatten(self.inputs, self.input_structure))
        if has_aux and not (isinstance(result, tuple) and len(result) == 2):
            raise RuntimeError("With has_aux=True, the function must return a tuple: (output, aux)")
        self.output, aux = result if has_aux else (result, None)
        self.aux = (self.settled(aux),) if has_aux else ()
        self.outputs, self.output_structure = pytree.tree_flatten(self.output)
        for output in self.outputs:
            if not isinstance(output, torch.Tensor):
                raise RuntimeError(f"Expected the function to return Tensors, not a {type(output).__name__}")

    def stand_in(self, primal: Any) -> Any:
        if not isinstance(primal, torch.Tensor):
            raise ValueError(f"Only Tensors can be differentiated, not a {type(primal).__name__}")
        if self._tracking and primal.requires_grad:
            return primal.view_as(primal)
        leaf = primal.detach().requires_grad_()
        self._own.add(leaf._node)
        return leaf

    def leads_outside(self, tensors: Sequence[Any]) -> bool:
        waiting = [tensor._node for tensor in tensors if self._tracking and tensor.requires_grad]
        seen = {None, *self._own}
        while waiting:
            node = waiting.pop()
            if node not in seen:
                if node.source is LEAF:
                    return True
                seen.add(node)
                waiting += node.parents
        return False

    def settled(self, tree: Any) -> Any:
        return pytree.tree_map_only(
            torch.Tensor, lambda t: t if self.leads_outside([t]) else t.detach(), tree
        )

    def pull_back(self, outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        return _gradients(outputs, self.inputs, cotangents, self.leads_outside([*outputs, *cotangents]))


def _gradients(
    outputs: Sequence[Any], inputs: list[Any], cotangents: Sequence[Any], graph: bool
) -> list[Any]:
    """Zeros for the inputs that no output depends on."""
    pairs = [pair for pair in zip(outputs, cotangents, strict=True) if pair[0].requires_grad]
    found: Sequence[Any] = [None] * len(inputs)
    if pairs:
        roots, given = zip(*pairs, strict=True)
        found = torch.autograd.grad(roots, inputs, given, True, graph, allow_unused=True)
    return [
        torch.zeros_like(x) if gradient is None else gradient
        for x, gradient in zip(inputs, found, strict=True)
    ]


def _run_for(func: Function, argnums: Argnums, has_aux: bool, args: tuple[Any, ...], kwargs: Any) -> _Run:
    places = (argnums,) if isinstance(argnums, int) else argnums
    if not all(-len(args) <= place < len(args) for place in places):
        raise RuntimeError(f"Got argnums={argnums}, but only {len(args)} positional inputs")

    def of_chosen(*chosen: Any) -> Any:
        replaced = list(args)
        for place, value in zip(places, chosen, strict=True):
            replaced[place] = value
        return func(*replaced, **kwargs)

    return _Run(of_chosen, tuple(args[place] for place in places), has_aux)


def _like_arguments(run: _Run, argnums: Argnums, flat: Sequence[Any]) -> Any:
    trees = pytree.tree_unflatten(flat, run.input_structure)
    return trees[0] if isinstance(argnums, int) else trees


def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        run = _run_for(func, argnums, has_aux, args, kwargs)
        if not isinstance(run.output, torch.Tensor) or run.output.ndim:
            raise RuntimeError(
                "grad: expected the function to return a scalar Tensor. Use vjp or jacrev instead"
            )
        gradients = run.pull_back(run.outputs, [torch.ones_like(run.output)])
        value = run.settled(run.output)
        return _like_arguments(run, argnums, gradients), (value, *run.aux) if has_aux else value

    return differentiated


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        gradients, value = grad_and_value(func, argnums, has_aux)(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return differentiated


def _flat_like(tree: Any, structure: Any, name: str) -> list[Any]:
    flat, actual = pytree.tree_flatten(tree)
    if actual != structure:
        raise RuntimeError(f"The {name} must have the structure {structure}, not {actual}")
    return list(flat)


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    run = _Run(func, primals, has_aux)

    def pull_back(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        gradients = run.pull_back(run.outputs, _flat_like(cotangents, run.output_structure, "cotangents"))
        return pytree.tree_unflatten(gradients, run.input_structure)

    return run.settled(run.output), pull_back, *run.aux


def jvp(
    func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """A vector-Jacobian product is linear in its vector, so differentiating it by that gives this."""
    if not isinstance(primals, tuple):
        raise RuntimeError("jvp(f, primals, tangents): expected primals to be a tuple, such as (x,)")
    run = _Run(func, primals, has_aux)
    flat = _flat_like(tangents, run.input_structure, "tangents")
    if strict and not all(output.requires_grad for output in run.outputs):
        raise RuntimeError("jvp: an output is independent of the inputs, which strict=True does not allow")
    vectors = [run.stand_in(torch.zeros_like(output)) for output in run.outputs]
    pulled = _gradients(run.outputs, run.inputs, vectors, True)
    pushed = _gradients(pulled, vectors, flat, run.leads_outside([*run.outputs, *flat]))
    return run.settled(run.output), pytree.tree_unflatten(pushed, run.output_structure), *run.aux


def _jacobians(run: _Run, output: Any) -> list[Any]:
    """One for each input, with one backward pass for each element of the output."""
    rows = []
    for index in range(output.numel()):
        basis = output.new_zeros(output.numel())
        basis[index] = 1
        rows.append(run.pull_back([output], [basis.view(output.shape)]))
    return [
        (torch.stack([row[place] for row in rows]) if rows else x.new_zeros(0)).view(output.shape + x.shape)
        for place, x in enumerate(run.inputs)
    ]


def jacrev(
    func: Function, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        run = _run_for(func, argnums, has_aux, args, kwargs)
        if any(tensor.is_complex() for tensor in (*run.inputs, *run.outputs)):
            raise RuntimeError("A Jacobian needs real inputs and outputs, and got a complex tensor")
        blocks = [_like_arguments(run, argnums, _jacobians(run, output)) for output in run.outputs]
        result = pytree.tree_unflatten(blocks, run.output_structure)
        return (result, *run.aux) if has_aux else result

    return jacobian


def jacfwd(
    func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """The same matrix as `jacrev`'s, found the same way."""
    return jacrev(func, argnums, has_aux=has_aux)


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    return jacrev(jacrev(func, argnums), argnums)
