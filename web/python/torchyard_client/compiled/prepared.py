"""A prepared step: replayed on the engine for as long as that equals running its Python."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from torchyard_client.compiled.cache import Cache
from torchyard_client.compiled.chunks import Chunker, Progress
from torchyard_client.compiled.parts import Parts
from torchyard_client.compiled.queueing import Taken, take_by_replay, take_in_python
from torchyard_client.compiled.recorder import PrepareError
from torchyard_client.compiled.recording import Recording, Step
from torchyard_client.core import lost_history, machine
from torchyard_client.core.dispatch import query
from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import meta_of
from torchyard_client.core.results import Callback, Submission, Submittable, mark, tensors_in
from torchyard_client.transport.catching import could_catch
from torchyard_client.transport.control import control
from torchyard_client.transport.session import session

if TYPE_CHECKING:
    from torchyard_client.compiled.request import JobRequest

MAX_STEPS = 10**9


class PreparedStep:
    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        on_ready: Callback | None = None,
        on_error: Callback | None = None,
        *,
        replicas: int | None = None,
        exchange: str = "plain",
        sparsity: float | None = None,
    ) -> None:
        self._args, self._key = list(args), session.new_id()
        self._described = _described(self._args)
        self._chunker = Chunker()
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
            "tier": "python",
            "compiling": False,
            "replay": "python",
            "reason": reason,
            "tier_reason": reason,
            "operations": 0,
            "captures": 0,
            "recordings": cache.recorded,
        }

    @property
    def code(self) -> str | None:
        """What Inductor generated for the last step, once that is loaded."""
        self._usable()
        return None if self._replay is None else query("program_code", self._replay.remote)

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

    def run(self, n: int, on_progress: Callable[[Progress], Any] | None = None, scheduler: Any = None) -> Any:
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
            left, parts = total, Parts(total)
            while left:
                result, steps, *_ = self._take(self._args, parts.most(left))
                parts.after(steps)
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

    def _take(self, args: Sequence[Any], most: int, scheduler: Any = None, report: bool = False) -> Taken:
        """Queue as many of `most` steps as one check of the guards is good for."""
        cache = self._usable()
        cache.step.take(args)
        self._replay = replay = cache.choose()
        if replay is not None and (refusal := lost_history.refusal_for([*cache.step.inputs, *replay.state])):
            if self._replicated:
                raise refusal()
            self._replay = replay = None  # only its Python can tell whether it goes backward through that
        if replay is None:
            session.tier = "python"
            return take_in_python(cache.step.function, args, scheduler, report)
        taken = take_by_replay(replay, cache.step.inputs, most, scheduler, report)
        cache.count_replayed(taken.steps)
        return taken

    def _run_in_chunks(self, total: int, on_progress: Callback | None, scheduler: Any) -> Any:
        def take(most: int) -> Taken:
            return self._take(self._args, most, scheduler, report=True)

        with control.inside_run():
            return self._chunker.run(take, total, on_progress, lambda: self._replay is not None)


def _raise_in_time(since: int, on_error: Callback | None) -> None:
    if on_error is None and could_catch(["IndexError", "RuntimeError", "ValueError"]):
        session.confirm(since)


def _check_callback(callback: Any) -> None:
    if callback is not None and not callable(callback):
        raise TypeError(
            f"The first argument is the function that gets the result, or None; not a {type(callback).__name__}"
        )


def _described(args: Sequence[Any]) -> list[list[tuple[Any, ...]]]:
    """For each argument, what its tensors must keep."""
    return [[(it.dtype, it.form.shape, it.device) for it in map(meta_of, tensors_in(each))] for each in args]


def _in_words(described: list[tuple[Any, ...]]) -> str:
    tensors = [
        f"a {dtype.name} tensor of shape {list(shape)} on {device}" for dtype, shape, device in described
    ]
    return " and ".join(tensors) or "no tensor"
