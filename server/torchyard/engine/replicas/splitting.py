"""Rewrites a recorded step so that replicas, each with some of the batch's rows, compute what one device would.

An operation that is known to treat each row by itself (`labels`) runs on a replica's own rows. For any other,
the replicas gather its operands and each computes all of it; they go back to their own rows afterwards. So
what is not known costs bytes, and is never a wrong number. `placing` explains the kinds of tensor.

A tensor that changes its kind is copied, so one that is written to must keep the kind of everything that shares
its memory. Where it cannot, that memory is given another kind from the start, and the step is rewritten again.
"""

from typing import Any, NoReturn

from torchyard.engine.ops.allowlist import words
from torchyard.engine.replicas import placing
from torchyard.engine.replicas.batches import Batch, find_batch
from torchyard.engine.replicas.calls import Call, Form, Op, is_ref, items, ref
from torchyard.engine.replicas.draft import Draft
from torchyard.engine.replicas.placing import MEAN, WHOLE, Kind, Placement, Rows
from torchyard.engine.replicas.writing import write
from torchyard.wire.program import operation_references

_RESHAPES = words("flatten ravel reshape reshape_as squeeze unflatten unsqueeze view view_as")
_EXPANSIONS = words("broadcast_to expand expand_as")
_NEEDING_NO_VALUES = words("new_empty new_full new_ones new_zeros")
_MAY_NOT_COPY = words("contiguous reshape resolve_conj resolve_neg to")
_TRAINING = words("backward clear_grads grad step zero_grads")
# After one of these, memory may be written under another name, or by the optimizer or a backward pass.
_ALIASING = words("set_data set_grad")


class Unsplittable(Exception):
    """Its arguments are what the step does, with advice after a semicolon, and the line where it does it."""


class Split:
    """`program` is the step for any replica. It takes only its rows of `split_inputs`, and the rest whole."""

    def __init__(self, recorded: dict[str, Any]) -> None:
        source = recorded["program"]
        self.batch = find_batch(source, _forms(recorded["forms"]))
        chosen: dict[str, Kind] = {}
        while (rewriting := _Rewriting(recorded, self.batch, chosen)).choices != chosen:
            chosen = rewriting.choices
        if rewriting.stuck:
            raise Unsplittable("writes to memory that it also sees as rows; change a clone", rewriting.stuck)
        draft = rewriting.draft
        self.program = source | {"ops": draft.ops, "outputs": [*map(draft.get, source["outputs"])]}
        self.outputs = [(draft.homes[name], draft.forms[name]) for name in source["outputs"]]
        self.split_inputs = [name for name in source["inputs"] if draft.homes[name] != WHOLE]
        self.meetings = list(draft.meetings)


def _forms(listed: dict[str, list[Any]]) -> dict[str, Form]:
    return {name: Form(*fields) for name, fields in listed.items()}


