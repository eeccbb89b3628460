"""Watches one run of a step and writes it down as a program, then puts everything back as it was.

A tensor that the step uses but did not make is *outside* it, and becomes an input, a parameter or state
of the program. The engine's journal saves each one when it is first seen.
"""

import base64
import contextlib
import copy
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from torchyard.wire import program as program_format
from torchyard_client.compiled.optimizers import OptimizerBinding
from torchyard_client.compiled.variables import Formulas
from torchyard_client.core import dispatch, gradients, keys
from torchyard_client.core.handle import Handle, Remote, Storage, new_remote
from torchyard_client.core.internals import (
    Saved,
    gradient_of,
    history_of,
    id_of,
    meta_of,
    node_of,
    storage_of,
)
from torchyard_client.core.keys import Loose
from torchyard_client.core.modes import modes
from torchyard_client.core.plans import Plan
from torchyard_client.interpreter.origins import Line, describe_line, script_line, users_line
from torchyard_client.transport.session import session


class PrepareError(RuntimeError):
    """The step does something that a replay could not repeat."""

    __module__ = "torch.yard"

    def __init__(self, what: str, place: str, purpose: str = "prepared") -> None:
        action, _, advice = what.partition("; ")
        self.what, self.place, self.reason = what, place, f"at {place}, it {action}"
        super().__init__(
            f"This step cannot be {purpose}: {self.reason}." + (advice and f" Instead, {advice}.")
        )


def no_history(line: Line) -> Callable[[], PrepareError]:
    """For a backward pass through the result of the step that was submitted at that line."""
    what = (
        "gave a result that has no history, and this backward pass would go through it; call `detach()` on the result "
        "if the step's weights should get no gradient, or make one step of both"
    )
    return lambda: PrepareError(what, describe_line(line), "differentiated from outside")


class Abandoned(BaseException):
    """Ends a step that cannot be recorded. It is no `Exception`, so that a library's `except` lets it pass."""


class Outside(Saved):
    """A tensor or generator from outside the step, as it was before the step."""

    def __init__(self, value: Any, name: str) -> None:
        super().__init__(value)
        self.name, self.place = name, describe_line(script_line())


