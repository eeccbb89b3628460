"""Chooses how a prepared step is taken: by a recording whose guards hold, by a new one, or with its Python."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torchyard_client.compiled.guards.kinds import LOGS
from torchyard_client.compiled.guards.places import Place
from torchyard_client.compiled.recorder import PrepareError
from torchyard_client.compiled.recording import Recording, Refusal, Step, Unrecordable, settle
from torchyard_client.core.dispatch import ask
from torchyard_client.core.handle import Remote, new_remote
from torchyard_client.core.internals import id_of
from torchyard_client.core.keys import Loose
from torchyard_client.explaining import non_finite
from torchyard_client.interpreter.origins import describe_line, script_line

MAX_RECORDINGS = 6
# A recording costs several plain steps. After this many in a row, none of which has been replayed for
# `STEPS_THAT_PAY` steps, the Python runs instead, for twice as long each time before the next is tried.
FREE_RECORDINGS = 5
STEPS_THAT_PAY = 16
STEPS_BETWEEN_TRIES = 256


class Replay(NamedTuple):
    recording: Recording
    remote: Remote
    state: list[Any]
    numbers: list[Any]


class Cache:
    def __init__(self, step: Step, replication: Any = None) -> None:
        """On replicas no Python can run, so a step that needs its own is refused."""
        self.step = step
        self.recorded = 0
        self.refusal: PrepareError | None = None  # why the last choice was the Python
        self._replication = replication
        self._recordings: list[Recording] = []  # the one used last comes first
        self._refusals: list[Refusal] = []
        self._unpaid = self._replayed = self._wait = 0

    def choose(self, strict: bool = False) -> Replay | None:
        """For the step's present arguments. An error in the step is left to its Python, unless `strict`."""
        strict = strict or self._replication is not None
        for recording in self._recordings:
            swaps = recording.guards.match()
            if swaps is not None and not (swaps and strict) and (replay := self._use(recording, swaps)):
                return replay
        if not strict and self._stays_with_python():
            return None
        varying: dict[tuple[int, Any], Place] = {}
        for recording in self._recordings:
            now = recording.guards.again()
            changed = now.numbers_changed_since(recording.guards)
            if changed == [] and recording.adopt(now) and (replay := self._use(recording)):
                return replay
            if changed is not None and self._replication is None:
                varying |= {
                    (id(place.owner), place.key): place for place in (*changed, *now.variables.values())
                }
        return self._record(list(varying.values()), strict)

    def count_replayed(self, steps: int) -> None:
        self._replayed += steps
        if self._replayed >= STEPS_THAT_PAY:
            self._unpaid = self._wait = 0

    def literal(self, purpose: str) -> tuple[Recording, Replay]:
        """What the next step would do, with every number written out, and how it would be replayed."""
        if (replay := self.choose(strict=True)) is None:
            assert self.refusal is not None
            raise PrepareError(self.refusal.what, self.refusal.place, purpose)
        return record(self.step, purpose) if replay.recording.has_variables else replay.recording, replay

    def _stays_with_python(self) -> bool:
        if refusal := next((each for each in self._refusals if each.guards.match() is not None), None):
            self.refusal = refusal.error
        elif self._wait:
            self._wait -= 1
            if self.refusal is None:
                change = next(self._recordings[0].guards.changes(), None)
                what = f"finds {change.label if change else 'something that it reads'} changed at almost every step"
                self.refusal = PrepareError(what, describe_line(script_line()))
        else:
            return False
        return True

    def _use(self, recording: Recording, swaps: dict[int, Any] | None = None) -> Replay | None:
        state = [swaps.get(id(each), each) for each in recording.state] if swaps else recording.state
        if (numbers := recording.numbers()) is None or not recording.fits(self.step.inputs, state):
            return None
        if self._replication is not None:
            remote = self._replication.keep(recording, self.step.inputs)
        elif (remote := recording.remote) is None:
            remote = new_remote()
            ask("keep_program", Loose(recording.program), Loose(id_of(remote)))
            recording.remote = remote
            non_finite.note_program(remote, recording.lines)
        if not self._recordings or self._recordings[0] is not recording:
            others = [each for each in self._recordings if each is not recording]
            self._recordings = [recording, *others[: MAX_RECORDINGS - 1]]
        self.refusal = None
        return Replay(recording, remote, state, numbers)

    def _record(self, varying: Sequence[Place], strict: bool) -> Replay | None:
        settle()  # so that an error from here on is the step's own
        self._unpaid, self._replayed = self._unpaid + 1, 0
        if self._unpaid >= FREE_RECORDINGS:
            # A try takes time for each value that the step reaches, and it may be filling a list.
            longest = max([STEPS_BETWEEN_TRIES, *(len(each.guards.tokens) for each in self._refusals)])
            self._wait = min(4 << min(self._unpaid - FREE_RECORDINGS, 30), longest)
        try:
            recording = Recording(self.step)
        except Unrecordable as unrecordable:
            self.refusal = error = unrecordable.refusal.error
            if self._replication is not None:
                raise PrepareError(error.what, error.place, "split over replicas") from None
            if error.what != LOGS:  # a library may warn once, and note that where no guard can see
                self._remember(unrecordable.refusal)
            return None
        except Exception as error:
            if strict:
                raise
            self.refusal = PrepareError(f"raises {type(error).__name__}", describe_line(script_line()))
            return None
        self.recorded += 1
        if varying and (replay := self._with_variables(recording, varying)):
            return replay
        try:
            return self._use(recording)
        except Exception as error:
            if self._replication is not None:
                raise
            self.refusal = PrepareError(f"does what no program can ({error})", describe_line(script_line()))
            self._remember(Refusal(self.refusal, recording.guards))
            return None

    def _remember(self, refusal: Refusal) -> None:
        self._refusals = [refusal, *self._refusals[: MAX_RECORDINGS - 1]]

    def _with_variables(self, literal: Recording, varying: Sequence[Place]) -> Replay | None:
        if literal.guards.reads.asks_types:  # which would tell a variable from a number
            return None
        try:
            recording = Recording(self.step, varying)
            return self._use(recording) if recording.equals(literal) else None
        except Exception:  # something could not take a variable for a number
            return None


def record(step: Step, purpose: str = "prepared") -> Recording:
    """A recording to look at. Raises `PrepareError` for a step that needs its Python."""
    settle()
    try:
        return Recording(step)
    except Unrecordable as unrecordable:
        error = unrecordable.refusal.error
        raise PrepareError(error.what, error.place, purpose) from None
