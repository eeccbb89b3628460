"""The part of `torch.fx` that PyTorch has in C++: a graph's linked list of nodes, and the walks over arguments."""

import functools
from collections.abc import Callable, Iterator
from typing import Any


def _fx_map_aggregate(value: Any, change: Callable[[Any], Any]) -> Any:
    """Lists and dicts come back immutable, so that a node's arguments cannot change behind its back."""
    from torch.fx.immutable_collections import immutable_dict, immutable_list

    if isinstance(value, tuple):
        items = [_fx_map_aggregate(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(value, list):
        return immutable_list(_fx_map_aggregate(item, change) for item in value)
    if isinstance(value, dict):
        return immutable_dict((key, _fx_map_aggregate(item, change)) for key, item in value.items())
    if isinstance(value, slice):
        return slice(*(_fx_map_aggregate(part, change) for part in (value.start, value.stop, value.step)))
    return change(value)


def _fx_map_arg(value: Any, change: Callable[[Any], Any]) -> Any:
    return _fx_map_aggregate(value, lambda item: change(item) if isinstance(item, _NodeBase) else item)


@functools.total_ordering
class _NodeBase:
    _prev: "_NodeBase"
    _next: "_NodeBase"
    _args: Any
    _kwargs: Any
    _erased: bool
    _input_nodes: dict["_NodeBase", None]
    users: dict["_NodeBase", None]
    _sort_key: tuple[int, ...]
    """Orders the nodes. A tuple, so that there is always room for another between two."""

    def __init__(self, graph: Any, name: str, op: str, target: Any, return_type: Any) -> None:
        # Past `Node.__setattr__`, which would tell the graph of a node that it does not have yet.
        vars(self).update(graph=graph, name=name, op=op, target=target, type=return_type, meta={})
        vars(self).update(_prev=self, _next=self, _erased=False, _sort_key=(), _repr_fn=None)
        vars(self).update(_args=(), _kwargs={}, _input_nodes={}, users={})

    def __lt__(self, other: "_NodeBase") -> bool:
        return self._sort_key < other._sort_key

    def _update_args_kwargs(self, args: Any, kwargs: Any) -> None:
        for node in self._input_nodes:
            node.users.pop(self, None)
        self._input_nodes.clear()

        def use(node: "_NodeBase") -> "_NodeBase":
            self._input_nodes[node] = node.users[self] = None
            return node

        self._args, self._kwargs = _fx_map_arg(args, use), _fx_map_arg(kwargs, use)

    def _replace_input_with(self, old: "_NodeBase", new: Any) -> None:
        arguments = _fx_map_arg((self._args, self._kwargs), lambda node: new if node is old else node)
        self._update_args_kwargs(*arguments)

    def _remove_from_list(self) -> None:
        self._prev._next, self._next._prev = self._next, self._prev

    def _prepend(self, node: "_NodeBase") -> None:
        if node is self:
            return
        if vars(node)["graph"] is not vars(self)["graph"]:
            raise AssertionError("Attempting to move a Node into a different Graph")
        node._remove_from_list()
        before = self._prev
        before._next, node._prev, node._next, self._prev = node, before, self, node
        low, high = before._sort_key, self._sort_key
        if len(low) > len(high):
            node._sort_key = (*low[: len(high)], low[len(high)] + 1)
        elif len(low) < len(high):
            node._sort_key = (*high[: len(low)], high[len(low)] - 1)
        else:
            node._sort_key = (*low, 0)


def _NodeIter(root: _NodeBase, backwards: bool) -> Iterator[_NodeBase]:
    """Nodes may be added and erased meanwhile."""
    node = root
    while (node := node._prev if backwards else node._next) is not root:
        if not node._erased:
            yield node
