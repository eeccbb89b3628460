"""Backward passes and `.grad`, without a round trip where the outcome can be predicted.

Optimizers ask `p.grad is None` after every backward pass, so the client must know which leaves were
reached. It walks its shadow of the graph to find out, and the engine checks the prediction. A pass
waits for the engine only when its graph holds something not seen before, or something irregular.
"""

import warnings
import weakref
from collections.abc import Sequence
from typing import Any

from torchyard.wire.answers import Answer, Form, Output
from torchyard_client.core import lost_history, mirrors, views
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import ask, call, query, run, tell
from torchyard_client.core.handle import LEAF, Handle, Meta, Node, Source, labelled, leaves
from torchyard_client.core.keys import AnyForms, Loose
from torchyard_client.interpreter.reentry import reentering
from torchyard_client.transport.catching import could_catch
from torchyard_client.transport.session import session
from torchyard_client.transport.turns import in_turn

active_roots: list[list[Node]] = []
"""The roots of each backward pass in progress."""
hook_errors: list[BaseException] = []
listeners: list[Any] = []
"""Each hears of a backward pass, through `before(nodes, owners)` and `after(owners)`, and of `.grad` by `read(owner)`."""


class _Reach:
    """What a backward pass from some roots passes through."""

    __slots__ = ("hooked", "nodes", "owners", "roots", "spent", "unproven")

    def __init__(self, roots: Sequence[Handle | None]) -> None:
        if lost_history.tensors and (refusal := lost_history.refusal_for(roots)):
            raise refusal()
        self.roots: list[Node] = []
        for root in roots:
            if isinstance(root, Handle):
                views.current_meta(root)
                if root._node is not None:
                    self.roots.append(root._node)
        self.owners: list[Handle] = []
        self.unproven: set[Source] = set()
        self.hooked = self.spent = False
        self.nodes = nodes = list(dict.fromkeys(self.roots))
        seen = {None, *nodes}
        for node in nodes:  # which grow as the walk goes on
            if not node.source.proven:
                self.unproven.add(node.source)
            if (extras := node.extras) is not None:
                if extras.hooks:
                    self.hooked = True
                if extras.owner and (owner := extras.owner()) is not None and owner._meta.requires_grad:
                    self.owners.append(owner)
            if parents := node.parents:
                if node.spent:
                    self.spent = True
                for parent in parents:
                    if parent not in seen:
                        seen.add(parent)
                        nodes.append(parent)
        mirrors.upload_saved(nodes)

    def spend(self) -> None:
        for node in self.nodes:
            node.spent = True


def _gradient_form(meta: Meta) -> Form:
    return Form(meta.form.shape, meta.form.strides, meta.form.dtype)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return (value,) if value is None or isinstance(value, Handle) else tuple(value)


@in_turn
def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: Any = None,
    inputs: Any = None,
) -> None:
    roots = _as_tuple(tensors)
    given = grad_variables if grad_tensors is None else grad_tensors
    gradients = (None,) * len(roots) if given is None else _as_tuple(given)
    only = None if inputs is None else _as_tuple(inputs.values() if isinstance(inputs, dict) else inputs)
    _run_backward((roots, gradients, retain_graph, create_graph, only))


@reentering
def _run_backward(arguments: tuple[Any, ...]) -> None:
    roots, _, retain_graph, create_graph, only = arguments
    for tensor in only or ():
        if isinstance(tensor, Handle) and not views.current_meta(tensor).form.is_leaf:
            retain_grad(tensor)
    reach = _Reach(roots)
    for listener in listeners:
        listener.before(reach.nodes, reach.owners)
    if session.recorder is not None:
        with session.recorder.backward(arguments, reach.hooked, reach.owners):
            _backward(arguments, reach)
    else:
        _backward(arguments, reach)
    for listener in listeners:
        listener.after(reach.owners)
    if not (create_graph if retain_graph is None else retain_graph):
        reach.spend()


def _is_well_formed(roots: Sequence[Any], gradients: Sequence[Any]) -> bool:
    if len(roots) != len(gradients):
        return False
    for index, root in enumerate(roots):
        if not isinstance(root, Handle):
            return False
        meta, given = root._meta, gradients[index]
        fits = meta.numel == 1 if given is None else getattr(given, "shape", None) == meta.shape
        if not (fits and meta.requires_grad and meta.dtype.is_floating_point):
            return False
    return True


