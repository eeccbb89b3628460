"""One form of a step on its way from the flat replay to compiled code: asked for, loaded, tried and taken over."""

import time
from pathlib import Path

from torchyard.engine.ops.context import Context
from torchyard.engine.programs.compiled import Library
from torchyard.engine.programs.flat import FlatProgram
from torchyard.engine.programs.trial import Trial
from torchyard.engine.system import builds
from torchyard.engine.system.compiler_link import compiler

STEPS_BEFORE_COMPILING = 100
MAX_TRIES = 3
"""Of asking the compiler, and of the trial."""
_SECONDS_BEFORE_ASKING_AGAIN = 60.0
_SECONDS_BEFORE_TRYING_AGAIN = 5.0
_TRAINING_PER_TRIAL = 10
_SLOWER = 0.98
_WAITING = "the compiler is at work on it"


class Compilation:
    def __init__(self, key: str, request: bytes, entry: Path) -> None:
        self.key = key
        self.library: Library | None = None
        self.start: int | None = None
        """The count of steps from which the compiled code takes them."""
        self.furthest = 0
        """The highest count so far. A run that was rewound repeats its steps on the tiers that they had."""
        self.reason = f"it has run fewer than {STEPS_BEFORE_COMPILING} steps"
        self.blamed: int | None = None
        self.is_given_up = False
        self._request, self._entry = request, entry
        self._has_looked = self._is_asked = False
        self._asks = self._trials = 0
        self._due = 0.0

    @property
    def is_under_way(self) -> bool:
        """Whether the compiled code may take over soon."""
        return self.start is None and not self.is_given_up and (self.reason == _WAITING or bool(self.library))

    def fetch(self, context: Context, *, may_ask: bool, hurry: bool = False) -> None:
        """Take the next step towards a loaded library. It never waits."""
        if self.library is not None or self.is_given_up:
            return
        if self._is_asked:
            if (answer := compiler.answer(self.key)) is None:
                return
            self._is_asked = False
            if not self._load(context):
                self.reason = answer or "its compiled code was damaged in the cache"
                self._due = time.monotonic() + _SECONDS_BEFORE_ASKING_AGAIN * bool(answer)
                self.is_given_up = self._asks >= MAX_TRIES
            return
        has_looked, self._has_looked = self._has_looked, True
        if (has_looked or not self._load(context)) and may_ask and (hurry or time.monotonic() >= self._due):
            self.reason, self._is_asked = _WAITING, compiler.ask(self.key, self._request, context.device.type)
            self._asks += self._is_asked

    def _load(self, context: Context) -> bool:
        """Whether the cache has an answer."""
        if (manifest := builds.read_manifest(self._entry)) is None:
            return False
        if "reason" in manifest:
            self.give_up(manifest["reason"], manifest.get("at"))
            return True
        try:
            self.library = Library(self._entry, manifest, context.device)
        except RuntimeError as error:
            self.give_up(f"its compiled code could not be loaded ({_first_line(error)})")
        else:
            self.reason = "its compiled code is about to be checked"
        return True

    def try_out(self, program: FlatProgram, context: Context, count: int, *, timed: bool = True) -> None:
        """Sets `start` if the loaded code agrees with the flat replay, and is no slower."""
        if self.library is None or (timed and time.monotonic() < self._due):
            return
        began = time.monotonic()
        try:
            verdict = Trial(program, context, self.library).run(timed=timed)
        except Exception as error:
            # As for want of memory. The step's own errors are the flat replay's to raise.
            self.reason = f"its compiled code could not be checked ({_first_line(error)})"
        else:
            if verdict is None:
                self.reason = "its loss or its gradients are not finite"
                self._trials -= 1
            elif verdict.disagreement:
                self.reason = f"its compiled code disagrees with the flat replay in {verdict.disagreement}"
            elif verdict.speed < _SLOWER:
                self.reason = f"its compiled code is slower, at {verdict.speed:.2f} of the flat replay's rate"
            else:
                self.start = count
                return
        self._trials += 1
        ended = time.monotonic()
        self._due = ended + max(_SECONDS_BEFORE_TRYING_AGAIN, _TRAINING_PER_TRIAL * (ended - began))
        if self._trials >= MAX_TRIES:
            self.give_up(self.reason)

    def give_up(self, reason: str, blamed: int | None = None) -> None:
        self.reason, self.blamed, self.is_given_up = reason, blamed, True
        self.library = self.start = None


def _first_line(error: Exception) -> str:
    return (str(error) or type(error).__name__).splitlines()[0][:200]