def _constant(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, list):
        return [_constant(item) for item in value]
    return {"float": repr(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _copied(attributes: dict[str, Any]) -> dict[str, Any]:
    return {
        name: copy.copy(value) if type(value) in (dict, list) else value for name, value in attributes.items()
    }


class Recorder:
    is_of_a_step = True

    def __init__(self, formulas: Formulas) -> None:
        self.place = describe_line(script_line())
        self.refusal: PrepareError | None = None
        self.read_control: Any = None  # the tracer's
        self.outside: dict[int, Outside] = {}
        self.optimizers: list[OptimizerBinding] = []
        self.written: set[Storage] = set()
        self.cleared: set[int] = set()  # the tensors whose `.grad` the step has set to None
        self.reached: set[int] = set()  # those that a backward pass has reached, or whose `.grad` it has set
        self.had_grad: dict[int, bool] = {}  # those of which the step asks that before it has decided it
        self.grad_reads: dict[int, str] = {}  # where, unless it is an optimizer that asks
        self.settings: list[tuple[OptimizerBinding, Any, str]] = []  # at each update
        self.made: list[tuple[weakref.ref[Handle], str]] = []
        self.forms: dict[str, list[Any]] = {}  # of each tensor when it got its name
        self._storages: dict[Storage, int] = {}
        self._effects: dict[int, list[Any]] = {}  # by the identity of an operation
        self._lines: dict[int, Line | None] = {}  # the user's own, likewise
        self._names: dict[int, str] = {}
        self._ops: list[dict[str, Any]] = []
        self.formulas = formulas
        self._modes = _copied(vars(modes))
        self.is_paused = False
        self._journal = new_remote()
        dispatch.tell("keep_journal", Loose(id_of(self._journal)))

    def __enter__(self) -> "Recorder":
        session.recorder = self
        dispatch.watchers.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        session.recorder = None
        dispatch.watchers.remove(self)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        outer = self.is_paused, session.recorder
        self.is_paused, session.recorder = True, None
        try:
            yield
        finally:
            self.is_paused, session.recorder = outer

    def refuse(self, what: str, place: str = "") -> NoReturn:
        self.refusal = self.refusal or PrepareError(what, place or describe_line(script_line()))
        raise Abandoned

    def refuse_read(self) -> NoReturn:
        self.refuse("reads a tensor's value; return the tensor and read it in the callback")

    def check_read(self, tensor: Handle) -> None:
        self.refuse_read()

    def check_static(self, operation: str, plan: Plan) -> None:
        if not plan.answer.static:
            if not plan.count:
                self.refuse_read()
            self.refuse(
                f"calls {operation}, whose result's shape depends on values; use torch.where or a mask"
            )

    def refuse_hooks(self) -> NoReturn:
        self.refuse("uses an autograd hook or a custom Function")

    def name_of(self, value: Remote) -> str:
        if (number := id_of(value)) not in self._names:
            name = self._names[number] = f"v{len(self.outside)}"
            with self.paused():
                if isinstance(value, Handle):
                    gradients.refresh_if_stale(value)
                    if (storage := storage_of(value)) not in self._storages:
                        if storage.mirror is not None:
                            storage.mirror.upload_changes()  # or the roll-back would undo them in the array
                        self.written.discard(storage)
                dispatch.tell("journal_add", self._journal, value)
            self.outside[number] = Outside(value, name)
            if isinstance(value, Handle):
                self.forms[name] = self._form(value)
        return self._names[number]

    def _new_name(self, tensor: Handle) -> str:
        name = self._names[id_of(tensor)] = f"t{len(self._ops)}_{len(self.made)}"
        self.forms[name] = self._form(tensor)
        return name

    def _form(self, tensor: Handle) -> list[Any]:
        form = meta_of(tensor).form
        storage = self._storages.setdefault(storage_of(tensor), len(self._storages))
        return [list(form.shape), form.dtype, list(form.strides), storage]

    def effects(self, op: dict[str, Any]) -> list[Any]:
        """The names that an operation of the program wrote to, and the forms that it changed."""
        return self._effects.get(id(op), [[], {}])

    def before(self, handles: list[Any], plan: Plan | None) -> None:
        if not self.is_paused:
            for handle in handles:
                self.name_of(handle)

    def after(
        self, signature: dispatch.Signature, plan: Plan, handles: list[Any], numbers: list[Any]
    ) -> None:
        self.written.update(storage_of(handles[index]) for index in plan.writes)
        if self.is_paused:
            return
        definition = signature.definition
        self.check_static(definition.operation, plan)
        if definition.operation == "torch.broadcast_tensors" and not plan.count:
            return  # many losses begin with this, which gives equal shapes back as they are
        if definition.operation == "set_grad":
            self.reached.add(id_of(handles[0]))
        numbers = self.formulas.named(numbers)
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
        self._lines[id(self._ops[-1])] = users_line()

    def line_of(self, op: dict[str, Any]) -> Line | None:
        return self._lines[id(op)]

    def _add_call(self, name: str, args: Sequence[Any], out: str | None = None) -> None:
        """Write down an operation that is not run in that form now."""
        tokens: list[Any] = []
        handles: list[Any] = []
        numbers: list[Any] = []
        keys.split(args, 0, tokens, handles, numbers)
        spelled = self._spelled(keys.template(tokens)[0], handles, self.formulas.named(numbers))
        label = meta_of(handles[0]).device.type if handles else "cpu"
        self._add(name, {"args": spelled, "out": out}, modes.for_label(label), label)

    @contextlib.contextmanager
    def backward(self, arguments: Sequence[Any], hooked: bool, owners: Sequence[Handle]) -> Iterator[None]:
        self.check_graph(arguments[0], hooked)
        for owner in owners:
            self.name_of(owner)
        self._add_call("backward", arguments)
        self.reached.update(id_of(owner) for owner in owners)
        with self.paused():
            yield

    def check_graph(self, roots: Sequence[Any], hooked: bool) -> None:
        """A backward pass would free what an earlier graph has saved, and the roll-back could not bring it back."""
        if hooked:
            self.refuse_hooks()
        for root in roots:
            if isinstance(root, Handle):
                self.name_of(root)
        history = set(history_of(root for root in roots if isinstance(root, Handle)))
        for entry in self.outside.values():
            if isinstance(entry.value, Handle) and not entry.meta.form.is_leaf and entry.node in history:
                self.refuse(
                    "differentiates through a tensor computed before the step; compute it in the step"
                )

    def _ask_grad(self, tensor: Handle) -> bool:
        """Whether the answer to `tensor.grad is None` was decided before the step."""
        number, present = id_of(tensor), gradient_of(tensor) is not None
        if number not in self.outside or number in self.cleared or (present and number in self.reached):
            return False
        self.had_grad.setdefault(number, present)
        return True

    def read_grad(self, tensor: Handle) -> None:
        self.name_of(tensor)
        if (gradient := gradient_of(tensor)) is not None:
            name = self._names[id_of(gradient)] = f"g{len(self._ops)}"
            self.forms[name] = self._form(gradient)
            self._add_call("grad", [tensor], name)
        if self._ask_grad(tensor):
            self.grad_reads.setdefault(id_of(tensor), describe_line(script_line()))

    def zero_grads(self, tensors: Sequence[Handle]) -> None:
        """`zero_grad(set_to_none=False)`, which must be recorded even for gradients that are None now."""
        self._add_call("zero_grads", [list(tensors)])

    @contextlib.contextmanager
    def checkpointing(self, is_repeatable: bool) -> Iterator[None]:
        """A program runs a checkpointed function once, which is right only if a second run would change nothing."""
        first = len(self._ops)
        yield
        lasting = {self.forms[entry.name][3] for entry in self.outside.values() if entry.name in self.forms}
        written = (self.forms[name][3] for op in self._ops[first:] for name in self.effects(op)[0])
        if not is_repeatable or not lasting.isdisjoint(written):
            self.refuse("checkpoints a function whose second run differs or moves buffers; call it directly")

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
            gradients.refresh_if_stale(param)
            self._ask_grad(param)
        self._add_call("step", [binding.name])
        with self.paused():
            self.settings.append((binding, binding.settings(), describe_line(script_line())))
            unwritten = {storage_of(tensor) for tensor in binding.setting_tensors()} - self.written
            step()
            self.written -= unwritten  # an update counts as writing to all that it is given
        binding.learn_state()

    def check_outside(self) -> None:
        """Refuse a step that would not meet the same tensors, in the same modes, next time."""
        if modes.key != self._modes["key"]:
            self.refuse("leaves the grad mode, autocast or a default changed; use a `with` block", self.place)
        storages = {entry.storage for entry in self.outside.values() if isinstance(entry.value, Handle)}
        for entry in self.outside.values():
            tensor = entry.value
            if not isinstance(tensor, Handle):
                continue
            if meta_of(tensor) is not entry.meta or not (
                entry.meta.form.is_leaf or node_of(tensor) is entry.node
            ):
                what = (
                    "changes an outside tensor's shape, dtype or requires_grad; write detached values to it"
                )
                self.refuse(what, entry.place)
            if storage_of(tensor) is not entry.storage and storage_of(tensor) in storages:
                self.refuse("makes one outside tensor share another's memory; use copy_", entry.place)

    def roll_back(self) -> None:
        vars(modes).update(self._modes)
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
            "state": [entry.name for entry, learned in zip(others, learns, strict=True) if not learned]
            + [f"n{index}" for index in self.formulas.sent],
            "optimizers": {binding.name: binding.definition(self.name_of) for binding in self.optimizers},
            "ops": [op for op in self._ops if op["op"] != "grad" or op["out"] in used],
            "outputs": outputs,
        }