def _backward(arguments: tuple[Any, ...], reach: _Reach) -> None:
    roots, gradients, _, create_graph, only = arguments
    plain = not (create_graph or only or reach.hooked or session.hook_depth)
    plain = plain and _is_well_formed(roots, gradients)
    reached = {owner._known_id: owner for owner in reach.owners}
    unreached = leaves.items() if len(leaves) > len(reached) else ()
    rest = [n for n, t in unreached if t._gradient is None and n not in reached and not t._grad_stale]
    if plain and not (reach.unproven or reach.spent) and _stream(arguments, reach.owners, rest):
        return
    owners = list(reached.values())
    try:
        if reach.hooked:  # the hooks may set or look at gradients, so those are listed only afterwards
            _with_hooks(reach, "backward", *arguments)
        held = [owner._gradient for owner in owners]
        made, others = ask("backward_and_grads", () if reach.hooked else arguments, owners, held, Loose(rest))
    except BaseException:
        mark_stale(owners)  # a pass that fails may have reached some leaves already
        raise
    _adopt(owners, made, reach)
    mark_stale([leaves[number] for number in others if number in leaves])
    if plain:
        taken = {given._storage for given in gradients if given is not None}
        _learn(reach, not others and not any(each is not None and each._storage in taken for each in made))


def _with_hooks(reach: _Reach, name: str, *args: Any, **kwargs: Any) -> Any:
    """Run a pass whose hooks call back. An exception in one of them comes out as itself."""
    active_roots.append(reach.roots)
    try:
        return ask(name, *args, **kwargs)
    except RuntimeError:
        if not hook_errors:
            raise
    finally:
        active_roots.pop()
        for owner in reach.owners:
            if owner._gradient is not None:
                owner._gradient._storage.written()
    raise hook_errors.pop()


def _stream(arguments: tuple[Any, ...], owners: list[Handle], rest: list[int]) -> bool:
    """Queue the pass, if each owner's gradient can be predicted and the script could catch no error of it."""
    fresh, held = [], AnyForms()
    for owner in owners:
        if owner._grad_stale or not owner._meta.gradient_proven:
            return False
        if (gradient := owner._gradient) is None:
            fresh.append(owner)
        elif gradient._meta.plain and not gradient._meta.requires_grad:
            held.append(gradient)
        else:
            return False
    if could_catch(("RuntimeError",)):  # a saved tensor may have been changed in place
        return False

    def predict(handles: list[Any]) -> Answer:
        end = len(handles)
        outputs = [Output(_gradient_form(owner._meta)) for owner in fresh]
        structure = [{"handle": len(handles) + index} for index in range(len(fresh))]
        return Answer(structure, outputs, writes=list(range(end - len(held), end)))

    made = call(OPERATIONS["backward_as_predicted"], (arguments, fresh, held, Loose(rest)), None, predict)
    for owner, gradient in zip(fresh, made):  # noqa: B905
        owner._gradient = labelled(gradient, owner._meta.device)
    return True


def make_opaque(gradient: Handle, parents: list[Node]) -> None:
    """A gradient that is itself differentiable may depend on anything that its pass went through."""
    node = gradient._node
    if node is not None and node.source is not LEAF:
        gradient._node = Node(Source(node.source.name, irregular=True), [node, *parents])


def _adopt(owners: Sequence[Handle], gradients: Sequence[Handle | None], reach: _Reach | None) -> None:
    for owner, gradient in zip(owners, gradients, strict=True):
        if gradient is not None:
            if gradient is not owner._gradient:
                labelled(gradient, owner._meta.device)
            make_opaque(
                gradient, reach.roots if reach else [node for roots in active_roots for node in roots]
            )
        owner._gradient = gradient
        owner._grad_stale = False


def _learn(reach: _Reach, regular: bool) -> None:
    """Having seen a pass's real outcome, decide whether others like it may be streamed."""
    for owner in reach.owners:
        gradient = owner._gradient
        if gradient is None or not gradient._meta.plain:
            regular = False
        elif gradient._meta.form == _gradient_form(owner._meta):
            owner._meta.gradient_proven = owner._meta.form.is_leaf
    for source in reach.unproven:
        source.irregular = source.irregular or not regular
        source.proven = not source.irregular


def mark_stale(tensors: Sequence[Handle]) -> None:
    for tensor in tensors:
        tensor._grad_stale = True
        if tensor._gradient is not None:
            tensor._gradient._storage.written()


