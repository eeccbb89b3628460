"""The two ways to queue a prepared step: as a replay of its program, or by running its Python."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torchyard.wire.answers import Answer, Output
from torchyard_client.compiled.cache import Replay
from torchyard_client.compiled.recorder import no_history
from torchyard_client.compiled.replay import Capture
from torchyard_client.compiled.schedules import Scheduled, settings_of
from torchyard_client.core import gradients, lost_history
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import call
from torchyard_client.core.handle import Handle, Meta, Storage, contiguous_form, labelled
from torchyard_client.core.internals import meta_of, move_to
from torchyard_client.core.keys import Loose
from torchyard_client.core.modes import modes
from torchyard_client.core.results import copy_of, map_tensors, mark, tensors_in
from torchyard_client.explaining import training
from torchyard_client.interpreter.origins import script_line
from torchyard_client.transport import stepping
from torchyard_client.transport.session import session


class Taken(NamedTuple):
    """Steps that have been queued."""

    result: Any
    steps: int
    replayed: bool
    report: Any  # a replay's seconds and then its losses, or the one loss of a step in Python
    makes_state: bool  # whether an optimizer may get its state from them


def take_by_replay(replay: Replay, inputs: list[Handle], most: int, scheduler: Any, report: bool) -> Taken:
    # The step that makes an optimizer's state goes alone, so that the state is there should a later one fail.
    makes_state = any(isinstance(it[2], Meta) for each in replay.recording.optimizers for it in each.state())
    count = most if replay.recording.repeats and not makes_state else 1
    if scheduler is None:
        result, reported = _submit(replay, inputs, [settings_of(replay.recording)], count, report)
    else:
        scheduled = Scheduled(
            replay, scheduler, count, lambda each: _submit(replay, inputs, each, len(each), report)
        )
        (result, reported), count = scheduled.result, len(scheduled.schedule)
    if stepping.follower is not None:
        stepping.follower.stepped([each.optimizer for each in replay.recording.optimizers], count)
    return Taken(result, count, True, reported, makes_state)


def _submit(
    replay: Replay, inputs: list[Handle], schedule: list[Any], count: int, report: bool
) -> tuple[Any, Any]:
    recording, since = replay.recording, session.position
    arguments = [*inputs, *replay.state]
    state = [(binding, *entry) for binding in recording.optimizers for entry in binding.state()]
    missing: list[Any] = [entry for entry in state if isinstance(entry[3], Meta)]
    metas = [meta_of(slot) for slot in tensors_in(recording.result)]

    def predict(handles: list[Any]) -> Answer:
        losses = [contiguous_form((1 + count if metas and _is_loss(metas[0]) else 1,), "float32")] * report
        forms = [*(meta.form for meta in metas), *losses, *(entry[3].form for entry in missing)]
        writes = [1 + index for index in recording.writes] + list(range(1 + len(arguments), len(handles)))
        structure = [{"handle": len(handles) + index} for index in range(len(forms))]
        return Answer(structure, [Output(form) for form in forms], writes=writes)

    listed = [[b.name, index, key, None if isinstance(t, Meta) else t] for b, index, key, t in state]
    # The recording is in the key because it decides the answer, and the engine's handle does not show that.
    given = [*arguments, *map(Loose, replay.numbers)]
    args = (replay.remote, given, listed, Loose(schedule, recording.token), count, report)
    studies = training.before_replay(recording.updates)
    made = call(OPERATIONS["run_program"], args, None, predict)
    session.steps += count
    for index, present in recording.graded.items():
        gradients.expect(arguments[index], present)
    for index in recording.moves:
        move_to(arguments[index], Storage(), None)
    for binding in recording.optimizers:
        binding.optimizer._opt_called = True
    for (binding, index, key, meta), tensor in zip(missing, made[len(made) - len(missing) :], strict=True):
        binding.optimizer.state[binding.params[index]][key] = labelled(tensor, meta.device)
    training.after_replay(studies, count)
    outputs = iter(made)
    result = map_tensors(recording.result, lambda slot: labelled(next(outputs), meta_of(slot).device))
    _note_lost_histories(result, recording.histories)
    stats = {"steps": count, "operations": len(recording.program["ops"]), "replayed": True}
    return mark(result, since, stats), next(outputs) if report else None


def take_in_python(function: Callable[..., Any], args: Sequence[Any], scheduler: Any, report: bool) -> Taken:
    """The result is as a replay's: copies, with no history."""
    since = session.position
    with Capture():
        result = function(*args)
        histories = [lost_history.has_history(tensor) for tensor in tensors_in(result)]
        enabled = modes.grad
        modes.set_grad(False)
        try:
            result = map_tensors(result, copy_of)
        finally:
            modes.set_grad(enabled)
    _note_lost_histories(result, histories)
    if scheduler is not None:
        scheduler.step()
    first = next(tensors_in(result), None)
    loss = first if report and first is not None and _is_loss(meta_of(first)) else None
    stats = {"steps": 1, "operations": session.position - since, "replayed": False}
    return Taken(mark(result, since, stats), 1, False, loss, True)


def _note_lost_histories(result: Any, histories: list[bool]) -> None:
    if any(histories):
        refusal = no_history(script_line())
        for tensor in itertools.compress(tensors_in(result), histories):
            lost_history.add(tensor, refusal)


def _is_loss(meta: Meta) -> bool:
    return meta.numel == 1 and not meta.dtype.is_complex
