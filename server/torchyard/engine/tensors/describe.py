"""Watches one call and writes down its `Answer`: results, aliasing, gradient flow and changed arguments."""

from collections.abc import Sequence
from typing import Any

import torch

from torchyard.wire import answers
from torchyard.wire.answers import Answer, Change, Form, History, Output

is_alias = torch._C._is_alias_of  # type: ignore[attr-defined]
Edge = tuple[Any, int]


def _name(value: object) -> str:
    return str(value).removeprefix("torch.")


def is_dense(tensor: torch.Tensor) -> bool:
    return tensor.layout is torch.strided and not tensor.is_nested


def storage_key(tensor: torch.Tensor) -> int:
    """Equal for tensors whose values lie in the same block of memory."""
    if not is_dense(tensor):
        tensor = tensor._values() if tensor.is_sparse else tensor.detach().values()
    return int(tensor.untyped_storage()._cdata)


def _edge(tensor: torch.Tensor) -> Edge | None:
    try:
        return None if tensor.grad_fn is None else (tensor.grad_fn, tensor.output_nr)
    except RuntimeError:  # a restricted view whose base has changed; using it raises the same
        return None


def form_of(tensor: torch.Tensor) -> Form:
    view, base = 0, tensor._base
    if base is not None:
        creation = torch._C._autograd._get_creation_meta(tensor).value
        of_leaf = base.requires_grad and _edge(base) is None
        view = answers.VIEW + answers.VIEW_OF_LEAF * of_leaf + answers.VIEW_RESTRICTED * creation
    return Form(
        (-1,) * tensor.ndim if tensor.is_nested else tuple(tensor.shape),
        tensor.stride() if is_dense(tensor) else (),
        _name(tensor.dtype),
        tensor.requires_grad,
        _edge(tensor) is None,
        "nested" if tensor.is_nested else _name(tensor.layout),
        tensor.is_conj(),
        tensor.is_neg(),
        tensor.is_inference(),
        view,
    )


def byte_offset(tensor: torch.Tensor) -> int:
    return int(tensor.storage_offset()) * tensor.element_size()


def version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


class Observer:
    """Made before a call with its handles, and asked for the answer after it."""

    def __init__(self, handles: Sequence[Any]) -> None:
        self._count = len(handles)
        self._tensors = {index: t for index, t in enumerate(handles) if isinstance(t, torch.Tensor)}
        self._indices = {id(tensor): index for index, tensor in reversed(self._tensors.items())}
        self._before = {index: (form_of(t), _edge(t), version_of(t)) for index, t in self._tensors.items()}
        self._edges = {edge: index for index, (_, edge, _) in reversed(self._before.items()) if edge}
        self._storages: dict[int, int] = {}
        self._crowded: set[int] = set()
        self._bases: dict[int, int] = {}
        self._first_node = torch._C._autograd._get_sequence_nr()
        self._flows: dict[Any, list[int]] = {}
        self._outputs: list[Output] = []
        self._holds_values = False
        self.new: list[torch.Tensor] = []

    def answer(self, result: Any, written: Sequence[torch.Tensor], static: bool) -> Answer:
        writes = {self._indices[id(tensor)] for tensor in written}
        changes = []
        for index, (form, edge, version) in self._before.items():
            tensor = self._tensors[index]
            self._register(index, tensor)
            if version_of(tensor) != version and self._indices[id(tensor)] == index:
                writes.add(index)
            rebased = torch.is_grad_enabled() and _edge(tensor) != edge
            if rebased or form_of(tensor) != form:
                changes.append(
                    Change(
                        index,
                        form_of(tensor),
                        self._history(tensor, index if index in writes else None) if rebased else None,
                    )
                )
        structure = self._encode(result)
        all_dense = all(is_dense(tensor) for tensor in self._tensors.values())
        static = static and all_dense and not self._holds_values
        return Answer(structure, self._outputs, changes, sorted(writes), static)

    def _register(self, index: int, tensor: torch.Tensor) -> None:
        self._bases.setdefault(id(tensor if tensor._base is None else tensor._base), index)
        first = self._storages.setdefault(storage_key(tensor), index)
        if index < self._count and self._tensors[first] is not tensor:
            self._crowded.add(first)

    def _encode(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if id(value) not in self._indices:
                self._add_output(value)
            return {"handle": self._indices[id(value)]}
        if value is None:
            return None
        if isinstance(value, torch.Size):
            self._holds_values = True
            return {"size": list(value)}
        if isinstance(value, list | tuple):
            items = [self._encode(item) for item in value]
            fields = getattr(type(value), "__match_args__", None)
            if fields and type(value).__module__ == "torch.return_types":
                return {"named": [type(value).__name__, fields, items]}
            return items if isinstance(value, list) else {"tuple": items}
        self._holds_values = True
        if isinstance(value, complex):
            return {"complex": [value.real, value.imag]}
        if isinstance(value, torch.dtype):
            return {"dtype": _name(value)}
        if value is NotImplemented:
            return {"not_implemented": True}
        if isinstance(value, bool | int | float | str | bytes | dict):
            return {"data": value}
        raise NotImplementedError(f"A {type(value).__name__} cannot be sent to the script")

    def _add_output(self, tensor: torch.Tensor) -> None:
        index = self._count + len(self.new)
        shares, offset = self._storages.get(storage_key(tensor)), None
        # Where several arguments lie in that storage, the result may have come from any of them.
        if is_dense(tensor) and (
            shares is None or (is_dense(self._tensors[shares]) and shares not in self._crowded)
        ):
            offset = byte_offset(tensor) - (0 if shares is None else byte_offset(self._tensors[shares]))
        base = None if tensor._base is None else self._bases.get(id(tensor._base))
        self._outputs.append(Output(form_of(tensor), self._history(tensor), shares, offset, base))
        self._indices[id(tensor)] = index
        self._tensors[index] = tensor
        self._register(index, tensor)
        self.new.append(tensor)

    def _history(self, tensor: torch.Tensor, written: int | None = None) -> History | None:
        edge = _edge(tensor)
        if edge is None:
            return None
        name = type(edge[0]).__name__
        if written is not None and tensor._base is not None:
            return History(name, sorted({written, *self._reached(tensor._base.grad_fn)}))
        return History(name, self._reached(edge[0]))

    def _reached(self, root: Any) -> list[int]:
        """The handles that a gradient entering `root` reaches, through the nodes that this call made."""
        if root not in self._flows:
            found, seen, waiting = set(), {root}, [root]
            while waiting and root is not None:
                for edge in waiting.pop().next_functions:
                    node = edge[0]
                    if edge in self._edges:
                        found.add(self._edges[edge])
                    elif hasattr(node, "variable"):
                        found.add(self._indices.get(id(node.variable), self._count))
                    elif node is not None and node not in seen and node._sequence_nr() >= self._first_node:
                        seen.add(node)
                        waiting.append(node)
            self._flows[root] = sorted(index for index in found if index < self._count)
        return self._flows[root]
