"""Records a step once, and checks that replaying the record would equal running the step again."""

import gc
from collections.abc import Callable, Sequence
from typing import Any

from torchyard.wire.program import operation_references
from torchyard_client.compiled.drift import DriftWatch
from torchyard_client.compiled.recorder import PrepareError, Recorder
from torchyard_client.compiled.results import map_tensors, tensors_in
from torchyard_client.core.handle import Handle, Meta, contiguous_form, meta_of


class Slot(Handle):
    """Stands for a tensor in the structure of a step's arguments or result."""

    def __init__(self, meta: Meta) -> None:
        self._meta = meta

    def __del__(self, session: Any = None) -> None:
        """It has no id to free."""


class Recording:
    def __init__(self, function: Callable[..., Any], args: Sequence[Any]) -> None:
        # Aliases, so that an argument is told apart from the same tensor reached through a global.
        aliases = map_tensors(list(args), lambda tensor: tensor if tensor.requires_grad else tensor.detach())
        inputs = list(tensors_in(aliases))
        if len({tensor._id for tensor in inputs}) < len(inputs):
            raise ValueError("prepare() was given the same tensor, which requires a gradient, twice")
        self.arguments = map_tensors(list(args), lambda tensor: Slot(tensor._meta))
        recorder = Recorder()
        try:
            with recorder:
                names = [recorder.name_of(tensor) for tensor in inputs]
                outputs = self._run(function, aliases, recorder)
            recorder.check_outside()
            entries = list(recorder.outside.values())
            tensors = [entry for entry in entries if isinstance(entry.value, Handle)]
            moved = {entry.name for entry in tensors if entry.value._storage is not entry.storage}
            written = {entry.name for entry in tensors if entry.storage in recorder.written} | moved
        finally:
            recorder.roll_back()
        _refuse_kept_tensors(recorder)
        self.optimizers, self.forms = recorder.optimizers, recorder.forms
        self.token = object()  # tells this recording from every other in a key, without keeping it alive
        self.program = recorder.program(names, entries[len(inputs) :], outputs)
        self.effects = [recorder.effects(op) for op in self.program["ops"]]
        order = [*names, *self.program["parameters"], *self.program["state"]]
        values = {entry.name: entry.value for entry in entries}
        self.state = [values[name] for name in order[len(names) :]]
        # Indices into the inputs followed by the state.
        self.writes = [index for index, name in enumerate(order) if name in written]
        self.moves = [index for index, name in enumerate(order) if name in moved]
        self.reached = {order.index(name): place for name, place in recorder.reached.items()}
        ops = [op for op in self.program["ops"] if op["op"] in ("clear_grads", "set_grad", "zero_grads")]
        graded = {name for op in ops for name in operation_references(op)} | recorder.reached.keys()
        self.graded = {index for index, name in enumerate(order) if name in graded}  # `.grad` may change

    def _run(self, function: Callable[..., Any], args: list[Any], recorder: Recorder) -> list[str]:
        with DriftWatch() as drift:
            result = function(*args)
        if drift.found:
            raise PrepareError(*drift.found)
        self.result = map_tensors(result, lambda tensor: Slot(_copy_meta(tensor._meta)))
        return [recorder.name_of(tensor) for tensor in tensors_in(result)]


def _copy_meta(meta: Meta) -> Meta:
    return meta_of(contiguous_form(meta.form.shape, meta.form.dtype), meta.device)


def _refuse_kept_tensors(recorder: Recorder) -> None:
    """A tensor that outlives the step would keep its recorded value, while a native step would renew it."""
    if any(reference() is not None for reference, _ in recorder.made):
        gc.collect()
    for reference, place in reversed(recorder.made):
        if reference() is not None:
            advice = "return it, or make it before preparing and write into it with copy_"
            raise PrepareError(
                f"makes a tensor that it keeps in a variable, list or attribute; {advice}", place
            )
