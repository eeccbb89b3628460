"""`ui.record`: writes down each operation, and has the engine put a probe on each tensor that it meets.

Autograd forgets most values, and all gradients but the leaves'. A probe keeps both, for as long as any tensor
that was made during the recording lives.
"""

import contextlib
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from torchyard.wire.answers import History
from torchyard.wire.messages import Definition
from torchyard_client.core import dispatch, views
from torchyard_client.core.handle import Handle, Remote, new_remote
from torchyard_client.core.internals import base_of, id_of, meta_of, storage_of, upload_changes
from torchyard_client.core.keys import Loose
from torchyard_client.core.plans import Plan
from torchyard_client.interpreter.origins import Line, script_line
from torchyard_client.transport.errors import notice
from torchyard_client.transport.session import session

MAX_ENTRIES = 10_000


@dataclass
class Call:
    definition: Definition
    numbers: list[Any]
    arguments: list[int | None]  # the entry of each of its handles that is a tensor
    line: Line


@dataclass
class Entry:
    """One value of one tensor. Entries name each other by index, so that a long chain is freed without recursion."""

    tensor_id: int
    state: tuple[Any, ...]  # differs once the tensor has been written to
    probe: Remote
    requires_grad: bool
    is_leaf: bool
    call: Call | None = None
    parents: list[int] = field(default_factory=list)
    backward: str = ""  # the name of its grad_fn
    flows: list[int] = field(default_factory=list)  # the entries that this passes a gradient to

    @property
    def may_be_bypassed(self) -> bool:
        """Once a view or its base is written to, autograd sends gradients around the view's own node."""
        storage, _, meta = self.state
        return bool(meta.form.view) and not self.is_leaf and storage.version > 0


_makers: dict[int, tuple["Tape", weakref.ref[Handle]]] = {}


def _state(tensor: Handle) -> tuple[Any, ...]:
    return storage_of(tensor), storage_of(tensor).version, views.current_meta(tensor)


def recorded(tensor: Handle) -> tuple["Tape", int] | None:
    """The tape on which the tensor got the value that it has, and its entry there."""
    if id_of(tensor) not in _makers:
        return None
    tape = _makers[id_of(tensor)][0]
    index = tape.latest[id_of(tensor)]
    return (tape, index) if tape.entries[index].state == _state(tensor) else None


@contextlib.contextmanager
def unrecorded() -> Iterator[None]:
    """Keeps the inspector's own calls off a tape."""
    watchers = dispatch.watchers[:]
    dispatch.watchers[:] = [watcher for watcher in watchers if not isinstance(watcher, Tape)]
    try:
        yield
    finally:
        dispatch.watchers[:] = watchers


class Tape:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.latest: dict[int, int] = {}  # by tensor id
        self._writers: dict[int, int] = {}  # by the id of a base: the entry that last wrote into it
        self._arguments: list[int | None] | None = None
        self._is_busy = self._is_nested = False

    def __enter__(self) -> None:
        if session.recorder is not None:
            session.recorder.refuse("uses ui.record(); record a plain call of the step")
        self._is_nested = any(isinstance(watcher, Tape) for watcher in dispatch.watchers)
        if not self._is_nested:
            dispatch.watchers.append(self)

    def __exit__(self, *_: object) -> None:
        if not self._is_nested:
            dispatch.watchers.remove(self)

    def before(self, handles: list[Any], plan: Plan | None) -> None:
        if self._is_off():
            return
        self._arguments = None
        if plan is not None and not (plan.count or plan.writes):
            return
        if len(self.entries) >= MAX_ENTRIES:
            notice(
                f"ui.record() keeps {MAX_ENTRIES:,} tensors, and no later ones. Record one step, not a loop."
            )
            return
        self._is_busy = True
        try:
            self._arguments = [self._current(each) if isinstance(each, Handle) else None for each in handles]
        finally:
            self._is_busy = False

    def after(
        self, signature: dispatch.Signature, plan: Plan, handles: list[Any], numbers: list[Any]
    ) -> None:
        if self._is_off() or self._arguments is None:
            return
        call, self._arguments = Call(signature.definition, numbers, self._arguments, script_line()), None
        answer, count = plan.answer, len(call.arguments)
        results: dict[int, History | None] = dict.fromkeys(answer.writes)
        results |= {change.handle: change.history for change in answer.changes if change.history}
        results |= {count + index: output.history for index, output in enumerate(answer.outputs)}
        # Our own operations, such as a backward pass or an update, are no part of a graph unless they extend it.
        is_pytorchs = "." in call.definition.operation and not call.definition.operation.startswith("optim.")
        parents = [index for index in call.arguments if index is not None]
        self._is_busy = True
        try:
            for place, history in results.items():
                tensor = handles[place]
                is_parameter = meta_of(tensor).requires_grad and meta_of(tensor).form.is_leaf
                if parents and not is_parameter and (is_pytorchs or history):
                    self._add_result(tensor, call, parents, history)
                    if place < count:
                        self._writers[id_of(base_of(tensor))] = len(self.entries) - 1
        finally:
            self._is_busy = False

    def _is_off(self) -> bool:
        """During its own calls, in a hook, and while a step is being prepared."""
        return self._is_busy or session.hook_depth > 0 or dispatch.watchers[-1] is not self

    def _current(self, tensor: Handle) -> int:
        index = self.latest.get(id_of(tensor))
        if index is not None and self.entries[index].state == _state(tensor):
            return index
        entry = self._add(tensor)
        writer = self._writers.get(id_of(base_of(tensor)))
        is_parameter = entry.requires_grad and entry.is_leaf
        if writer is not None and not is_parameter and self.entries[writer].state[:2] == entry.state[:2]:
            entry.parents = [
                each for each in dict.fromkeys((index, writer)) if each is not None
            ]  # through a view
        return len(self.entries) - 1

    def _add_result(self, tensor: Handle, call: Call, parents: list[int], history: History | None) -> None:
        entry = self._add(tensor)
        entry.call, entry.parents = call, parents
        if history is not None:
            entry.backward = history.name
            reached = (call.arguments[place] for place in history.flows)
            entry.flows = [index for index in reached if index is not None]
            if (
                "." not in call.definition.operation
            ):  # a custom Function, whose insides are not differentiated
                entry.parents = entry.flows
        handle = id_of(tensor)
        _makers[handle] = (self, weakref.ref(tensor, lambda _, forget=_makers.pop: forget(handle, None)))  # type: ignore[misc]

    def _add(self, tensor: Handle) -> Entry:
        upload_changes(tensor)
        meta = views.current_meta(tensor)
        entry = Entry(id_of(tensor), _state(tensor), new_remote(), meta.requires_grad, meta.form.is_leaf)
        dispatch.tell("keep_probe", Loose(id_of(tensor)), Loose(id_of(entry.probe)))
        self.latest[id_of(tensor)] = len(self.entries)
        self.entries.append(entry)
        return entry
