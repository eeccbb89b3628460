"""Watches one run of a step and writes it down as a program, then puts everything back as it was.

A tensor that the step uses but did not make is *outside* it, and becomes an input, a parameter or state
of the program. The engine's journal saves each one when it is first seen.
"""

import base64
import contextlib
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from torchyard.wire import program as program_format
from torchyard_client.compiled.optimizers import OptimizerBinding
from torchyard_client.core import dispatch, gradients, keys
from torchyard_client.core.errors import describe_line, script_line
from torchyard_client.core.handle import Handle, Node, Remote, Storage, new_remote
from torchyard_client.core.keys import Loose
from torchyard_client.core.modes import modes
from torchyard_client.core.plans import Plan
from torchyard_client.session import session


class PrepareError(RuntimeError):
    """The step does something that a replay could not repeat."""

    __module__ = "torch.yard"

    def __init__(self, what: str, place: str, purpose: str = "prepared") -> None:
        action, _, advice = what.partition("; ")
        super().__init__(
            f"This step cannot be {purpose}: at {place}, it {action}." + (advice and f" Instead, {advice}.")
        )


class Outside:
    """A tensor or generator from outside the step, as it was before the step."""

    def __init__(self, value: Any, name: str) -> None:
        self.value, self.name = value, name
        self.place = describe_line(script_line())
        if isinstance(value, Handle):
            self.meta, self.storage = value._meta, value._storage
            self._rest = (value._offset, value._node, value._gradient, value._grad_stale)

    def restore(self) -> None:
        value = self.value
        if isinstance(value, Handle):
            value._meta, value._storage = self.meta, self.storage
            value._offset, value._node, value._gradient, value._grad_stale = self._rest
            for tensor in (value, value._gradient):
                if tensor is not None:
                    tensor._storage.written()