@in_turn
def refresh(*tensors: Handle) -> None:
    mark_stale(tensors)
    _adopt(tensors, query("grads", list(tensors), [tensor._gradient for tensor in tensors]), None)


def refresh_if_stale(tensor: Handle) -> None:
    if tensor._grad_stale:
        refresh(tensor)


def has_gradient(tensor: Handle) -> bool | None:
    """Whether `.grad` is set, or None if only the engine knows."""
    stale = tensor._grad_stale
    if not stale:
        return tensor._gradient is not None
    return stale[0] if isinstance(stale, tuple) and stale[1] == session.errors else None


def expect(tensor: Handle, present: bool | None) -> None:
    """A queued replay may change `.grad`. Unless it fails it leaves one or none, or for None as it found it."""
    present = has_gradient(tensor) if present is None else present
    tensor._grad_stale = present is None or (present, session.errors)
    if tensor._gradient is not None:
        tensor._gradient._storage.written()


def get_grad(tensor: Handle) -> Handle | None:
    if tensor._grad_stale or (session.hook_depth and tensor._meta.requires_grad):
        refresh(tensor)
    if tensor._gradient is None and not (tensor._meta.form.is_leaf or tensor._retains):
        warnings.warn(
            "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed. Its .grad attribute "
            "won't be populated during autograd.backward(). Use .retain_grad() on it if you need that.",
            stacklevel=2,
        )
    if session.recorder is not None:
        session.recorder.read_grad(tensor)
    for listener in listeners:
        listener.read(tensor)
    return tensor._gradient


def set_grad(tensor: Handle, gradient: Handle | None) -> None:
    if gradient is None:
        clear_grads([tensor])
        return
    if not isinstance(gradient, Handle):
        raise TypeError(
            f"assigned grad expected to be a Tensor or None but got grad of type {type(gradient).__name__}"
        )
    if gradient._meta.device is not tensor._meta.device:
        raise RuntimeError(
            f"attempting to assign a gradient with device type '{gradient._meta.device.type}' "
            f"to a tensor with device type '{tensor._meta.device.type}'."
        )
    if gradient is not tensor._gradient or tensor._grad_stale or session.hook_depth:
        run("set_grad", tensor, gradient)
        tensor._gradient, tensor._grad_stale = gradient, False


def clear_grads(tensors: Sequence[Handle]) -> None:
    if session.recorder is not None:
        session.recorder.cleared.update(tensor._id for tensor in tensors)
    elif not session.hook_depth:
        tensors = [tensor for tensor in tensors if tensor._gradient is not None or tensor._grad_stale]
    if tensors:
        tell("clear_grads", AnyForms(tensors))
    for tensor in tensors:
        tensor._gradient, tensor._grad_stale = None, False


def retain_grad(tensor: Handle) -> None:
    run("retain_grad", tensor)
    if tensor._node is not None and not tensor._meta.form.is_leaf:
        tensor._retains = True
        tensor._node.extended().owner = weakref.ref(tensor)
        leaves[tensor._id] = tensor


@in_turn
def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> Any:
    if isinstance(inputs, dict):
        options = (retain_graph, create_graph, only_inputs, allow_unused, is_grads_batched, materialize_grads)
        return dict(zip(inputs, grad(outputs, list(inputs.values()), grad_outputs, *options), strict=True))
    roots, wanted = _as_tuple(outputs), _as_tuple(inputs)
    given = None if grad_outputs is None else _as_tuple(grad_outputs)
    reach = _Reach(roots)
    if session.recorder is not None:
        session.recorder.check_graph(roots, reach.hooked)
    gradients = _with_hooks(
        reach,
        "autograd_grad",
        roots,
        wanted,
        given,
        retain_graph=retain_graph,
        create_graph=create_graph,
        allow_unused=allow_unused,
        is_grads_batched=is_grads_batched,
        materialize_grads=materialize_grads,
    )
    mark_stale([owner for owner in reach.owners if owner._retains])
    parents = [*reach.roots, *_Reach(given or ()).roots]
    for gradient, tensor in zip(gradients, wanted, strict=True):
        if gradient is not None and not any(gradient is other for other in given or ()):
            make_opaque(labelled(gradient, tensor._meta.device), parents)
    if not (create_graph if retain_graph is None else retain_graph):
        reach.spend()
    return gradients
