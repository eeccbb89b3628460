"""Records a step once, and knows when replaying the record equals running the step again."""

import contextlib
import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from torchyard.wire.program import operation_references
from torchyard_client.compiled.guards.checks import Guards
from torchyard_client.compiled.guards.places import GONE, Place, is_atom, is_same, layout_of
from torchyard_client.compiled.guards.tracer import Controls, Tracer
from torchyard_client.compiled.guards.walk import Reads
from torchyard_client.compiled.recorder import Abandoned, Outside, PrepareError, Recorder
from torchyard_client.compiled.updates import updates_of
from torchyard_client.compiled.variables import Formulas, Variable, following_math
from torchyard_client.core import gradients, lost_history
from torchyard_client.core.handle import BOOKKEEPING, Handle, Meta, Remote, contiguous_form, meta_for
from torchyard_client.core.internals import Slot, gradient_of, id_of, is_hooked, meta_of, storage_of
from torchyard_client.core.results import map_tensors, tensors_in
from torchyard_client.explaining import training
from torchyard_client.transport import turns
from torchyard_client.transport.session import session


class Step:
    """A function, and its present arguments in a form that guards can watch: each tensor is its layout."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any]) -> None:
        self.function = function
        self.controls: Controls = {}
        self.arguments: list[Any] = []
        self.traits: list[Any] = []
        self.inputs: list[Handle] = []
        self.take(args)

    def take(self, args: Sequence[Any]) -> None:
        self.given, self.inputs = args, list(tensors_in(list(args)))
        self.arguments[:] = map(_shown, args, [*self.arguments, *[None] * len(args)])
        self.traits[:] = [None if _is_irregular(tensor) else type(tensor) for tensor in self.inputs]
        for declare, reading in self.controls.values():
            reading.value = declare().value


def _shown(argument: Any, last: Any) -> Any:
    """If it is like the last it is that very object, which is quicker to check."""
    if isinstance(argument, Handle):
        return layout_of(argument)
    if next(tensors_in(argument), None) is None:
        return argument
    shown = map_tensors(argument, layout_of)
    return last if _is_like(shown, last) else shown


def _is_like(new: Any, old: Any) -> bool:
    if type(new) in (list, tuple, dict) and type(old) is type(new) and len(old) == len(new):
        return all(map(_is_like, *(each.items() if isinstance(each, dict) else each for each in (new, old))))
    return is_same(new, old)


def _is_irregular(tensor: Handle) -> bool:
    return is_hooked(tensor) or not tensor.__dict__.keys() <= BOOKKEEPING


class Refusal(NamedTuple):
    """Why a step could not be recorded, which stays so for as long as the guards hold."""

    error: PrepareError
    guards: Guards


class Unrecordable(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


def settle() -> None:
    """Wait for every queued call, and raise the error of one that has failed."""
    session.wait_for(session.barrier())
    session.raise_failures()


class Recording:
    """Raises `Unrecordable`, or the step's own error. Either way, the step has changed nothing."""

    remote: Remote | None = None  # the program on the engine

    @turns.section()
    @training.recording()
    def __init__(self, step: Step, varying: Sequence[Place] = ()) -> None:
        self._formulas = formulas = Formulas([place.value for place in varying])
        reads = Reads([step.function, step.arguments, step.traits])
        recorder, first_id = Recorder(formulas), session.next_id
        for index, place in enumerate(varying):
            place.put(place.key, Variable(formulas, index))
        try:
            with following_math() if varying else contextlib.nullcontext():
                names, outputs = self._run(step, reads, recorder)
        finally:
            for place in varying:
                place.put(place.key, place.value)
            recorder.roll_back()
        order = {(id(place.owner), place.key): index for index, place in enumerate(varying)}
        self.guards = Guards(reads, lambda _, place: (id(place.owner), place.key) in order)
        # For each variable, its index among the guards' places. One that they do not reach was not read.
        self._variables = {
            order[id(place.owner), place.key]: at for at, place in self.guards.variables.items()
        }
        others = list(recorder.outside.values())[len(names) :]
        try:
            if recorder.refusal is None:
                self._check(step, recorder, others, first_id)
        except Abandoned:
            pass
        if recorder.refusal is not None:
            raise Unrecordable(Refusal(recorder.refusal, self.guards))
        self._write_down(recorder, names, others, outputs)
        self._pinned = {
            at: tensor
            for at, tensor in enumerate(step.inputs)
            if self.guards.reaches(tensor) and meta_of(tensor).requires_grad
        }

    def _run(self, step: Step, reads: Reads, recorder: Recorder) -> tuple[list[str], list[str]]:
        # Aliases, so that an argument is told apart from the same tensor reached through a global.
        inputs: list[Any] = [
            each if meta_of(each).requires_grad else each.detach() for each in list[Any](step.inputs)
        ]
        given = iter(inputs)
        args = [
            map_tensors(each, lambda _: next(given), Meta) if _has_layouts(each) else each
            for each in step.arguments
        ]
        names: list[str] = []
        try:
            with Tracer(reads, recorder, step.controls) as tracer, recorder:
                names += [recorder.name_of(tensor) for tensor in inputs]
                if len(set(names)) < len(names):
                    recorder.refuse("is given the same tensor, which requires a gradient, twice")
                if None in step.traits:
                    recorder.refuse("is given a tensor that has a hook or attributes")
                before = list(_leaves(args))
                result = tracer.run(step.function, args)
                after = list(_leaves(args))
                if len(before) != len(after) or not all(map(is_same, after, before)):
                    recorder.refuse("changes a list or dict that it is given; change a copy")
                outputs = self._take_result(result, tracer.guards, recorder)
                recorder.check_outside()
                self._note_changes(recorder)
            return names, outputs
        except Abandoned:
            return names, []
        finally:
            settle()

    def _take_result(self, result: Any, guards: Guards, recorder: Recorder) -> list[str]:
        for leaf in _leaves(result):
            if type(leaf) is Variable or not (
                isinstance(leaf, Handle) or is_atom(leaf) or guards.reaches(leaf)
            ):
                recorder.refuse(f"returns a `{type(leaf).__name__}`; return tensors in a tuple, list or dict")
        self.result = map_tensors(result, lambda tensor: Slot(_copy_meta(meta_of(tensor))))
        self.histories = [lost_history.has_history(tensor) for tensor in tensors_in(result)]
        return [recorder.name_of(tensor) for tensor in tensors_in(result)]

    def _note_changes(self, recorder: Recorder) -> None:
        """What the step has done to the outside tensors, which is about to be undone."""
        tensors = [entry for entry in recorder.outside.values() if isinstance(entry.value, Handle)]
        self._moved = {entry.name for entry in tensors if storage_of(entry.value) is not entry.storage}
        self._written = {entry.name for entry in tensors if entry.storage in recorder.written} | self._moved
        decided = [entry for entry in tensors if id_of(entry.value) in recorder.cleared | recorder.reached]
        with recorder.paused():
            for entry in decided:
                gradients.refresh_if_stale(entry.value)
        self._left = {
            entry.name: gradient_of(entry.value) is not None
            for entry in decided
            if gradient_of(entry.value) is not None or id_of(entry.value) in recorder.cleared
        }

    def _check(self, step: Step, recorder: Recorder, others: list[Outside], first_id: int) -> None:
        """Refuse a step that has used something which the guards do not watch."""
        if self._tells_apart(step.inputs):
            recorder.refuse("uses `is` on an argument that has a second name; pass a clone", recorder.place)
        for given, shown in zip(step.given, step.arguments, strict=True):
            if isinstance(given, list | dict) and given is not shown and self.guards.reaches(given):
                recorder.refuse(
                    "has an argument that is also a variable's list or dict; use one", recorder.place
                )
        arrays = self.guards.array_bytes > 0
        for entry in others:
            if not self.guards.reaches(entry.value):
                # `from_numpy` makes its tensor outside the record. It is a constant if its array is.
                if not (isinstance(entry.value, Handle) and id_of(entry.value) >= first_id):
                    recorder.refuse(
                        "uses a tensor or generator that cannot be traced to a variable", entry.place
                    )
                if entry.name in self._written:
                    recorder.refuse(
                        "writes to memory that a NumPy array shares; write to a clone", entry.place
                    )
        for entry in recorder.outside.values():
            if arrays and entry.name in self._written and entry.storage.mirror is not None:
                recorder.refuse("writes to memory that a NumPy array shares; write to a clone", entry.place)
        for binding, settings, place in recorder.settings:
            if not self.guards.reaches(binding.optimizer):
                recorder.refuse("steps an optimizer that it has made; make it before the step", place)
            tensors = binding.setting_tensors()
            if settings != binding.settings() or any(
                storage_of(each) in recorder.written for each in tensors
            ):
                recorder.refuse("changes its optimizer's settings; do that between steps", place)
        _refuse_kept_tensors(recorder)

    def _tells_apart(self, inputs: list[Handle]) -> bool:
        """Whether the step might notice that it is recorded on aliases of its arguments."""
        return self.guards.reads.asks_identity and (
            len({*map(id, inputs)}) < len(inputs) or any(map(self.guards.reaches, inputs))
        )

    def _write_down(
        self, recorder: Recorder, names: list[str], others: list[Outside], outputs: list[str]
    ) -> None:
        self.optimizers, self.forms = recorder.optimizers, recorder.forms
        self.token = object()  # tells this recording from every other in a key, without keeping it alive
        self.program = recorder.program(names, others, outputs)
        self.effects = [recorder.effects(op) for op in self.program["ops"]]
        self.lines = [recorder.line_of(op) for op in self.program["ops"]]
        self.updates = updates_of(recorder, self.program["ops"])
        entries = {entry.name: entry for entry in recorder.outside.values()}
        order = [
            entries[name]
            for name in (*names, *self.program["parameters"], *self.program["state"])
            if name in entries
        ]
        self.state = [entry.value for entry in order[len(names) :]]
        # Indices into the inputs followed by the state.
        self.writes = [index for index, entry in enumerate(order) if entry.name in self._written]
        self.moves = [index for index, entry in enumerate(order) if entry.name in self._moved]
        ops = [
            op for op in self.program["ops"] if op["op"] in ("clear_grads", "grad", "set_grad", "zero_grads")
        ]
        graded = {name for op in ops for name in operation_references(op)}
        self.graded = {  # those whose `.grad` may change, and whether there is one afterwards if the step decides that
            index: self._left.get(entry.name)
            for index, entry in enumerate(order)
            if isinstance(entry.value, Handle)
            and (entry.meta.requires_grad or entry.name in graded or entry.name in self._left)
        }
        asked = {
            index: id_of(entry.value)
            for index, entry in enumerate(order)
            if id_of(entry.value) in recorder.had_grad
        }
        self._had_grad = {index: recorder.had_grad[number] for index, number in asked.items()}
        flipped = [
            asked[index] for index, had in self._had_grad.items() if self.graded.get(index) not in (None, had)
        ]
        self.repeats = not flipped  # whether it is right for a second step as well
        what = "asks for a .grad that it sets or clears only afterwards; call zero_grad() first"
        self.unsteady = [
            PrepareError(what, recorder.grad_reads[n]) for n in flipped if n in recorder.grad_reads
        ]

    @property
    def has_variables(self) -> bool:
        return bool(self._formulas.values)

    def numbers(self) -> list[Any] | None:
        """What the program takes for the variables' present values. None if it does not fit them."""
        if not self.has_variables:
            return []
        values = self._formulas.values[: self._formulas.count]
        for index, at in self._variables.items():
            place = self.guards.variables[at]
            try:
                values[index] = place.get(place.owner, place.key)
            except GONE:
                return None
        return self._formulas.evaluate(values)

    def fits(self, inputs: list[Handle], state: list[Any]) -> bool:
        """Whether these arguments, and the gradients that are there now, are as the step found them."""
        if self._tells_apart(inputs) or any(inputs[at] is not each for at, each in self._pinned.items()):
            return False
        if not self._had_grad:
            return True
        tensors = [*inputs, *state]
        if unknown := [tensors[at] for at in self._had_grad if gradients.has_gradient(tensors[at]) is None]:
            gradients.refresh(*unknown)
        return all(gradients.has_gradient(tensors[at]) == had for at, had in self._had_grad.items())

    def adopt(self, guards: Guards) -> bool:
        """Go by the guards of an equal state, whose data may be in other tensors. Its parameters may not."""
        pairs = zip(self.guards.tensors, guards.tensors, strict=True)
        swaps = {id(old): new for old, new in pairs if old is not new}
        if any(meta_of(new).requires_grad for new in swaps.values()):
            return False
        self.guards, self.state = guards, [swaps.get(id(value), value) for value in self.state]
        return True

    def equals(self, literal: "Recording") -> bool:
        """Whether its variables, at their recorded values, make it the program that was recorded without them."""
        values = {f"n{index}": self._formulas.values[index] for index in self._formulas.sent}

        def filled(part: Any) -> Any:
            if isinstance(part, list):
                return [filled(each) for each in part]
            if not isinstance(part, dict):
                return part
            return (
                values[part["ref"]] if part.get("ref") in values else {k: filled(v) for k, v in part.items()}
            )

        return bool(
            filled(self.program["ops"]) == literal.program["ops"]
            and self.program["outputs"] == literal.program["outputs"]
        )


def _has_layouts(value: Any) -> bool:
    return any(type(leaf) is Meta for leaf in _leaves(value))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _copy_meta(meta: Meta) -> Meta:
    return meta_for(contiguous_form(meta.form.shape, meta.form.dtype), meta.device)


def _refuse_kept_tensors(recorder: Recorder) -> None:
    """A tensor that outlives the step would keep its recorded value, while a native step would renew it."""
    if any(reference() is not None for reference, _ in recorder.made):
        gc.collect()
    for reference, place in reversed(recorder.made):
        if reference() is not None:
            advice = "return it, or make it before preparing and write into it with copy_"
            recorder.refuse(f"makes a tensor that it keeps in a variable, list or attribute; {advice}", place)
