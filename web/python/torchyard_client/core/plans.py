"""Builds a call's result from an answer: new handles, their aliasing and their history."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

from torchyard.wire.answers import Answer, History
from torchyard_client.core import views
from torchyard_client.core.handle import Handle, Node, Source, Storage, become_leaf, meta_for
from torchyard_client.core.return_types import return_type
from torchyard_client.core.values import DTYPES, Size, device

tensor_class: Any = Handle
"""`Tensor`, once its module has defined it."""
_new = object.__new__


class Plan:
    """An answer, worked out once so that following it is quick."""

    def __init__(self, answer: Answer, label: device, handles: list[Any], irregular: bool = False) -> None:
        self.answer = answer
        self.writes = answer.writes
        self.raises = answer.raises
        self.count = len(answer.outputs)
        self._result = _builder(answer.structure)
        shared = [output.shares is not None and output.form.layout == "strided" for output in answer.outputs]
        self.only_views = bool(shared) and all(shared) and not answer.writes  # so it reads no values
        self.has_history = any(each.history for each in answer.outputs) or any(
            each.history for each in answer.changes
        )
        self._sources: dict[str, Source] = {}
        self._irregular = irregular
        self._outputs = []
        for form, history, shares, offset, base in answer.outputs:
            aliased = shares is not None and shares < len(handles)
            meta = meta_for(form, handles[shares or 0]._meta.device if aliased else label)
            self._outputs.append((meta, self._history(history), shares, offset, base))
        self._changes = [
            (index, meta_for(form, handles[index]._meta.device), self._history(history))
            for index, form, history in answer.changes
        ]

    def _history(self, history: History | None) -> tuple[Source, Any] | None:
        if history is None:
            return None
        return self._sources.setdefault(history.name, Source(history.name, self._irregular)), history.flows

    def follow(self, handles: list[Any], first: int) -> Any:
        """Appends the new tensors to `handles`, and gives the call's result."""
        for meta, history, shares, offset, base in self._outputs:
            tensor = _new(tensor_class)
            tensor._known_id = first
            first += 1
            tensor._meta = meta
            tensor._deferred = None
            if shares is None:
                tensor._storage = Storage()
                tensor._offset = offset
            else:
                other = handles[shares]
                tensor._storage = other._storage
                tensor._offset = None if offset is None or other._offset is None else other._offset + offset
            if base is None:
                tensor._base = None
                tensor._epoch = 0
            else:
                other = handles[base]
                tensor._base = other = other if other._base is None else other._base
                tensor._epoch = other._epoch
            if history is not None:
                tensor._node = Node(history[0], [handles[index]._node for index in history[1]])
            elif meta.requires_grad:
                become_leaf(tensor)
            else:
                tensor._node = None
            handles.append(tensor)
        if self._changes:
            self._change(handles)
        if self.writes:
            for index in self.writes:
                tensor = handles[index]
                tensor._storage.written(tensor)
        return self._result and self._result(handles)

    def _change(self, handles: list[Any]) -> None:
        nodes = [
            history and Node(history[0], [node for i in history[1] if (node := handles[i]._node) is not None])
            for _, _, history in self._changes
        ]
        for (index, meta, _), node in zip(self._changes, nodes, strict=True):
            if node is None:
                views.change_form(handles[index], meta)
            elif index in self.writes:
                views.change_history(handles[index], meta, node)
            else:  # a custom Function has claimed it as its output
                handles[index]._meta, handles[index]._node = meta, node


def _builder(structure: Any) -> Callable[[list[Any]], Any] | None:
    """What makes the result from a call's handles. One tensor, or a flat run of them, is the usual case."""
    if structure is None:
        return None
    if isinstance(structure, dict) and "handle" in structure:
        return itemgetter(structure["handle"])
    items = structure.get("tuple") if isinstance(structure, dict) else structure
    if items and all(isinstance(item, dict) and "handle" in item for item in items):
        kind, indices = tuple if isinstance(structure, dict) else list, [item["handle"] for item in items]
        if kind is list and indices == list(range(indices[0], indices[-1] + 1)):
            return itemgetter(slice(indices[0], indices[-1] + 1))
        return lambda handles: kind([handles[index] for index in indices])
    return partial(_build, structure)


def _build(structure: Any, handles: list[Any]) -> Any:
    if structure is None:
        return None
    if isinstance(structure, list):
        return [_build(item, handles) for item in structure]
    ((tag, content),) = structure.items()
    match tag:
        case "handle":
            return handles[content]
        case "tuple":
            return tuple(_build(content, handles))
        case "named":
            return return_type(content[0], content[1])(_build(content[2], handles))
        case "size":
            return Size(content)
        case "complex":
            return complex(*content)
        case "dtype":
            return DTYPES[content]
        case "not_implemented":
            return NotImplemented
    return content