def _constant(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, list):
        return [_constant(item) for item in value]
    return {"float": repr(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _history(roots: Sequence[Any]) -> set[Node]:
    nodes: set[Node] = set()
    waiting = [root._node for root in roots if isinstance(root, Handle)]
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes.add(node)
            waiting += node.parents
    return nodes


class Recorder:
    def __init__(self) -> None:
        self.outside: dict[int, Outside] = {}
        self.optimizers: list[OptimizerBinding] = []
        self.written: set[Storage] = set()
        self.cleared: set[int] = set()  # the tensors whose `.grad` the step has set to None
        self.reached: dict[str, str] = {}  # the outside tensors that a backward pass reaches, and its place
        self.made: list[tuple[weakref.ref[Handle], str]] = []
        self.forms: dict[str, list[Any]] = {}  # of each tensor when it got its name
        self._storages: dict[Storage, int] = {}
        self._effects: dict[int, list[Any]] = {}  # by the identity of an operation
        self._names: dict[int, str] = {}
        self._ops: list[dict[str, Any]] = []
        self._missing_grads: dict[int, str] = {}
        self._pauses = 0
        self._journal = new_remote()
        dispatch.tell("keep_journal", Loose(self._journal._id))

    def __enter__(self) -> "Recorder":
        session.recorder = self
        dispatch.watchers.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        session.recorder = None
        dispatch.watchers.remove(self)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        outer, session.recorder = session.recorder, None
        try:
            yield
        finally:
            self._pauses -= 1
            session.recorder = outer

    def refuse(self, what: str) -> NoReturn:
        raise PrepareError(what, describe_line(script_line()))

    def refuse_read(self) -> NoReturn:
        self.refuse("reads a tensor's value; return the tensor and read it in the callback")

    def refuse_hooks(self) -> NoReturn:
        self.refuse("uses an autograd hook or a custom Function; call the compiled step without preparing it")

    def name_of(self, value: Remote) -> str:
        if value._id not in self._names:
            name = self._names[value._id] = f"v{len(self.outside)}"
            with self.paused():
                if isinstance(value, Handle) and value._grad_stale:
                    gradients.refresh(value)
                dispatch.tell("journal_add", self._journal, value)
            self.outside[value._id] = Outside(value, name)
            if isinstance(value, Handle):
                self.forms[name] = self._form(value)
        return self._names[value._id]

    def _new_name(self, tensor: Handle) -> str:
        name = self._names[tensor._id] = f"t{len(self._ops)}_{len(self.made)}"
        self.forms[name] = self._form(tensor)
        return name

    def _form(self, tensor: Handle) -> list[Any]:
        form, storage = tensor._meta.form, self._storages.setdefault(tensor._storage, len(self._storages))
        return [list(form.shape), form.dtype, list(form.strides), storage]

    def effects(self, op: dict[str, Any]) -> list[Any]:
        """The names that an operation of the program wrote to, and the forms that it changed."""
        return self._effects.get(id(op), [[], {}])

    def before(self, handles: list[Any], plan: Plan | None) -> None:
        if not self._pauses:
            for handle in handles:
                self.name_of(handle)

    def after(
        self, signature: dispatch.Signature, plan: Plan, handles: list[Any], numbers: list[Any]
    ) -> None:
        self.written.update(handles[index]._storage for index in plan.writes)
        if self._pauses:
            return
        definition = signature.definition
        if not plan.answer.static:
            if not plan.count:
                self.refuse_read()
            self.refuse(
                f"calls {definition.operation}, whose result's shape depends on values; use torch.where or a mask"
            )
        if definition.operation == "torch.broadcast_tensors" and not plan.count:
            return  # many losses begin with this, which gives equal shapes back as they are
        args, kwargs = self._spelled([definition.args, list(definition.kwargs.values())], handles, numbers)
        names = {}
        for index in range(definition.handle_count, len(handles)):
            names[index] = self._new_name(handles[index])
            self.made.append((weakref.ref(handles[index]), describe_line(script_line())))
        structure = plan.answer.structure
        out = [names.pop(index, None) for index in plan.answer.leaves()]
        entry = {"args": args, "kwargs": dict(zip(definition.kwargs, kwargs, strict=True))}
        if plan.count:
            entry["out"] = out[0] if isinstance(structure, dict) and "handle" in structure else out
        self._add(definition.operation, entry, definition.mode, definition.label)
        if plan.writes or plan.answer.changes:
            changed = [handles[change.handle] for change in plan.answer.changes]
            self._effects[id(self._ops[-1])] = [
                [self.name_of(handles[index]) for index in plan.writes],
                {self.name_of(tensor): self._form(tensor) for tensor in changed},
            ]

    def _spelled(self, value: Any, handles: list[Any], numbers: list[Any]) -> Any:
        """An argument of a definition, with this call's tensors and numbers filled in."""
        if isinstance(value, list | tuple):
            return [self._spelled(item, handles, numbers) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "handle":
            return {"ref": self.name_of(handles[content])}
        return (
            _constant(numbers[content])
            if tag == "number"
            else {tag: self._spelled(content, handles, numbers)}
        )

    def _add(self, name: str, entry: dict[str, Any], mode: Any, label: str) -> None:
        unusual = {
            "grad": (mode.grad, True),
            "inference": (mode.inference, False),
            "autocast": (mode.autocast, None),
            "label": (label, "cpu"),
        }
        op = {"op": name, **{field: value for field, value in entry.items() if value}}
        op |= {field: value for field, (value, usual) in unusual.items() if value != usual}
        self._ops.append(op | {"line": describe_line(script_line())})

    def _add_call(self, name: str, args: Sequence[Any], out: str | None = None) -> None:
        """Write down an operation that is not run in that form now."""
        tokens: list[Any] = []
        handles: list[Any] = []
        numbers: list[Any] = []
        keys.split(args, 0, tokens, handles, numbers)
        spelled = self._spelled(keys.template(tokens)[0], handles, numbers)
        label = handles[0]._meta.device.type if handles else "cpu"
        self._add(name, {"args": spelled, "out": out}, modes.for_label(label), label)

    @contextlib.contextmanager
    def backward(self, arguments: Sequence[Any], hooked: bool, owners: Sequence[Handle]) -> Iterator[None]:
        if hooked:
            self.refuse_hooks()
        for owner in owners:
            self.name_of(owner)
        self._add_call("backward", arguments)
        history = _history(arguments[0])
        for entry in self.outside.values():
            if isinstance(entry.value, Handle) and entry.value._node in history:
                self.reached.setdefault(entry.name, describe_line(script_line()))
        with self.paused():
            yield

    def read_grad(self, tensor: Handle) -> None:
        self.name_of(tensor)
        if tensor._gradient is not None:
            name = self._names[tensor._gradient._id] = f"g{len(self._ops)}"
            self.forms[name] = self._form(tensor._gradient)
            self._add_call("grad", [tensor], name)
        elif tensor._id not in self.cleared:
            self._missing_grads.setdefault(tensor._id, describe_line(script_line()))

    def zero_grads(self, tensors: Sequence[Handle]) -> None:
        """`zero_grad(set_to_none=False)`, which must be recorded even for gradients that are None now."""
        self._add_call("zero_grads", [list(tensors)])

    def optimizer_step(self, optimizer: Any, step: Callable[[], Any]) -> None:
        binding = next((each for each in self.optimizers if each.optimizer is optimizer), None)
        if binding is None:
            binding = OptimizerBinding(optimizer, f"optimizer{len(self.optimizers)}", self.refuse)
            self.optimizers.append(binding)
            with self.paused():
                for tensor in binding.existing_state():
                    dispatch.tell("journal_add", self._journal, tensor)
        for param in binding.params:
            self.name_of(param)
        self._add_call("step", [binding.name])
        with self.paused():
            step()
        binding.learn_state()

    def check_outside(self) -> None:
        """Refuse a step that would not meet the same tensors, or take the same branches, next time."""
        storages = {entry.storage for entry in self.outside.values() if isinstance(entry.value, Handle)}
        for handle, entry in self.outside.items():
            tensor = entry.value
            if not isinstance(tensor, Handle):
                continue
            if handle in self._missing_grads and tensor._gradient is not None:
                what = "reads a .grad that is None now but will not be next time; use zero_grad() or set .grad = None"
                raise PrepareError(what, self._missing_grads[handle])
            if tensor._meta is not entry.meta:
                what = (
                    "changes an outside tensor's shape, dtype or requires_grad; write detached values to it"
                )
                raise PrepareError(what, entry.place)
            if tensor._storage is not entry.storage and tensor._storage in storages:
                raise PrepareError("makes one outside tensor share another's memory; use copy_", entry.place)

    def roll_back(self) -> None:
        dispatch.tell("journal_roll_back", self._journal)
        for entry in self.outside.values():
            entry.restore()
        for binding in self.optimizers:
            binding.roll_back()

    def program(self, inputs: list[str], others: list[Outside], outputs: list[str]) -> dict[str, Any]:
        used = {name for op in self._ops for name in program_format.operation_references(op)} | set(outputs)
        learns = [isinstance(entry.value, Handle) and entry.meta.requires_grad for entry in others]
        return {
            "version": program_format.VERSION,
            "default_dtype": modes.default_dtype.name,
            "inputs": inputs,
            "parameters": [entry.name for entry, learned in zip(others, learns, strict=True) if learned],
            "state": [entry.name for entry, learned in zip(others, learns, strict=True) if not learned],
            "optimizers": {binding.name: binding.definition(self.name_of) for binding in self.optimizers},
            "ops": [op for op in self._ops if op["op"] != "grad" or op["out"] in used],
            "outputs": outputs,
        }
