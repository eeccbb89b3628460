"""A prepared step: replayed on the engine for as long as that equals running its Python."""

import itertools
import math
import operator
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

from torchyard.wire.answers import Answer, Output
from torchyard_client.compiled.cache import Cache, Replay
from torchyard_client.compiled.recorder import PrepareError, no_history
from torchyard_client.compiled.recording import Expected, Recording, Step, has_gradient
from torchyard_client.compiled.replay import Capture
from torchyard_client.compiled.schedules import Scheduled, settings_of
from torchyard_client.core import gradients, lost_history, machine, reading
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import call, query
from torchyard_client.core.handle import Handle, Meta, Storage, contiguous_form, labelled
from torchyard_client.core.keys import Loose
from torchyard_client.core.modes import modes
from torchyard_client.core.results import (
    Callback,
    Submission,
    Submittable,
    copy_of,
    map_tensors,
    mark,
    tensors_in,
)
from torchyard_client.interpreter.origins import script_line
from torchyard_client.transport.catching import could_catch
from torchyard_client.transport.control import control
from torchyard_client.transport.session import session

if TYPE_CHECKING:
    from torchyard_client.compiled.request import JobRequest

MAX_STEPS = 10**9
CHUNK_SECONDS = 0.05
CHUNKS_IN_FLIGHT = 4
MAX_CHUNK_STEPS = 4096


class Progress(list[float]):
    """The losses of the steps finished since the last report. `step` of `total` are done."""

    step: int
    total: int


class _Taken(NamedTuple):
    """Steps that have been queued."""

    result: Any
    steps: int
    replayed: bool
    report: Any  # a replay's seconds and then its losses, or the one loss of a step in Python
    makes_state: bool  # whether an optimizer may get its state from them