class _Rewriting:
    """One attempt. It stands if it has no more `choices` of a kind for some memory than it was given."""

    def __init__(self, recorded: dict[str, Any], batch: Batch, chosen: dict[str, Kind]) -> None:
        self.draft, self.choices, self.stuck = Draft(_forms(recorded["forms"])), dict(chosen), ""
        self._source, self._batch, self._chosen = recorded["program"], batch, chosen
        self._forms = forms = self.draft.forms
        self._bases: dict[str, str] = {}  # for a view, the first tensor in its memory
        self._hints: dict[str, Rows] = {}  # where the batch lies in a whole tensor
        self._counts: set[str] = set()  # what `arange(n)` has made
        self._lasting = {
            forms[name].storage for name in (*self._source["parameters"], *self._source["state"])
        }
        self._outside = {name for role in ("inputs", "parameters", "state") for name in self._source[role]}
        steps = list(zip(self._source["ops"], recorded["effects"], strict=True))
        targets = [_targets(Call(op, forms), written) for op, (written, _) in steps]
        self._last_write = {forms[name].storage: at for at, names in enumerate(targets) for name in names}
        for (op, _), names in zip(steps, targets, strict=True):
            if op["op"] in _ALIASING:
                self._last_write.update((forms[name].storage, len(steps)) for name in names)
                self._lasting.update(forms[name].storage for name in names)
        self._last_unseen_write = _unseen_writes(self._source["ops"], targets, forms)
        for name in self._outside:
            # Labels and tokens are small, and with all of them a loss knows its denominator without asking.
            by_rows = name in batch.names and forms[name].dtype not in ("int64", "int32")
            self.draft.settle(name, chosen.get(name, Rows(0) if by_rows else WHOLE), name)
            self._hint(name, None)
        for self._at, (op, (_, changed)) in enumerate(steps):
            self.draft.line = op.get("line", self.draft.line)
            self._targets = targets[self._at]
            self._add(op)
            self.draft.forget_copies(forms[name].storage for name in self._targets)
            for name, form in _forms(changed).items():
                if form.shape != forms[name].shape or form.strides != forms[name].strides:
                    self._hints.pop(name, None)
                forms[name] = form
            if op["op"] == "set_data":
                name, data = self._targets[-2:]
                forms[name] = forms[data]
                self._hints.pop(name, None)

    def _refuse(self, what: str) -> NoReturn:
        raise Unsplittable(what, self.draft.line)

    def _add(self, op: Op) -> None:
        call = Call(op, self._forms)
        self.draft.purpose = call.stem.strip("_")
        if call.stem == "autograd_grad":
            self._refuse("calls autograd.grad; call backward() on a loss")
        if "as_strided" in call.stem and self._is_of_batch(call):
            self._refuse(f"calls {call.stem} on the batch; use unfold or indexing")
        if call.stem in _TRAINING:
            self._add_training(call)
        elif call.stem == "require":
            self.draft.add(call.on([*map(self.draft.get, call.operands)]), 0)
        elif call.results or self._targets or not call.is_pytorchs:  # or else it gave its argument back
            call = self._simplified(call)
            placement = self._place(call)
            for name, kind, held_as in zip(
                call.results, placement.results, write(self.draft, call, placement), strict=True
            ):
                self._settle(call, name, kind, held_as)

    def _add_training(self, call: Call) -> None:
        if call.stem == "backward" and call.argument(3, "create_graph"):
            self._refuse("calls backward() with create_graph; call it on a plain loss")
        if call.stem == "grad" and call.operands[0] not in (
            *self._source["parameters"],
            *self._source["state"],
        ):
            self._refuse("reads the .grad of a tensor that it made; read only those of parameters")
        names = [self.draft.get(name, WHOLE if self._seeds(call) else None) for name in call.operands]
        made = self.draft.add(call.on(names), len(call.results))
        for name, held_as in zip(call.results, made, strict=True):
            self.draft.settle(name, WHOLE, held_as)
            self._outside.add(name)
            self._lasting.add(self._forms[name].storage)
        self.draft.forget_copies(self._lasting)

    def _seeds(self, call: Call) -> bool:
        return call.stem == "backward" and any(map(is_ref, items(call.argument(1, "gradient"))))

    def _simplified(self, call: Call) -> Call:
        """With one spelling for reshaping and one for expanding, and no operand that only gives a size."""
        if call.in_place or call.stem not in _RESHAPES | _EXPANSIONS:
            return call
        source, (result,) = call.operands[0], call.results
        if self._forms[source].dtype != self._forms[result].dtype:
            return call
        name = "view" if self._shares(source, result) and self._is_written_later(source) else "reshape"
        name = "expand" if call.stem in _EXPANSIONS else name
        simple = {"op": f"Tensor.{name}", "args": [ref(source), list(call.result_shapes[0])], "kwargs": {}}
        return Call(call.op | simple, self._forms)

    def _place(self, call: Call) -> Placement:
        homes = [self.draft.homes[name] for name in call.operands]
        if call.stem in _NEEDING_NO_VALUES and not (
            homes[0] == MEAN and self._forms[call.operands[0]].is_integral
        ):
            return Placement([homes[0], *[WHOLE] * len(homes[1:])], [WHOLE])
        if any(isinstance(kind, Rows) for kind in homes):
            placement = self._on_rows(call, homes)
        elif MEAN in homes:
            placement = placing.on_means(call, homes, self._forms)
        else:
            placement = self._on_rows(call, [self._hints.get(name) for name in call.operands])
            if placement and not self._is_worth_splitting(call, placement):
                self._hints.update(
                    (name, kind)
                    for name, kind in zip(call.results, placement.results, strict=True)
                    if isinstance(kind, Rows)
                )
                return placing.on_whole(call)
        if placement is None or not self._keeps_memory(call, placement):
            placement = placing.on_whole(call)
            self._keeps_memory(call, placement)
            for name in call.results:
                self._hint(name, call)
        for name, home, kind in zip(call.operands, homes, placement.operands, strict=True):
            if isinstance(home, Rows) and kind != home and self._base(name) in self._source["inputs"]:
                self.choices[self._base(name)] = WHOLE  # the coordinator can send it all, once
        return placement

    def _on_rows(self, call: Call, kinds: list[Any]) -> Placement | None:
        known = [
            self._hints.get(name) if kind == WHOLE else kind
            for name, kind in zip(call.operands, kinds, strict=True)
        ]
        if call.draws and call.in_place and not self._forms[call.operands[0]].is_dense:
            return None  # PyTorch draws other numbers for memory with gaps, which a copy would not have
        if (call.draws or call.stem == "batch_norm") and any(
            isinstance(kind, Rows) and self._is_written_unseen(name)
            for name, kind in zip(call.operands, kinds, strict=True)
        ):
            return None  # on rows, these keep a copy for the backward pass
        if known and (placement := placing.end_to_end(call, known)):
            return placement
        for index, kind in enumerate(kinds):
            if isinstance(kind, Rows) and (
                placement := placing.on_rows(call, index, kind, self._batch.total)
            ):
                return placement
        return self._picking(call)

    def _picking(self, call: Call) -> Placement | None:
        """`scores[torch.arange(len(y)), y]` takes from each row by itself, though not by its shapes alone."""
        index = items(call.args[1]) if call.stem == "__getitem__" else []
        if len(index) != 2 or not all(map(is_ref, index)) or call.operands[1] not in self._counts:
            return None
        rows, (table, *indices) = self.draft.homes[call.operands[0]], call.shapes
        if not isinstance(rows, Rows) or rows.dim or indices != [table[:1]] * 2:
            return None
        return Placement([rows, WHOLE, rows], [rows], picks=True)

    def _is_worth_splitting(self, call: Call, placement: Placement) -> bool:
        """Views and whole numbers are cheap, and what stays whole never has to be gathered."""
        views = any(self._shares(name, result) for name in call.operands for result in call.results)
        integral = all(self._forms[name].is_integral for name in call.results)
        return not (views or integral or call.draws or placement.reduces)

    def _keeps_memory(self, call: Call, placement: Placement) -> bool:
        """Whether a write would still reach all that it did. If not, the next attempt is told what to change."""
        for name, kind in zip(call.operands, placement.operands, strict=True):
            viewed = self._is_written_later(name) and any(self._shares(name, made) for made in call.results)
            changes = viewed or name in self._targets or self._is_written_unseen(name)
            if kind == (home := self.draft.homes[name]) or not changes:
                continue
            base = self._base(name)
            if home != WHOLE:
                self.choices[base], self.stuck = WHOLE, self.draft.line
            elif base == name and name not in self._outside and name not in self.choices:
                self.choices[name] = kind  # such as `zeros(len(x), 3)`, which is about to be filled
            else:
                return False
        # A whole tensor cannot take in rows, or an estimate, as it is.
        takes_part = call.in_place and any(kind != WHOLE for kind in placement.operands)
        return not (takes_part and placement.operands[0] == WHOLE)

    def _hint(self, name: str, call: Call | None) -> None:
        """Guess where the batch lies. A wrong guess costs only bytes."""
        shape, total = self._forms[name].shape, self._batch.total
        if name in self._batch.names:
            self._hints[name] = Rows(0)
        elif call and total in shape and (call.draws or self._is_of_batch(call)):
            self._hints[name] = Rows(shape.index(total))

    def _is_of_batch(self, call: Call) -> bool:
        return any(name in self._hints or self.draft.homes[name] != WHOLE for name in call.operands)

    def _base(self, name: str) -> str:
        return self._bases.get(name, name)

    def _shares(self, one: str, other: str) -> bool:
        return self._forms[one].storage == self._forms[other].storage

    def _is_written_later(self, name: str) -> bool:
        return self._last_write.get(self._forms[name].storage, -1) > self._at

    def _is_written_unseen(self, name: str) -> bool:
        return self._last_unseen_write.get(self._forms[name].storage, -1) > self._at

    def _settle(self, call: Call, name: str, kind: Kind, held_as: str) -> None:
        viewed = [operand for operand in call.operands if self._shares(operand, name)]
        if viewed:
            self._bases[name] = self._base(viewed[0])
        elif call.stem in _MAY_NOT_COPY and any(map(self._is_written_later, (name, *call.operands))):
            held_as = self.draft.compute("Tensor.clone", held_as, like=call.op)
        self.draft.settle(name, kind, held_as)
        self._hint(name, None)
        if (wanted := self._chosen.get(name, kind)) != kind:
            self.draft.settle(name, wanted, self.draft.get(name, wanted))
            if isinstance(kind, Rows):
                self._hints[name] = kind
        from_zero = len(call.args) == 1 and not call.kwargs.keys() & {"end", "step"}
        if call.stem == "arange" and from_zero and not self._is_written_later(name):
            self._counts.add(name)


def _unseen_writes(ops: list[Op], targets: list[list[str]], forms: dict[str, Form]) -> dict[int, int]:
    """By storage, the last write that may go through `.data`, and so change what a backward pass finds."""
    by_data = (op for op in ops if op["op"] in ("property.data", "set_data"))
    exposed = {forms[name].storage for op in by_data for name in operation_references(op)}
    end = max((at for at, op in enumerate(ops) if op["op"] == "backward"), default=0)
    writes = ((forms[name].storage, at) for at, names in enumerate(targets[:end]) for name in names)
    return {storage: at for storage, at in writes if storage in exposed}


def _targets(call: Call, written: list[str]) -> list[str]:
    if call.stem in _ALIASING:
        return [*written, *call.operands]
    return [*written, *call.operands[:1]] if call.in_place else written
