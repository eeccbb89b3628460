"""Tries compiled code against the flat replay, on copies of the state, before it takes over.

The two round differently, and some values are nothing but rounding. One is the gradient of a bias before a
normalisation. So a gradient that is negligible beside the others need only be so in both, and its update is not
compared. Another difference is allowed if the flat replay differs as much from itself when its weights move by a few
units in the last place. Once a batch is learnt by heart all gradients are rounding: the outputs must then still agree,
and all the rest must agree with the weights shuffled.
"""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from torchyard.engine.ops.context import Context
from torchyard.engine.programs.compiled import CompiledStep, Library, generators_of
from torchyard.engine.programs.flat import FlatProgram
from torchyard.engine.programs.forms import Operands, operands_of, state_entries
from torchyard.engine.programs.graphs import WARM_UP_STEPS, GraphReplay
from torchyard.engine.system.heartbeat import ASKED, heartbeat

_OUTPUT_TOLERANCE, _CHANGE_TOLERANCE, _HALF_TOLERANCE = 1e-4, 2e-3, 5e-2
_NEGLIGIBLE, _HALF_NEGLIGIBLE = 1e-5, 3e-3
"""Of the norm of all gradients."""
_LAST_PLACES = 4
_NOISE_FACTOR = 10
_SMALLEST_OUTPUT = 1e-6
_SHARED_VALUES = 2**20
"""A tensor of more, which the step only reads, is not copied."""
_TIMING_SECONDS, _FEWEST_ROUNDS, _MOST_ROUNDS = 0.2, 2, 20

Change = Callable[[torch.Tensor], torch.Tensor]


class Verdict(NamedTuple):
    disagreement: str | None = None
    speed: float = 1.0
    """As a multiple of the flat replay's."""


class _Value(NamedTuple):
    what: str
    value: torch.Tensor | None
    before: torch.Tensor | None = None
    slack: float = 0.0


class _Twin(FlatProgram):
    """The program on copies, with `change` made to its weights."""

    def __init__(
        self,
        program: FlatProgram,
        context: Context,
        operands: Operands,
        written: set[int],
        change: Change | None,
    ) -> None:
        super().__init__(program.source, context)
        self.leave_modes()
        self.before = [
            change(tensor.detach()) if change and tensor.requires_grad else tensor.detach()
            for tensor in operands.tensors
        ]
        self.copies = [
            (_copy(tensor) if at in written or tensor.numel() <= _SHARED_VALUES else tensor.detach())
            for at, tensor in enumerate(self.before)
        ]
        arguments = []
        for (_, value), place in zip(program.arguments(), operands.arguments, strict=True):
            if not isinstance(place, str):
                value = self.copies[place[0]].requires_grad_(value.requires_grad)
                value.grad = None if place[1] is None else self.copies[place[1]]
            arguments.append(value)
        self.bind(arguments, state_entries(program.optimizers, operands.states, self.copies))
        for name, node in program.optimizers.items():
            self.optimizers[name].configure(node.optimizer.param_groups)
        self.norms: dict[int, float] | None = None
        """If wanted, of each parameter's gradient at its update, by the parameter's `id`."""

    def update(self, optimizer: str) -> None:
        if self.norms is not None:
            self.norms |= _gradient_norms(self.optimizers[optimizer].params)
        super().update(optimizer)

    def slacks(self, share: float) -> tuple[float, set[int]]:
        """After a step: what is negligible in a gradient, and the `id`s of the tensors that such a one has updated."""
        norms = _gradient_norms([value for _, value in self.arguments()]) | (self.norms or {})
        floor = share * math.hypot(*norms.values())
        noisy = {number for number, norm in norms.items() if 0 < norm < floor}
        for node in self.optimizers.values():
            states = (state for param, state in node.optimizer.state.items() if id(param) in noisy)
            noisy |= {id(tensor) for state in states for key, tensor in state.items() if key != "step"}
        return floor, noisy


def _gradient_norms(values: list[Any]) -> dict[int, float]:
    graded = (value for value in values if isinstance(value, torch.Tensor) and value.grad is not None)
    return {id(tensor): _distance(tensor.grad, None) for tensor in graded if tensor.grad is not None}


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    """One with gaps or repeats, whose strides a copy would lose, is never written to."""
    copy = tensor.clone()
    return copy if copy.stride() == tensor.stride() else tensor.detach()