class PreparedStep:
    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        on_ready: Callback | None,
        on_error: Callback | None,
        *,
        replicas: int | None = None,
        exchange: str = "plain",
        sparsity: float | None = None,
    ) -> None:
        self._args, self._key = list(args), session.new_id()
        self._described = _described(self._args)
        self._chunk = 1  # how many steps the engine takes in about CHUNK_SECONDS
        self._cache: Cache | None = None
        self._replicated = not (replicas in (None, 1) and exchange == "plain" and sparsity is None)
        self._unusable = "This prepared step has been disposed"
        if session.recorder is not None:
            session.recorder.refuse("prepares another step")
        try:
            replication = None
            if self._replicated:
                from torchyard_client.compiled.replicated import Replication  # which few scripts need

                replication = Replication(replicas, exchange, sparsity)
            cache = Cache(Step(function, args), replication)
            self._replay = cache.choose(strict=True)
        except Exception as error:
            if on_error is None:
                raise
            self._unusable = f"This step could not be prepared: {error}"
            Submission(error, None, on_error, on_error).send()
            return
        self._cache = cache
        if on_ready is not None:
            self.sync(on_ready, on_error)

    @property
    def backend(self) -> str:
        return machine.backend()

    @property
    def program(self) -> dict[str, Any]:
        """What the next step would do, as data that JSON can express."""
        return self._recording.program

    @property
    def stats(self) -> dict[str, Any]:
        """How the last step was taken, or before any, how the first will be."""
        cache = self._usable()
        if self._replay is not None:
            return {**query("program_stats", self._replay.remote), "recordings": cache.recorded}
        reason = (
            cache.refusal.reason
            if cache.refusal
            else "it uses a prepared step's result, which is not detached"
        )
        return {
            "replay": "python",
            "reason": reason,
            "operations": 0,
            "captures": 0,
            "recordings": cache.recorded,
        }

    def dispose(self) -> None:
        """Free what the engine keeps for this step. The model and the optimizer are not affected."""
        self._cache, self._replay, self._args = None, None, []
        if self._replicated:
            session.flush()  # others may be waiting for the seats

    def step(self, on_done: Callback | None = None, *args: Any, on_error: Callback | None = None) -> Any:
        """Take one step, on `args` or else those given to `prepare`. `on_done` gets its result."""
        _check_callback(on_done)
        return self._each(
            [self._checked(args) if args else self._args], operator.itemgetter(0), on_done, on_error
        )

    def steps(
        self, on_done: Callback | None, batches: Iterable[Any], on_error: Callback | None = None
    ) -> list[Any]:
        """Take a step for each tuple of arguments. `on_done` gets the list of results."""
        _check_callback(on_done)
        checked = [self._checked(batch if isinstance(batch, tuple | list) else [batch]) for batch in batches]
        results: list[Any] = self._each(checked, list, on_done, on_error) or []
        return results

    def sync(self, on_done: Callback | None = None, on_error: Callback | None = None) -> None:
        """`on_done` gets this object once the steps submitted so far are done."""
        self._usable()
        Submission(self, 0, on_done, on_error).send()

    def run(self, n: int, on_progress: Callback | None = None, scheduler: Any = None) -> Any:
        """Take `n` steps on the arguments given to `prepare`, and give the last one's result.

        With `on_progress` or a `scheduler` this goes in chunks and waits for them; so does a long run
        in the page, outside a frame loop, to let Stop and Pause in. Otherwise it never waits. `on_progress` gets
        each chunk's losses, and stops the run by returning False.
        """
        total = operator.index(n)
        if not 1 <= total <= MAX_STEPS:
            raise ValueError(f"run() takes from 1 to {MAX_STEPS:,} steps, not {total}")
        if type(scheduler).__name__ == "ReduceLROnPlateau":
            raise TypeError("ReduceLROnPlateau needs a metric, so step it from on_progress instead")
        since = session.position
        if on_progress is not None or scheduler is not None:
            return self._run_in_chunks(total, on_progress, scheduler)
        if control.splits(total):
            result = self._run_in_chunks(total, None, None)
        else:
            left = total
            while left:
                result, steps, *_ = self._take(self._args, left)
                left -= steps
            _raise_in_time(since, None)
        return (
            mark(result, since, result.stats | {"steps": total})
            if isinstance(result, Submittable)
            else result
        )

    def request(self, steps: int, *, names: Any = None, title: str = "") -> "JobRequest":
        """What `run(steps)` would do now, as a REST job. Nothing is sent, and nothing changes here.

        The job's weights are those of the step's models, unless `names` gives a module, or a dict of tensors.
        """
        from torchyard_client.compiled.request import make_request  # which few scripts need

        return make_request(*self._for_job(), steps, names, title)

    def _for_job(self) -> tuple[Recording, list[Handle]]:
        """A job runs no Python and checks no guards, so one recording must be right for all its steps."""
        if self._replicated:
            raise NotImplementedError(
                "A job runs on one engine; prepare the step without replicas to request one"
            )
        recording = self._literal("sent as a job")
        for error in recording.unsteady:
            raise PrepareError(error.what, error.place, "sent as a job")
        return recording, self._usable().step.inputs

    @property
    def _recording(self) -> Recording:
        return self._literal("written as a program")

    def _literal(self, purpose: str) -> Recording:
        cache = self._usable()
        cache.step.take(self._args)
        recording, replay = cache.literal(purpose)
        if self._replicated:  # whose replicas have gone over to that recording
            self._replay = replay
        return recording

    def _usable(self) -> Cache:
        if self._cache is None:
            raise RuntimeError(self._unusable)
        if session.recorder is not None:
            session.recorder.refuse("uses another prepared step")
        return self._cache

    def _checked(self, args: Sequence[Any]) -> Sequence[Any]:
        self._usable()
        if len(args) != len(self._described):
            raise TypeError(
                f"This step was prepared with {len(self._described)} arguments, but got {len(args)}"
            )
        for position, (given, recorded) in enumerate(zip(_described(args), self._described, strict=True), 1):
            if given != recorded:
                raise ValueError(
                    f"Argument {position} was prepared as {_in_words(recorded)}, but is now {_in_words(given)}. "
                    "Prepare another step for it."
                )
        return args

    def _each(
        self,
        batches: list[Sequence[Any]],
        shaped: Callback,
        on_done: Callback | None,
        on_error: Callback | None,
    ) -> Any:
        """A step for each. Gives their results, `shaped`, or None after an error that goes to `on_error`."""
        self._usable()
        since = session.position
        try:
            taken = [self._take(args, 1) for args in batches]
        except Exception as error:
            if on_error is None:
                raise
            Submission(error, None, on_error, on_error).send()
            return None
        result = shaped([each.result for each in taken])
        _raise_in_time(since, on_error)
        if on_done is not None or on_error is not None:
            Submission(result, since, on_done, on_error).send()
        if on_error is not None and any(each.makes_state for each in taken):
            session.recover()  # since the next submission must not be given that state, should this one fail
        return result

    def _take(self, args: Sequence[Any], most: int, scheduler: Any = None, report: bool = False) -> _Taken:
        """Queue as many of `most` steps as one check of the guards is good for."""
        cache = self._usable()
        cache.step.take(args)
        self._replay = replay = cache.choose()
        if replay is not None and (refusal := lost_history.refusal_for([*cache.step.inputs, *replay.state])):
            if self._replicated:
                raise refusal()
            self._replay = replay = None  # only its Python can tell whether it goes backward through that
        if replay is None:
            return _take_in_python(cache.step.function, args, scheduler, report)
        # The step that makes an optimizer's state goes alone, so that the state is there should a later one fail.
        makes_state = any(
            isinstance(it[2], Meta) for each in replay.recording.optimizers for it in each.state()
        )
        count = most if replay.recording.repeats and not makes_state else 1
        inputs = cache.step.inputs
        if scheduler is None:
            result, reported = self._submit(replay, inputs, [settings_of(replay.recording)], count, report)
        else:
            scheduled = Scheduled(
                replay, scheduler, count, lambda each: self._submit(replay, inputs, each, len(each), report)
            )
            (result, reported), count = scheduled.result, len(scheduled.schedule)
        cache.count_replayed(count)
        return _Taken(result, count, True, reported, makes_state)

    def _run_in_chunks(self, total: int, on_progress: Callback | None, scheduler: Any) -> Any:
        flying: deque[list[tuple[_Taken, reading.Fetch | None]]] = deque()
        sent, done, goal, result = 0, 0, total, None
        while done < goal:
            if not flying:
                control.safe_point()  # every step that was sent is done, and has been reported
            # Python that has run is no longer to come, so it does not run ahead of the reports.
            while sent < goal and len(flying) < (
                1 if control.wanted or not self._replay else CHUNKS_IN_FLIGHT
            ):
                flying.append(self._send_chunk(goal - sent, scheduler))
                sent += sum(taken.steps for taken, _ in flying[-1])
                result = flying[-1][-1][0].result
            chunk = flying.popleft()
            done += sum(taken.steps for taken, _ in chunk)
            progress = self._wait_for_chunk(chunk)
            progress.step, progress.total = done, total
            if on_progress is not None and on_progress(progress) is False:
                goal = sent
        return result

    def _send_chunk(self, most: int, scheduler: Any) -> list[tuple[_Taken, reading.Fetch | None]]:
        """One replay, or else about CHUNK_SECONDS of the steps that must be taken one by one."""
        chunk: list[tuple[_Taken, reading.Fetch | None]] = []
        started = perf_counter()
        while True:
            wanted = min(self._chunk, most)
            taken = self._take(self._args, wanted, scheduler, report=True)
            chunk.append((taken, None if taken.report is None else reading.Fetch(taken.report)))
            most -= taken.steps
            if (
                not most
                or (taken.replayed and taken.steps == wanted)
                or perf_counter() - started > CHUNK_SECONDS
            ):
                session.flush()
                return chunk
            chunk[-1] = (taken._replace(result=None), chunk[-1][1])

    def _wait_for_chunk(self, chunk: list[tuple[_Taken, reading.Fetch | None]]) -> Progress:
        last = chunk[-1][1]
        session.wait_for(session.barrier() if last is None else last.request)
        progress = Progress()
        for taken, fetch in chunk:
            session.raise_failures(None if fetch is None else fetch.request)
            if fetch is None:
                continue
            fetch.finish()
            if not taken.replayed:
                progress.append(float(taken.report.item()))
                continue
            seconds, *losses = taken.report.tolist()
            progress += losses
            # A power of two, since each size is a signature.
            fitting = min(max(taken.steps * CHUNK_SECONDS / max(seconds, 1e-6), 1), MAX_CHUNK_STEPS)
            self._chunk = 2 ** round(math.log2(fitting))
        return progress

    def _submit(
        self, replay: Replay, inputs: list[Handle], schedule: list[Any], count: int, report: bool
    ) -> tuple[Any, Any]:
        recording, since = replay.recording, session.position
        arguments = [*inputs, *replay.state]
        state = [(binding, *entry) for binding in recording.optimizers for entry in binding.state()]
        missing: list[Any] = [entry for entry in state if isinstance(entry[3], Meta)]
        metas = [slot._meta for slot in tensors_in(recording.result)]

        def predict(handles: list[Any]) -> Answer:
            losses = [
                contiguous_form((1 + count if metas and _is_loss(metas[0]) else 1,), "float32")
            ] * report
            forms = [*(meta.form for meta in metas), *losses, *(entry[3].form for entry in missing)]
            writes = [1 + index for index in recording.writes] + list(range(1 + len(arguments), len(handles)))
            structure = [{"handle": len(handles) + index} for index in range(len(forms))]
            return Answer(structure, [Output(form) for form in forms], writes=writes)

        listed = [[b.name, index, key, None if isinstance(t, Meta) else t] for b, index, key, t in state]
        # The recording is in the key because it decides the answer, and the engine's handle does not show that.
        given = [*arguments, *map(Loose, replay.numbers)]
        args = (replay.remote, given, listed, Loose(schedule, recording.token), count, report)
        made = call(OPERATIONS["run_program"], args, None, predict)
        session.steps += count
        expected = {present: Expected(present, session.errors) for present in (False, True)}
        for index, left in recording.graded.items():
            tensor: Any = arguments[index]
            present = has_gradient(tensor) if left is None else left
            gradients.mark_stale((tensor,))
            if present is not None:
                tensor._grad_stale = expected[present]
        for index in recording.moves:
            arguments[index]._storage, arguments[index]._offset = Storage(), None
        for binding in recording.optimizers:
            binding.optimizer._opt_called = True
        for (binding, index, key, meta), tensor in zip(
            missing, made[len(made) - len(missing) :], strict=True
        ):
            binding.optimizer.state[binding.params[index]][key] = labelled(tensor, meta.device)
        outputs = iter(made)
        result = map_tensors(recording.result, lambda slot: labelled(next(outputs), slot._meta.device))
        _note_lost_histories(result, recording.histories)
        stats = {"steps": count, "operations": len(recording.program["ops"]), "replayed": True}
        return mark(result, since, stats), next(outputs) if report else None


