"""Has a prepared step's losses checked as a plain loop's are, and describes the step for a replay."""

import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from torchyard.engine.explaining.inquiry import Inquiry
from torchyard.engine.explaining.latch import Latch
from torchyard.engine.explaining.replay import (
    Call,
    Case,
    RandomState,
    default_generators,
    is_repeatable,
    may_draw,
    state_of,
)
from torchyard.engine.explaining.tame import BOUNDS, is_tame
from torchyard.engine.explaining.trail import Earlier, Entry
from torchyard.engine.explaining.values import has_reals, is_weight
from torchyard.engine.explaining.watch import Pass, Watch
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.registry import OPERATIONS, Operation
from torchyard.engine.tensors.arguments import Builder, Slots
from torchyard.wire.findings import Place
from torchyard.wire.messages import Mode
from torchyard.wire.program import NAME_LISTS, operation_references, output_names, references

_MAX_SAVED_BYTES = 2**16


class _Start(NamedTuple):
    """What a step began with, and may change before its loss."""

    random: RandomState = ()
    saved: Sequence[tuple[str, torch.Tensor]] = ()


def _operation(op: dict[str, Any]) -> Operation:
    return OPERATIONS.get(op["op"]) or Operation(op["op"], int)


def _argument(tag: str, name: str, values: dict[Hashable, Any]) -> Any:
    return values[name]


