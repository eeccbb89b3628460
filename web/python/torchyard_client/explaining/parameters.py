"""Notices a parameter that the optimizer lacks, and one of the optimizer's that no gradient reaches.

Both are also done on purpose, so each notice needs more than the fact. Layers that only feed the trained ones are
a backbone, and loaded ones have been trained already. One that runs under `no_grad`, or that the code chooses at
times, is not forgotten.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from torchyard_client.core.handle import Handle, Node, Storage, leaves
from torchyard_client.core.internals import id_of, meta_of, storage_of
from torchyard_client.explaining.modules import (
    Census,
    Link,
    is_loaded,
    is_named_as_fixed,
    optimized,
    parameters_of,
)
from torchyard_client.explaining.softmax import REARRANGING
from torchyard_client.explaining.usage import is_used_at_times
from torchyard_client.interpreter.origins import Line
from torchyard_client.transport.notices import notices, place

_MAX_NAMES = 3
_deferred: list[tuple[str, Line | None, list[tuple[Storage, int]]]] = []


def state_of(tensor: Handle) -> tuple[int, int]:
    """Differs once the tensor has been written to."""
    storage = storage_of(tensor)
    return id(storage), storage.version


class Graph:
    """The shape of one backward pass, which keeps none of it alive."""

    def __init__(self, nodes: Iterable[Node], owners: Sequence[Handle]) -> None:
        self.states = {id_of(owner): state_of(owner) for owner in owners if meta_of(owner).form.is_leaf}
        self.writes = {number: version for number, (_, version) in self.states.items()}
        numbers = {node: number for number, node in enumerate(nodes)}
        self._parents = [[numbers[each] for each in node.parents if each is not None] for node in numbers]
        self._leaves = [_leaf_behind(node) for node in numbers]
        self.has_derivatives = any(node.source.irregular for node in numbers)
        """Whether the loss may use a gradient, as one does that differentiates a network by its input."""

    def renew(self) -> None:
        """Undoing a recorded step counts as a write to all that it used."""
        self.states = {n: state_of(each) for n in self.states if (each := leaves.get(n)) is not None}

    def feeds(self, earlier: set[int], later: set[int]) -> bool:
        """Whether some of the later tensors are applied to what was computed with the earlier ones."""
        waiting = [
            parent
            for parents in self._parents
            if any(self._leaves[each] in later for each in parents)
            for parent in parents
            if self._leaves[parent] is None
        ]
        seen = set(waiting)
        for number in waiting:
            if self._leaves[number] in earlier:
                return True
            waiting += (new := set(self._parents[number]) - seen)
            seen |= new
        return False


def _leaf_behind(node: Node) -> int | None:
    """The id of the leaf that it is, or is a view of."""
    while node.source.name in REARRANGING and node.parents and node.parents[0] is not None:
        node = node.parents[0]
    owner = node.extras.owner() if node.extras and node.extras.owner else None
    return None if owner is None or node.parents else id_of(owner)


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MAX_NAMES
    return ", ".join(distinct[:_MAX_NAMES]) + (f" and {more} more" if more > 0 else "")


def _is_parameter(tensor: Any) -> bool:
    return any(kind.__name__ == "Parameter" for kind in type(tensor).__mro__)


def _is_untrained(chain: Sequence[Link], graph: Graph) -> bool:
    """Whether another model has only the random weights that its layers were made with, as no critic has.

    A layer writes to its weight once, and moving it to a device makes a new one.
    """
    model = chain[-1].holder
    weights = [each for each in parameters_of(model) if id_of(each) in graph.writes]
    return (
        type(chain[0].holder).__module__.startswith("torch.nn.")
        and all(graph.writes[id_of(each)] <= 1 for each in weights)
        and any(graph.writes[id_of(each)] == (meta_of(each).device.type == "cpu") for each in weights)
        and not is_named_as_fixed(model)
    )


def check_lacking(graph: Graph, trained: Sequence[Any], first_new: int, line: Line | None) -> None:
    """Tensors with ids from `first_new` on were made after the first step."""
    ours = {id_of(each) for each in trained} & graph.states.keys()
    living = ((number, leaves.get(number)) for number in graph.states.keys() - ours)
    idle = {
        number: each for number, each in living if each is not None and state_of(each) == graph.states[number]
    }
    if not (ours and idle and notices.wants("lacking")):
        return
    others = optimized()
    idle = {
        number: each
        for number, each in sorted(idle.items())
        if id(each) not in others
        and (_is_parameter(each) or not (graph.has_derivatives or number >= first_new))  # or it is an input
    }
    if not idle:
        return
    census = Census()
    models = {id(census.model_of(each)) for each in trained if census.chain(each)}
    weights = {number for number, each in idle.items() if _is_parameter(each)}
    is_backbone = graph.feeds(weights, ours) and not (graph.feeds(ours, weights) and len(weights) < len(ours))
    hidden, forgotten = [], []
    for number, tensor in idle.items():
        chain, writes = census.chain(tensor), graph.writes[number]
        if census.is_set_aside(tensor) or not meta_of(tensor).requires_grad or writes > 3:
            continue
        is_renewed = number >= first_new and not writes  # made of computed values, as a codebook's average is
        if is_renewed or (chain and is_loaded(chain[0].holder)):
            continue
        if chain and id(chain[-1].holder) in models and not all(link.is_registered for link in chain):
            hidden.append(tensor)
        elif number not in weights:  # it may be an input, unless there are no modules at all
            meta = meta_of(tensor)
            if (
                not models
                and len(meta.shape) < 2
                and meta.numel <= max(meta_of(each).numel for each in trained)
            ):
                forgotten.append(tensor)
        elif is_backbone:
            continue
        elif (
            not chain
            or id(chain[-1].holder) in models
            or (models and _is_untrained(chain, graph) and graph.feeds(ours, {number}))
        ):
            forgotten.append(tensor)
    if hidden or forgotten:
        advice = (
            "A module finds only nn.Parameter attributes, and layers in an nn.ModuleList or nn.ModuleDict."
            if hidden
            else "Give the optimizer every parameter that should learn, and freeze others with requires_grad_(False)."
        )
        names = _listed(map(census.name_of, hidden or forgotten))
        text = f"The optimizer that steps at {place(line)} lacks {names}, which gradients reach but nothing updates."
        notices.once("lacking", f"{text} {advice}", line)


def check_unreached(
    idle: Sequence[Any], trained: Sequence[Any], with_grad: set[int], steps: int, line: Line | None
) -> None:
    """`idle` are those of the optimizer's parameters that it has never updated. A step uses those of `with_grad`."""
    if not (idle and notices.wants("unreached")):
        return
    census, numbers = Census(), set(map(id, idle))
    parts, apart = [], []
    has_model = any(map(census.chain, trained))
    for tensor in (each for each in idle if not census.is_set_aside(each)):
        if has_model and _is_parameter(tensor) and not census.chain(tensor):
            continue  # its module has replaced it, and `check_lacking` judges what came instead
        part, inside = tensor, [tensor]
        for link in census.chain(tensor):
            if any(id(each) not in numbers and each.requires_grad for each in parameters_of(link.holder)):
                is_computed = not with_grad.isdisjoint(map(id_of, inside))
                parts += [] if is_used_at_times(link, numbers, is_computed, line) else [part]
                break
            part, inside = link.holder, list(parameters_of(link.holder))
        else:
            apart.append((part, tensor))

    def text(named: Iterable[Any]) -> str:
        return (
            f"No gradient has reached {_listed(map(census.name_of, named))} in the first {steps:,} steps of the "
            f"optimizer at {place(line)}. Either the loss does not use it, or detach(), .data, .item() or a new "
            "tensor cuts it off."
        )

    if parts:
        notices.once("unreached", text(parts), line)
    elif apart and "lacking" not in notices.given:  # which explains a layer that has been replaced
        _defer(text(part for part, _ in apart), line, [tensor for _, tensor in apart])


def check_all_unreached(idle: Sequence[Any], line: Line | None, were_cleared: bool, is_sure: bool) -> None:
    cause = (
        "They are cleared between backward() and step(): call zero_grad() before backward()."
        if were_cleared
        else "The loss comes from other tensors: make the optimizer after the model, from that model's parameters."
    )
    text = (
        f"The optimizer at {place(line)} changes nothing, since no gradient reaches its parameters. {cause}"
    )
    if is_sure:
        notices.once("unreached", text, line)
    else:
        _defer(text, line, idle)


def _defer(text: str, line: Line | None, idle: Sequence[Handle]) -> None:
    """A whole model may be waiting for a later phase, so this is told at the end if it is still so."""
    _deferred.append((text, line, [(storage_of(each), storage_of(each).version) for each in idle]))


def conclude() -> None:
    for text, line, states in _deferred:
        if all(storage.version == version for storage, version in states):
            notices.once("unreached", text, line)
    _deferred.clear()