def _raise_in_time(since: int, on_error: Callback | None) -> None:
    if on_error is None and could_catch(["IndexError", "RuntimeError", "ValueError"]):
        session.confirm(since)


def _note_lost_histories(result: Any, histories: list[bool]) -> None:
    if any(histories):
        refusal = no_history(script_line())
        for tensor in itertools.compress(tensors_in(result), histories):
            lost_history.add(tensor, refusal)


def _check_callback(callback: Any) -> None:
    if callback is not None and not callable(callback):
        raise TypeError(
            f"The first argument is the function that gets the result, or None; not a {type(callback).__name__}"
        )


def _is_loss(meta: Meta) -> bool:
    return meta.numel == 1 and not meta.dtype.is_complex


def _take_in_python(
    function: Callable[..., Any], args: Sequence[Any], scheduler: Any, report: bool
) -> _Taken:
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
    loss = first if report and first is not None and _is_loss(first._meta) else None
    stats = {"steps": 1, "operations": session.position - since, "replayed": False}
    return _Taken(mark(result, since, stats), 1, False, loss, True)


def _described(args: Sequence[Any]) -> list[list[tuple[Any, ...]]]:
    """For each argument, what its tensors must keep."""
    return [[(t._meta.dtype, t._meta.form.shape, t._meta.device) for t in tensors_in(each)] for each in args]


def _in_words(described: list[tuple[Any, ...]]) -> str:
    tensors = [
        f"a {dtype.name} tensor of shape {list(shape)} on {device}" for dtype, shape, device in described
    ]
    return " and ".join(tensors) or "no tensor"