class StepWatch:
    def __init__(
        self, source: dict[str, Any], slots: Slots, places: dict[str, int], context: Context
    ) -> None:
        self._source, self._slots, self._places, self._device = source, slots, places, context.device
        self._watch: Watch = context.watch
        self._ops: list[dict[str, Any]] = source["ops"]
        self._arguments = [name for role in NAME_LISTS for name in source.get(role, [])]
        self._passes = [
            index for index, op in enumerate(self._ops) if op["op"] in ("backward", "autograd_grad")
        ]
        ahead = self._ops[: self._passes[-1]] if self._passes else self._ops
        self._draws = any(may_draw(_operation(op)) for op in ahead)
        self._defaults = default_generators(context.device)
        named = (op.get("kwargs", {}).get("generator") for op in ahead)
        self._named = {places[name] for each in named for name in references(each, "")}
        self._counters = self._written_and_used(ahead)
        self._bounded = self._not_tame(ahead)
        self._is_tame = all(map(self._can_bound, self._bounded))
        self._start, self._has_stepped = _Start(), False
        self._latches: dict[int, Latch] = {}
        self._described: tuple[int, list[tuple[Latch, Pass]]] = -1, []

    def _written_and_used(self, ops: list[dict[str, Any]]) -> list[str]:
        """The step's own tensors that it changes and also computes with, such as a count that picks a batch."""
        uses = [name for op in ops for name in operation_references(op)]
        firsts = (next(operation_references(op), "") for op in ops if _operation(op).in_place)
        return [name for name in dict.fromkeys(firsts) if name in self._arguments and uses.count(name) > 1]

    def _not_tame(self, ops: list[dict[str, Any]]) -> set[int]:
        learning, found = set(self._source.get("parameters", [])), set()
        for index, op in enumerate(ops):
            if op.get("grad", True) and op.get("out") and not learning.isdisjoint(operation_references(op)):
                if not is_tame(_operation(op).stem, op.get("args", [])) or op.get("autocast"):
                    found.add(index)
                learning.update(output_names(op))
        return found

    def _can_bound(self, index: int) -> bool:
        op = self._ops[index]
        return _operation(op).stem in BOUNDS and not (op.get("autocast") or self._watch.is_late)

    def around(self, index: int, run: Builder) -> Builder:
        """The function to call for an operation. Nearly all keep their own."""
        if index in self._passes:
            run = self._checking(index, run)
        elif self._is_tame and index in self._bounded:
            run = self._watch.tameness.bounded(_operation(self._ops[index]).stem, run)
        if index or not (self._draws or self._counters):
            return run

        def first(slots: Slots) -> Any:
            if self._watch.is_on and not (self._watch.is_late and torch.cuda.is_current_stream_capturing()):
                self._note_start()
            return run(slots)

        return first

    def _note_start(self) -> None:
        generators = self._defaults + [self._slots[slot] for slot in self._named]
        random = state_of(generators) if self._draws else ()
        if not self._counters:
            self._start = _Start(random)
            return
        values = ((name, self._slots[self._places[name]]) for name in self._counters)
        small = [(name, each.data.clone()) for name, each in values if each.nbytes <= _MAX_SAVED_BYTES]
        self._start = _Start(random, small)

    def expect_trouble(self) -> None:
        """The compiled code has declined the next step, whose loss or gradients may not be finite."""
        self._watch.is_uneasy = self._has_stepped = True

    def around_graph(self, replay: Callable[[], list[torch.Tensor]]) -> list[torch.Tensor]:
        """Take a step by a CUDA graph, which gives each latch a pass."""
        if not self._watch.is_on:
            return replay()
        self._note_start()
        outputs, position = replay(), self._watch.trail.entries[-1][0]
        if self._draws or self._counters or position != self._described[0]:
            weights = self._weights()
            passes = [(latch, self._pass(index, weights)) for index, latch in self._latches.items()]
            self._described = position, passes
        self._watch.expect(self._described[1])
        return outputs

    def _checking(self, index: int, run: Builder) -> Builder:
        op, watch = self._ops[index], self._watch
        is_backward, args = op["op"] == "backward", op.get("args", [])
        roots, seeds = (list(references(args[at : at + 1], "")) for at in (0, 1 if is_backward else 2))
        if len(roots) != 1 or seeds:
            return run
        slot, describe, latch = (
            self._places[roots[0]],
            partial(self._pass, index),
            partial(self._latch, index),
        )
        tame = self._is_tame

        def checked(slots: Slots) -> Any:
            made = run(slots)
            if watch.is_on:
                loss = slots[slot]
                try:
                    if not (tame and watch.passes_at_a_glance(loss)) and has_reals(loss):
                        watch.check(loss, self._weights(), made, tame, describe, latch)
                except Exception:  # a tensor that cannot be looked at must not stop the script
                    pass
                self._has_stepped = True
            return made

        return checked

    def _weights(self) -> list[torch.Tensor]:
        return [each for each in self._slots[: len(self._arguments)] if is_weight(each)]

    def _latch(self, index: int, weights: Sequence[torch.Tensor]) -> Latch:
        if index not in self._latches:
            self._latches[index] = Latch(weights, self._device)
        return self._latches[index]

    def _pass(self, index: int, weights: Sequence[torch.Tensor]) -> Pass:
        entry, start, has_stepped = self._watch.trail.last, self._start, self._has_stepped
        given = self._slots[: len(self._arguments)]
        inputs = given[: len(self._source.get("inputs", []))]
        target = next(operation_references(self._ops[index]))

        def cases(inquiry: Inquiry, earlier: Earlier) -> Iterator[Case]:
            inquiry.update = self.update_at(entry) if has_stepped else None
            inquiry.handles = dict(zip(map(id, inputs), entry.ids[1:], strict=False))
            yield self._case(entry, given, start, index, target, earlier)

        held = {
            id(each): each.nbytes for each in inputs if isinstance(each, torch.Tensor) and not each.is_sparse
        }
        return Pass(self._place(entry, index), [*map(weakref.ref, weights)], cases, held)

    def cases_of_output(self, entry: Entry, number: int) -> Iterator[Case]:
        """Of the last step, unless that has changed its weights since."""
        outputs = self._source["outputs"]
        if number < len(outputs) and self.update_at(entry) is None:
            given = self._slots[: len(self._arguments)]
            yield self._case(entry, given, self._start, len(self._ops), outputs[number], {})

    def update_at(self, entry: Entry) -> Place | None:
        index = next((index for index, op in enumerate(self._ops) if op["op"] == "step"), None)
        if index is None:
            return None
        kind = self._source["optimizers"][self._ops[index]["args"][0]]["kind"]
        return self._place(entry, index)._replace(operation=f"optim.{kind.lower()}")

    def _place(self, entry: Entry, index: int) -> Place:
        return Place(self._ops[index]["op"], entry.position, entry.number, entry.ids[0], index)

    def _case(
        self, entry: Entry, given: Slots, start: _Start, end: int, target: str, earlier: Earlier
    ) -> Case:
        originals: dict[Hashable, Any] = dict(zip(self._arguments, given, strict=True))
        values = {name: earlier.get(id(value), value) for name, value in originals.items()} | dict(
            start.saved
        )
        calls = [
            Call(
                self._place(entry, index),
                _operation(op),
                op.get("args", []),
                op.get("kwargs", {}),
                Mode(op.get("grad", True), False, op.get("autocast") or None, False, self._default_dtype),
                op.get("label", "cpu"),
                list(operation_references(op)),
                output_names(op),
                _argument,
            )
            for index, op in enumerate(self._ops[:end])
            if is_repeatable(_operation(op))
        ]
        is_exact = len(start.saved) == len(self._counters)
        return Case(calls, values, target, is_exact, start.random, originals)

    @property
    def _default_dtype(self) -> str:
        return str(self._source.get("default_dtype", "float32"))