class Trial:
    def __init__(self, program: FlatProgram, context: Context, library: Library) -> None:
        self._program, self._context, self._library = program, context, library
        self._operands = operands_of(program)
        self._generators = generators_of(program, context.device)
        self._states = [generator.get_state() for generator in self._generators]
        floats = [tensor for tensor in self._operands.tensors if tensor.is_floating_point()]
        self._is_coarse = any(op.get("autocast") for op in program.source["ops"]) or any(
            tensor.dtype.itemsize < 4 for tensor in floats
        )

    def run(self, *, timed: bool) -> Verdict | None:
        """None if the present step is not sound, and so shows nothing."""
        try:
            return self._judge(timed)
        finally:
            self._rewind_generators()
            self._program.leave_modes()

    def _judge(self, timed: bool) -> Verdict | None:
        if (differing := self._compare(None)) is None:
            return None
        if differing and differing[0].startswith("its ") and self._compare(_shuffled) == []:
            differing = []
        if differing:
            return Verdict(differing[0])
        return Verdict(None, self._speed() if timed else 1.0)

    def _compare(self, change: Change | None) -> list[str] | None:
        """What differs, with the outputs and the random numbers first."""
        if (compiled := self._outcome(change, compiled=True)) is None:
            return None
        flat = self._outcome(change, compiled=False)
        assert flat is not None
        differing = [at for at, pair in enumerate(zip(flat, compiled, strict=True)) if not self._agree(*pair)]
        if differing:
            nudged = self._outcome(
                lambda weight: _nudged(change(weight) if change else weight), compiled=False
            )
            assert nudged is not None
            differing = [at for at in differing if not self._agree(flat[at], compiled[at], nudged[at])]
        return [flat[at].what for at in differing]

    def _twin(self, change: Change | None) -> _Twin:
        if heartbeat.page[ASKED]:
            heartbeat.answer()
        self._rewind_generators()
        return _Twin(self._program, self._context, self._operands, set(self._library.written), change)

    def _compiled(self, twin: _Twin) -> CompiledStep:
        step = CompiledStep(self._library, twin, self._context.device)
        step.bind(operands_of(twin))
        return step

    def _outcome(self, change: Change | None, *, compiled: bool) -> list[_Value] | None:
        twin = self._twin(change)
        twin.norms = {}
        if compiled:
            step = self._compiled(twin)
            if (outputs := step.step()) is None:
                return None
            step.finish()
        else:
            outputs = twin.step_flat()
            twin.leave_modes()
        tensors = [value for _, value in twin.arguments() if isinstance(value, torch.Tensor)]
        gradients = {it[1] for it in self._operands.arguments if not isinstance(it, str)}
        floor, noisy = twin.slacks(_HALF_NEGLIGIBLE if self._is_coarse else _NEGLIGIBLE)
        return [
            *(_Value("an output", output) for output in outputs),
            *(_Value("the random numbers", generator.get_state()) for generator in self._generators),
            *(_Value("its gradients", tensor.grad, slack=floor) for tensor in tensors),
            *(
                _Value("its update", copy.detach(), before, math.inf if id(copy) in noisy else 0.0)
                for at, (copy, before) in enumerate(zip(twin.copies, twin.before, strict=True))
                if at not in gradients
            ),
        ]

    def _agree(self, flat: _Value, compiled: _Value, nudged: _Value | None = None) -> bool:
        one, other = flat.value, compiled.value
        if one is None or other is None:
            return one is other
        if (one.shape, one.dtype) != (other.shape, other.dtype):
            return False
        layouts = [
            [step for step, size in zip(it.stride(), it.shape, strict=True) if size > 1]
            for it in (one, other)
        ]
        if flat.what == "its gradients" and layouts[0] != layouts[1]:
            return False
        if torch.equal(one, other) or not one.is_floating_point():
            return torch.equal(one, other)
        if not torch.equal(one.isfinite(), other.isfinite()):
            return False
        is_output = flat.what == "an output"
        tolerance = (
            _HALF_TOLERANCE if self._is_coarse else _OUTPUT_TOLERANCE if is_output else _CHANGE_TOLERANCE
        )
        allowed = tolerance * _distance(one, flat.before) + torch.finfo(one.dtype).eps * _distance(one, None)
        allowed += flat.slack
        if is_output:
            allowed += _SMALLEST_OUTPUT * one.numel() ** 0.5
        if nudged is not None and nudged.value is not None:
            allowed += _NOISE_FACTOR * _distance(one, nudged.value)
        return _distance(one, other) <= allowed

    def _speed(self) -> float:
        twin, device = self._twin(None), self._context.device
        compiled = self._compiled(self._twin(None))
        flat = twin.step_flat if twin.faults is None else GraphReplay(twin, twin.faults, {}).step
        fewest = _FEWEST_ROUNDS + (WARM_UP_STEPS + 1) * (device.type == "cuda")
        steps: list[Callable[[], Any]] = [compiled.step, flat]
        best, started = [float("inf")] * 2, time.perf_counter()
        for done in range(1, _MOST_ROUNDS + 1):
            for index, step in enumerate(steps):
                began = time.perf_counter()
                step()
                if device.type == "cuda":
                    torch.cuda.synchronize()
                best[index] = min(best[index], time.perf_counter() - began)
                if heartbeat.page[ASKED]:
                    heartbeat.answer()
            if done >= fewest and time.perf_counter() - started > _TIMING_SECONDS:
                break
        return best[1] / best[0]

    def _rewind_generators(self) -> None:
        for generator, state in zip(self._generators, self._states, strict=True):
            generator.set_state(state)


def _distance(one: torch.Tensor, other: torch.Tensor | None) -> float:
    difference = (one if other is None else one - other).nan_to_num(0, 0, 0)
    return float(torch.linalg.vector_norm(difference, dtype=torch.float64))


def _own_generator(weight: torch.Tensor) -> torch.Generator:
    return torch.Generator(weight.device).manual_seed(weight.numel())


def _nudged(weight: torch.Tensor) -> torch.Tensor:
    noise = torch.empty_like(weight).uniform_(-1, 1, generator=_own_generator(weight))
    return torch.empty_like(weight).copy_(
        weight + weight * noise * _LAST_PLACES * torch.finfo(weight.dtype).eps
    )


def _shuffled(weight: torch.Tensor) -> torch.Tensor:
    order = torch.randperm(weight.numel(), generator=_own_generator(weight), device=weight.device)
    return torch.empty_like(weight).copy_(weight.reshape(-1)[order].view(weight.shape))
