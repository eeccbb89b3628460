"""A prepared step: recorded once, then replayed on the engine with no Python."""

import math
import operator
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from torchyard.wire.answers import Answer, Output
from torchyard_client.compiled.recording import Recording, Slot
from torchyard_client.compiled.results import Callback, Submission, Submittable, map_tensors, mark, tensors_in
from torchyard_client.control import control
from torchyard_client.core import gradients, reading
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.catching import could_catch
from torchyard_client.core.dispatch import ask, call, query
from torchyard_client.core.handle import Handle, Meta, Remote, Storage, contiguous_form, labelled, new_remote
from torchyard_client.core.keys import Loose
from torchyard_client.session import session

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
        self._args = list(args)
        self._chunk = 1  # how many steps the engine takes in about CHUNK_SECONDS
        self._remote: Remote | None = None
        self._replicated = False
        self._unusable = "This prepared step has been disposed"
        if session.recorder is not None:
            session.recorder.refuse("prepares another step")
        try:
            if replicas in (None, 1) and exchange == "plain" and sparsity is None:
                self._recording = Recording(function, args)
                remote = new_remote()
                ask("keep_program", Loose(self._recording.program), Loose(remote._id))
            else:
                from torchyard_client.compiled.replicated import Replication  # which few scripts need

                remote = new_remote()
                self._recording = Replication(replicas, exchange, sparsity).keep(function, args, remote)
                self._replicated = True
        except Exception as error:
            if on_error is None:
                raise
            self._unusable = f"This step could not be prepared: {error}"
            Submission(error, None, on_error, on_error).send()
            return
        self._remote = remote
        if on_ready is not None:
            self.sync(on_ready, on_error)

    @property
    def backend(self) -> str:
        return session.backend

    @property
    def program(self) -> dict[str, Any]:
        """The step as data that JSON can express."""
        self._check_usable()
        return self._recording.program

    @property
    def stats(self) -> dict[str, Any]:
        """How the engine replays this step."""
        self._check_usable()
        return dict(query("program_stats", self._remote))

    def dispose(self) -> None:
        """Free what the engine keeps for this step. The model and the optimizer are not affected."""
        self._remote, self._args = None, []
        vars(self).pop("_recording", None)
        if self._replicated:
            session.flush()  # others may be waiting for the seats

    def step(self, on_done: Callback | None = None, *args: Any, on_error: Callback | None = None) -> Any:
        """Take one step, on `args` or else those given to `prepare`. `on_done` gets its result."""
        _check_callback(on_done)
        inputs = self._inputs(args or self._args)
        return self._reported(lambda: self._submit(inputs, [self._settings()], 1)[0], on_done, on_error)

    def steps(
        self, on_done: Callback | None, batches: Iterable[Any], on_error: Callback | None = None
    ) -> list[Any]:
        """Take a step for each tuple of arguments. `on_done` gets the list of results."""
        _check_callback(on_done)
        inputs = [self._inputs(batch if isinstance(batch, tuple | list) else [batch]) for batch in batches]
        settings = self._settings()
        results: list[Any] = self._reported(
            lambda: [self._submit(each, [settings], 1)[0] for each in inputs], on_done, on_error
        )
        return results

    def _reported(
        self, submit: Callable[[], Any], on_done: Callback | None, on_error: Callback | None
    ) -> Any:
        since, makes_state = session.position, on_error is not None and self._lacks_state()
        result = submit()
        _raise_in_time(since, on_error)
        if on_done is not None or on_error is not None:
            Submission(result, since, on_done, on_error).send()
        if makes_state:  # which the next submission must not be given, should this one fail
            session.recover()
        return result

    def sync(self, on_done: Callback | None = None, on_error: Callback | None = None) -> None:
        """`on_done` gets this object once the steps submitted so far are done."""
        self._check_usable()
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
        inputs = self._inputs(self._args)
        if on_progress is not None or scheduler is not None:
            return self._run_in_chunks(inputs, total, on_progress, scheduler)
        if not control.splits(total):
            since, first = session.position, int(total > 1 and self._lacks_state())
            if first:  # so that the optimizer has its state, should a later step fail
                self._submit(inputs, [self._settings()], 1)
            result, _ = self._submit(inputs, [self._settings()], total - first)
            _raise_in_time(since, None)
            return (
                mark(result, since, {**result.stats, "steps": total})
                if isinstance(result, Submittable)
                else result
            )
        result = self._run_in_chunks(inputs, total, None, None)
        if isinstance(result, Submittable):
            result.stats["steps"] = total
        return result

    def request(self, steps: int, *, names: Any = None, title: str = "") -> "JobRequest":
        """What `run(steps)` would do now, as a REST job. Nothing is sent, and nothing changes here.

        `names` is a module, or a dict of tensors, whose names the job's weights then have.
        """
        from torchyard_client.compiled.request import make_request  # which few scripts need

        if self._replicated:
            raise NotImplementedError(
                "A job runs on one engine; prepare the step without replicas to request one"
            )
        inputs = self._inputs(self._args)
        return make_request(self._recording, inputs, steps, names, title)

    def _run_in_chunks(
        self, inputs: list[Handle], total: int, on_progress: Callback | None, scheduler: Any
    ) -> Any:
        flying: deque[tuple[reading.Fetch, Any, int]] = deque()
        sent, done, goal, result = 0, 0, total, None
        while done < goal:
            if not flying:
                control.safe_point()  # every step that was sent is done, and has been reported
            while sent < goal and len(flying) < (1 if control.wanted else CHUNKS_IN_FLIGHT):
                count = min(self._chunk, goal - sent)
                result, report = self._submit(inputs, self._schedule(count, scheduler), count, report=True)
                sent += count
                flying.append((reading.Fetch(report), report, count))
                session.flush()
            fetch, report, count = flying.popleft()
            session.wait_for(fetch.request)
            session.raise_failures(fetch.request)
            fetch.finish()
            seconds, *losses = report.tolist()
            # A power of two, since each size is a signature.
            fitting = min(max(count * CHUNK_SECONDS / max(seconds, 1e-6), 1), MAX_CHUNK_STEPS)
            self._chunk = 2 ** round(math.log2(fitting))
            done += count
            progress = Progress(losses)
            progress.step, progress.total = done, total
            if on_progress is not None and on_progress(progress) is False:
                goal = sent
        return result

    def _lacks_state(self) -> bool:
        return any(isinstance(entry[2], Meta) for it in self._recording.optimizers for entry in it.state())

    def _settings(self) -> dict[str, Any]:
        self._check_usable()
        return {binding.name: binding.settings() for binding in self._recording.optimizers}

    def _schedule(self, count: int, scheduler: Any) -> list[Any]:
        if scheduler is None:
            return [self._settings()]
        schedule: list[Any] = []
        last = None
        for _ in range(count):
            settings = self._settings()
            schedule.append(None if settings == last else settings)
            last = settings
            scheduler.optimizer._opt_called = True  # or it warns that it is stepped before the optimizer
            scheduler.step()
        session.make_room(200 * count)
        return schedule

    def _check_usable(self) -> None:
        if self._remote is None:
            raise RuntimeError(self._unusable)
        if session.recorder is not None:
            session.recorder.refuse("uses another prepared step")

    def _inputs(self, args: Sequence[Any]) -> list[Handle]:
        self._check_usable()
        if self._replicated:
            from torchyard_client.compiled.replicated import check_frozen

            check_frozen(self._recording)
        expected = self._recording.arguments
        if len(args) != len(expected):
            raise TypeError(f"This step was prepared with {len(expected)} arguments, but got {len(args)}")
        for position, (given, recorded) in enumerate(zip(args, expected, strict=True), 1):
            if _described(given) != _described(recorded):
                raise ValueError(
                    f"Argument {position} was prepared as {_described(recorded)}, but is now {_described(given)}. "
                    "Prepare another step for it."
                )
        return list(tensors_in(list(args)))

    def _submit(
        self, inputs: list[Handle], schedule: list[Any], count: int, report: bool = False
    ) -> tuple[Any, Any]:
        recording, since = self._recording, session.position
        arguments = [*inputs, *recording.state]
        state = [(binding, *entry) for binding in recording.optimizers for entry in binding.state()]
        missing: list[Any] = [entry for entry in state if isinstance(entry[3], Meta)]
        metas = [slot._meta for slot in tensors_in(recording.result)]

        def predict(handles: list[Any]) -> Answer:
            scalar = metas and metas[0].numel == 1 and not metas[0].dtype.is_complex
            losses = [contiguous_form((1 + count if scalar else 1,), "float32")] * report
            forms = [*(meta.form for meta in metas), *losses, *(entry[3].form for entry in missing)]
            writes = [1 + index for index in recording.writes] + list(range(1 + len(arguments), len(handles)))
            structure = [{"handle": len(handles) + index} for index in range(len(forms))]
            return Answer(structure, [Output(form) for form in forms], writes=writes)

        listed = [[b.name, index, key, None if isinstance(t, Meta) else t] for b, index, key, t in state]
        # The recording is in the key because it decides the answer, and the engine's handle does not show that.
        args = (self._remote, arguments, listed, Loose(schedule, recording.token), count, report)
        made = call(OPERATIONS["run_program"], args, None, predict)
        session.steps += count
        gradients.mark_stale(
            [
                tensor
                for index, tensor in enumerate(arguments)
                if isinstance(tensor, Handle) and (tensor._meta.requires_grad or index in recording.graded)
            ]
        )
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
        stats = {"steps": count, "operations": len(recording.program["ops"]), "replayed": True}
        return mark(result, since, stats), next(outputs) if report else None


def _raise_in_time(since: int, on_error: Callback | None) -> None:
    if on_error is None and could_catch(["IndexError", "RuntimeError", "ValueError"]):
        session.confirm(since)


def _check_callback(callback: Any) -> None:
    if callback is not None and not callable(callback):
        raise TypeError(
            f"The first argument is the function that gets the result, or None; not a {type(callback).__name__}"
        )


class _Text(str):
    __repr__ = str.__str__


def _described(value: Any) -> Any:
    """An argument with each tensor replaced by what a replay needs to be the same."""

    def describe(tensor: Handle | Slot) -> _Text:
        meta = tensor._meta
        learns = " that requires a gradient" * meta.requires_grad
        return _Text(f"a {meta.dtype.name} tensor of shape {list(meta.shape)} on {meta.device}{learns}")

    return map_tensors(value, describe)
