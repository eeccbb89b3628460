"""`torch.func`'s derivatives, each made of `torch.autograd.grad`.

A function is run on stand-ins for its arguments, so that no `.grad` changes. A result keeps its history only
if that leads to something besides the stand-ins: a parameter, or the argument of an enclosing transform.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from torchyard_client.core.handle import LEAF, Node
from torchyard_client.core.internals import history_of, meta_of, node_of
from torchyard_client.core.observers import ObservedCall, observing

Function = Callable[..., Any]
Argnums = int | tuple[int, ...]

_CONSTANT = ("detach", "data", "new_zeros", "new_ones", "new_full", "new_empty")
"""What these give does not follow their argument's values."""


@contextlib.contextmanager
def _differentiable() -> Iterator[None]:
    with torch.inference_mode(False), torch.enable_grad():
        yield


def _history(tensors: Iterable[Any]) -> Iterator[Node]:
    return history_of(tensor for tensor in tensors if tensor.requires_grad)


class _Run:
    """One call of a function, which can then be differentiated with respect to `primals`."""

    def __init__(self, function: Function, primals: Any, has_aux: bool, is_forward: bool = False) -> None:
        self._tracking = torch.is_grad_enabled()
        self._own: set[Node | None] = set()
        self._pulled: tuple[list[Any], list[Any]] | None = None
        flat, self.input_structure = pytree.tree_flatten(primals)
        with _differentiable():
            self.inputs = [self.stand_in(primal) for primal in flat]
            with observing(self._refuse_untracked) if is_forward else contextlib.nullcontext():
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
        leaf = (primal.clone() if primal.is_inference() else primal).detach().requires_grad_()
        self._own.add(node_of(leaf))
        return leaf

    def _refuse_untracked(self, call: ObservedCall) -> None:
        """Forward mode differentiates through `no_grad`, and uses no Function's `backward`."""
        if call.definition.mode.grad or call.name in _CONSTANT or call.name.endswith("_like"):
            return
        if not any(meta_of(each).dtype.is_floating_point for each in (*call.outputs, *call.written)):
            return
        inputs = {node_of(each) for each in self.inputs}
        if any(
            node in inputs
            for node in _history(each for each in call.inputs if isinstance(each, torch.Tensor))
        ):
            raise NotImplementedError(
                f"Forward-mode derivatives cannot follow {call.name} under no_grad, or in a custom Function, in "
                "Torchyard. To make a value a constant, detach() it first. Otherwise use vjp or jacrev."
            )

    def leads_outside(self, tensors: Sequence[Any]) -> bool:
        """A leaf that nothing holds, such as a stand-in of a finished transform, does not count."""
        leaves = (node for node in _history(tensors) if node.source is LEAF and node not in self._own)
        return self._tracking and any(
            (owner := node.extended().owner) and owner() is not None for node in leaves
        )

    def settled(self, tree: Any) -> Any:
        return pytree.tree_map_only(
            torch.Tensor, lambda t: t if self.leads_outside([t]) else t.detach(), tree
        )

    def pull_back(self, outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        return _gradients(outputs, self.inputs, cotangents, self.leads_outside([*outputs, *cotangents]))

    def push_forward(self, tangents: Sequence[Any]) -> list[Any]:
        """A vector-Jacobian product is linear in its vector, so differentiating it by that gives this."""
        if self._pulled is None:
            with _differentiable():
                vectors = [self.stand_in(torch.zeros_like(output)) for output in self.outputs]
            self._pulled = _gradients(self.outputs, self.inputs, vectors, True), vectors
        return _gradients(*self._pulled, tangents, self.leads_outside([*self.outputs, *tangents]))


def _gradients(
    outputs: Sequence[Any], inputs: list[Any], cotangents: Sequence[Any], graph: bool
) -> list[Any]:
    """Zeros for the inputs that no output depends on."""
    pairs = [pair for pair in zip(outputs, cotangents, strict=True) if pair[0].requires_grad]
    found: Sequence[Any] = [None] * len(inputs)
    if pairs:
        roots, given = zip(*pairs, strict=True)
        with _differentiable():
            found = torch.autograd.grad(roots, inputs, given, True, graph, allow_unused=True)
    return [
        torch.zeros_like(x) if gradient is None else gradient
        for x, gradient in zip(inputs, found, strict=True)
    ]


def _run_for(
    func: Function,
    argnums: Argnums,
    has_aux: bool,
    args: tuple[Any, ...],
    kwargs: Any,
    is_forward: bool = False,
) -> _Run:
    places = (argnums,) if isinstance(argnums, int) else argnums
    if not all(-len(args) <= place < len(args) for place in places):
        raise RuntimeError(f"Got argnums={argnums}, but only {len(args)} positional inputs")

    def of_chosen(*chosen: Any) -> Any:
        replaced = list(args)
        for place, value in zip(places, chosen, strict=True):
            replaced[place] = value
        return func(*replaced, **kwargs)

    return _Run(of_chosen, tuple(args[place] for place in places), has_aux, is_forward)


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
    if not isinstance(primals, tuple):
        raise RuntimeError("jvp(f, primals, tangents): expected primals to be a tuple, such as (x,)")
    run = _Run(func, primals, has_aux, is_forward=True)
    flat = _flat_like(tangents, run.input_structure, "tangents")
    if strict and not all(output.requires_grad for output in run.outputs):
        raise RuntimeError("jvp: an output is independent of the inputs, which strict=True does not allow")
    pushed = run.push_forward(flat)
    return run.settled(run.output), pytree.tree_unflatten(pushed, run.output_structure), *run.aux


def _units(like: Any) -> Iterator[Any]:
    for index in range(like.numel()):
        unit = like.new_zeros(like.numel())
        unit[index] = 1
        yield unit.view(like.shape)


def _block(parts: list[Any], dim: int, output: Any, x: Any) -> Any:
    return (torch.stack(parts, dim) if parts else x.new_zeros(0)).view(output.shape + x.shape)


def _by_rows(run: _Run) -> list[list[Any]]:
    """A block for each output and input, from one backward pass for each element of the outputs."""
    blocks = []
    for output in run.outputs:
        rows = [run.pull_back([output], [unit]) for unit in _units(output)]
        blocks.append([_block([row[at] for row in rows], 0, output, x) for at, x in enumerate(run.inputs)])
    return blocks


def _by_columns(run: _Run, runs: Iterator[_Run]) -> list[list[Any]]:
    """The same, from a product for each element of the inputs. Each takes the next of `runs`."""
    zeros, blocks = [torch.zeros_like(x) for x in run.inputs], [list[Any]() for _ in run.outputs]
    for at, x in enumerate(run.inputs):
        columns = [next(runs).push_forward([*zeros[:at], unit, *zeros[at + 1 :]]) for unit in _units(x)]
        for place, output in enumerate(run.outputs):
            blocks[place].append(_block([column[place] for column in columns], -1, output, x))
    return blocks


def _jacobian(run: _Run, argnums: Argnums, find_blocks: Callable[[_Run], list[list[Any]]]) -> Any:
    if any(tensor.is_complex() for tensor in (*run.inputs, *run.outputs)):
        raise RuntimeError("A Jacobian needs real inputs and outputs, and got a complex tensor")
    blocks = [_like_arguments(run, argnums, each) for each in find_blocks(run)]
    result = pytree.tree_unflatten(blocks, run.output_structure)
    return (result, *run.aux) if run.aux else result


def jacrev(
    func: Function, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        return _jacobian(_run_for(func, argnums, has_aux, args, kwargs), argnums, _by_rows)

    return jacobian


def jacfwd(
    func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    @functools.wraps(func, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        start = functools.partial(_run_for, func, argnums, has_aux, args, kwargs, is_forward=True)

        def find_blocks(run: _Run) -> list[list[Any]]:
            if randomness == "different":
                return _by_columns(run, itertools.chain([run], iter(start, None)))
            try:
                return _by_columns(run, itertools.repeat(run))
            except RuntimeError as error:
                if "not implemented" not in str(error):
                    raise
                return _by_rows(run)  # which needs no second derivatives

        return _jacobian(start(), argnums, find_blocks)

    return jacobian


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    @functools.wraps(func, updated=())
    def second(*args: Any, **kwargs: Any) -> Any:
        run = _run_for(jacrev(func, argnums), argnums, False, args, kwargs, is_forward=True)
        return _jacobian(run, argnums, _by_rows)

    return second
