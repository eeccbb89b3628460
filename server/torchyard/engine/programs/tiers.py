"""Decides, step by step, whether a program is replayed flat or by its compiled code."""

import time
from collections.abc import Callable
from typing import Any

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.programs import forms
from torchyard.engine.programs.compilation import STEPS_BEFORE_COMPILING, Compilation
from torchyard.engine.programs.compiled import CompiledStep
from torchyard.engine.programs.flat import FlatProgram
from torchyard.engine.programs.forms import Uncompilable
from torchyard.engine.system import builds
from torchyard.engine.system.compiler_link import compiler
from torchyard.engine.system.heartbeat import ASKED, heartbeat
from torchyard.engine.tensors.devices import describe_device, name_of
from torchyard.wire.jobs import Tier

MAX_COMPILATIONS = 256
"""The forms of steps that one run may have."""
_MOST_FORMS = 32
_LOOK_SECONDS = 0.1
_SETTLING_STEPS = 2
"""The first steps make the optimizers' state and the gradients."""

_compilations: dict[str, Compilation] = {}


class Tiers:
    def __init__(self, program: FlatProgram, context: Context, leave_flat: Callable[[], None]) -> None:
        """`leave_flat` completes the flat replay's steps so far."""
        self._leave_flat = leave_flat
        self.tier: Tier = "flat"
        """Of the last step."""
        self.kept: Tier | None = None
        """The tier that a job keeps throughout, once that is decided."""
        self._is_job = False
        self._program, self._context = program, context
        self._obstacle = _lasting_obstacle(context.device)
        self._is_off = self._obstacle is not None
        self._forms: list[tuple[Any, Compilation]] = []
        self._settings: Any = None
        self._operands: forms.Operands | None = None
        self._compilation: Compilation | None = None
        self._compiled: CompiledStep | None = None
        self._is_fitted = self._is_bound = False
        self._steps = 0
        self._look_due = 0.0

    def keep_one(self, tier: Tier | None) -> None:
        """For a job. Left to choose, it is compiled only if the cache has it now."""
        self._is_job, self.kept = True, "flat" if self._is_off else tier

    def reconfigure(self) -> None:
        """Call when its optimizers have been given settings."""
        if not self._is_fitted or self._is_off:
            return
        if forms.fixed_settings(self._program) != self._settings:
            self.finish()
        elif self._compiled is not None and self._is_bound:
            self._compiled.update_numbers()

    def step(self) -> list[torch.Tensor] | None:
        """Take the next step with compiled code, or give None if the flat replay is to take it."""
        if self._is_off:
            return None
        self._steps += 1
        if not self._is_fitted:
            self._fit()
        outputs = None
        if (compilation := self._compilation) is not None:
            counts = self._context.step_counts
            count = counts.get(compilation.key, 0)
            counts[compilation.key] = count + 1
            if count >= compilation.furthest:
                compilation.furthest = count + 1
                if compilation.start is None:
                    self._advance(compilation, count)
            if compilation.start is not None and count >= compilation.start:
                outputs = self._take(compilation)
        self.tier = "flat" if outputs is None else "compiled"
        if outputs is None:
            self._operands = None  # the flat replay may replace gradients
            if self._is_bound or self._steps <= _SETTLING_STEPS:
                self.finish()
        return outputs

    def finish(self) -> None:
        """Call before anything else looks at the tensors, or replaces them."""
        if self._compiled is not None and self._is_bound:
            self._compiled.finish()
            self._compiled.release()
        self._is_fitted = self._is_bound = False
        self._operands = None

    def _take(self, compilation: Compilation) -> list[torch.Tensor] | None:
        if not self._is_bound and not self._bind(compilation):
            return None
        assert self._compiled is not None
        if (outputs := self._compiled.step()) is None and self._context.watch is not None:
            self._context.watch.is_uneasy = True  # so that it looks at this step's gradients
        return outputs

    def _bind(self, compilation: Compilation) -> bool:
        self._leave_flat()
        if self._operands is None:
            self._fit()
        if self._operands is None or self._compilation is not compilation or compilation.library is None:
            return False
        if self._compiled is None or self._compiled.library is not compilation.library:
            self._compiled = CompiledStep(compilation.library, self._program, self._context.device)
        try:
            self._compiled.bind(self._operands)
        except Uncompilable as error:
            self._obstacle, self._compilation = str(error), None
            return False
        self._is_bound = True
        return True

    def _advance(self, compilation: Compilation, count: int) -> None:
        if compilation.is_given_up:
            return
        if self.kept == "compiled":
            return self._insist(compilation, count)
        is_choosing = self._is_job and self.kept is None
        # A script's first loss waits for nothing.
        is_due = self._steps > 1 and time.monotonic() >= self._look_due
        if not (is_due or is_choosing or count + 1 == STEPS_BEFORE_COMPILING):
            return None
        self._look_due = time.monotonic() + _LOOK_SECONDS
        compilation.fetch(self._context, may_ask=count + 1 >= STEPS_BEFORE_COMPILING)
        if self.kept is None and compilation.library is not None:
            self._try_out(compilation, count, timed=True)
        if is_choosing:
            self.kept = "flat" if compilation.start is None else "compiled"
        return None

    def _insist(self, compilation: Compilation, count: int) -> None:
        """A job that began compiled waits for its code, should the cache have lost it."""
        compilation.fetch(self._context, may_ask=True, hurry=True)
        while compilation.library is None and not compilation.is_given_up:
            time.sleep(_LOOK_SECONDS)
            if heartbeat.page[ASKED]:
                heartbeat.answer()
            compilation.fetch(self._context, may_ask=True, hurry=True)
        self._try_out(compilation, count, timed=False)
        if compilation.is_given_up:
            self.kept = "flat"

    def _try_out(self, compilation: Compilation, count: int, *, timed: bool) -> None:
        self._leave_flat()
        self._fit()
        if self._compilation is compilation:
            compilation.try_out(self._program, self._context, count, timed=timed)

    def _fit(self) -> None:
        """Find the compilation for the present forms and settings."""
        program = self._program
        self._is_fitted, self._compilation, self._operands = True, None, None
        self._settings = forms.fixed_settings(program)
        self._obstacle = _passing_obstacle(program)
        if self._obstacle is not None:
            return
        try:
            operands = forms.operands_of(program)
            form = (
                forms.forms_of(operands.tensors),
                *operands[1:],
                forms.equal_counts(operands),
                self._settings,
                torch.get_num_threads(),
            )
            known = next((compilation for other, compilation in self._forms if other == form), None)
            self._compilation, self._operands = known or self._describe(form, operands), operands
        except Uncompilable as error:
            self._obstacle, self._is_off = str(error), not self._forms or len(self._forms) >= _MOST_FORMS
            if self._is_job and self._is_off:
                self.kept = "flat"

    def _describe(self, form: Any, operands: forms.Operands) -> Compilation:
        if len(self._forms) >= _MOST_FORMS or len(_compilations) >= MAX_COMPILATIONS:
            raise Uncompilable("its tensors' forms, or its settings, keep changing")
        device = self._context.device
        request = forms.describe(self._program, operands, device, describe_device(name_of(device)))
        if len(request) > builds.MAX_REQUEST_BYTES:
            raise Uncompilable(f"it holds more than {builds.MAX_REQUEST_BYTES >> 20} MiB of constants")
        assert compiler.folder is not None
        key = builds.key_of(request)
        compilation = _compilations.setdefault(key, Compilation(key, request, compiler.folder / key))
        self._forms.append((form, compilation))
        return compilation

    @property
    def is_compiling(self) -> bool:
        return self._compilation is not None and self._compilation.is_under_way

    @property
    def is_captured(self) -> bool:
        return self.tier == "compiled" and self._compiled is not None and self._compiled.is_captured

    def stats(self) -> dict[str, Any]:
        compilation = self._compilation
        if self.tier == "compiled":
            return {"tier": "compiled", "compiling": False, "tier_reason": None}
        if self._obstacle is not None or compilation is None:
            reason = self._obstacle or f"it has run fewer than {STEPS_BEFORE_COMPILING} steps"
            return {"tier": "flat", "compiling": False, "tier_reason": reason}
        if compilation.start is None:
            count = self._context.step_counts.get(compilation.key, 0)
            compilation.fetch(self._context, may_ask=count >= STEPS_BEFORE_COMPILING)
            reason = compilation.reason
        elif self._context.step_counts.get(compilation.key, 0) <= compilation.start:
            reason = "it repeats steps that were first taken flat"
        else:
            reason = "its loss or its gradients are not finite, or PyTorch refuses one of its values"
        if compilation.blamed is not None and (
            line := self._program.source["ops"][compilation.blamed].get("line")
        ):
            reason = f"at {line}, {reason}"
        return {"tier": "flat", "compiling": self.is_compiling, "tier_reason": reason}

    def code(self) -> str | None:
        """What Inductor generated, while the cache still has it."""
        library = self._compilation and self._compilation.library
        try:
            return library.code_file.read_text(errors="replace") if library else None
        except OSError:
            return None


def _lasting_obstacle(device: torch.device) -> str | None:
    if compiler.folder is None:
        return "compiling is switched off (TORCHYARD_COMPILE)"
    return None if device.type in ("cpu", "cuda") else f"there is no compiler for {device.type}"


def _passing_obstacle(program: FlatProgram) -> str | None:
    if torch.are_deterministic_algorithms_enabled():
        return "the script asks for deterministic algorithms, so it keeps one tier"
    if (
        torch.is_anomaly_enabled()
        or torch._C._autograd._profiler_enabled()
        or torch._C._len_torch_dispatch_stack()
    ):
        return "the script is watching each operation"
    if any(isinstance(value, int) and abs(value) > 2**53 for _, value in program.arguments()):
        return "one of its integers that change is beyond 2**53"  # they travel as float64
    if any(node.lacks_state for node in program.optimizers.values()):
        return f"it has run fewer than {STEPS_BEFORE_COMPILING} steps"
    return None
