"""Checks each loss that is sent backward or read, and reports where the first that is not finite began.

A gradient that is not finite is no fault yet: GradScaler skips its step, and a script may mend it. But it can be
explained only now, while the weights are those of its forward pass. So its finding is kept as a *suspect*, and is
reported if those weights later spoil a loss.
"""

import contextlib
import math
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from torchyard.engine.explaining.inquiry import Inquiry, Suspects
from torchyard.engine.explaining.latch import Latch, can_copy
from torchyard.engine.explaining.replay import Case, default_generators, may_draw, state_of
from torchyard.engine.explaining.tame import Tameness, is_profiling
from torchyard.engine.explaining.trail import Earlier, Trail
from torchyard.engine.explaining.values import are_finite, has_reals, is_finite, weights_under
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.registry import Operation, intrinsic
from torchyard.engine.ops.signature import Signature
from torchyard.engine.tensors.devices import is_gpu
from torchyard.wire.findings import REMEMBERED_CALLS, Finding, Place, Report

Function = Callable[..., Any]
Tensors = Sequence[torch.Tensor]
Gradients = Sequence[torch.Tensor | None]

_LARGE_LOSS = 1e4
_PASSES_BETWEEN_READS, _STEPS_BETWEEN_READS = 16, 256
"""Of a GPU's latch, in a plain loop and in a prepared step."""
_MAX_HELD_BYTES = 16 * 2**20
_MAX_LATCHES = 4
_FREE_SECONDS, _SHARE = 1.0, 0.02
"""What each kind of explanation may take when it comes again and again: so long, and this share of the run."""


class Pass(NamedTuple):
    """A backward pass, as much as is needed to look at it again."""

    place: Place
    weights: Sequence[weakref.ref[torch.Tensor]]
    cases: Callable[[Inquiry, Earlier], Iterable[Case]]
    held: dict[int, int]
    """The bytes of each tensor that `cases` keeps alive, by its `id`."""


class Watch:
    def __init__(self, context: Context) -> None:
        self.is_on = True
        self.trail = Trail()
        self.reports: list[Report] = []
        """For the next reply."""
        self.unread: dict[Latch, list[Pass]] = {}
        """On a GPU."""
        self.is_late = is_gpu(context.device)
        self.tameness = Tameness(self.is_late)
        self._context = context
        self._latches: dict[Any, Latch] = {}
        self._held: dict[int, int] = {}
        self._suspects: Suspects = WeakIdKeyDictionary()
        self.reset()

    def reset(self) -> None:
        self._is_reported = False
        self.is_uneasy = False
        """Whether the next pass has its gradients checked, however tame it is."""
        self._started = time.monotonic()
        self._spent = dict.fromkeys(("loss", "gradient", "read"), 0.0)
        self._suspects.clear()

    def around(self, signature: Signature, function: Function) -> Function:
        """The function to call for a signature. Nearly all keep their own."""
        operation = signature.operation
        function = self.tameness.around(signature, function)
        if may_draw(operation):
            return self._noting_draws(function)
        if (after := self._after(operation)) is None:
            return function
        entries = self.trail.entries

        def watched(*args: Any, **kwargs: Any) -> Any:
            if not (self.is_on and entries):
                return function(*args, **kwargs)
            entry, result = entries[-1], function(*args, **kwargs)  # a hook's calls may come in between
            try:  # noqa: SIM105
                after(entry, result, *args)
            except Exception:  # some unusual tensor cannot be looked at, which must not stop the script
                pass
            return result

        return watched

    def _noting_draws(self, function: Function) -> Function:
        defaults, trail = default_generators(self._context.device), self.trail

        def watched(*args: Any, **kwargs: Any) -> Any:
            if self.is_on and trail.entries:
                named = kwargs.get("generator")
                state = state_of([named] if isinstance(named, torch.Generator) else defaults)
                trail.draws.append((trail.entries[-1][0], state))
            return function(*args, **kwargs)

        return watched

    def _after(self, operation: Operation) -> Function | None:
        if operation.stem in ("detach", "data") and not operation.in_place:
            return self._after_detach
        return getattr(self, f"_after_{operation.name}", None)

    def _after_detach(self, _: Any, result: torch.Tensor, *given: torch.Tensor) -> None:
        if given and result.ndim and given[0].grad_fn is not None:
            self.trail.note_cut(result)

    def _after_format_tensor(self, entry: Any, _: str, tensor: torch.Tensor, *rest: Any) -> None:
        position, _, _, (handle, *_), *_ = entry
        self.check_read(handle, tensor, position)

    def _after_backward(self, entry: Any, _: None, roots: Any, seeds: Any, *rest: Any) -> None:
        self._check_plain(entry, roots, seeds)

    def _after_backward_and_grads(self, entry: Any, _: Any, arguments: Any, *rest: Any) -> None:
        if arguments:
            self._check_plain(entry, arguments[0], arguments[1])

    def _after_backward_as_predicted(
        self, entry: Any, _: Any, arguments: Any, fresh: Tensors, held: Tensors, rest: Any
    ) -> None:
        self._check_plain(entry, arguments[0], arguments[1], None if held else fresh)

    def _after_autograd_grad(
        self, entry: Any, made: Gradients, roots: Any, inputs: Tensors, seeds: Any
    ) -> None:
        self._check_plain(entry, roots, seeds or [None], None, made)

    def _check_plain(
        self, entry: Any, roots: Any, seeds: Any, known: Tensors | None = None, made: Gradients | None = None
    ) -> None:
        if len(roots) != 1 or seeds[0] is not None:
            return
        loss, is_tame = roots[0], self.tameness.holds()
        if not (is_tame and self.passes_at_a_glance(loss)) and has_reals(loss):
            weights = weights_under(loss) if known is None else known
            self.check(loss, weights, made, is_tame, partial(_plain_pass, entry), None)

    def passes_at_a_glance(self, loss: torch.Tensor) -> bool:
        """Whether a tame network's pass needs no `check`. Nearly every step comes this way, so it is short."""
        tameness = self.tameness
        tameness.bounded_calls = 0
        if self.is_late or is_profiling():
            return False
        if tameness.doubts:
            tameness.doubts -= 1
            return False
        return not self.is_uneasy and -_LARGE_LOSS < loss.item() < _LARGE_LOSS

    def check(
        self,
        loss: torch.Tensor,
        weights: Tensors,
        made: Gradients | None,
        is_tame: bool,
        describe: Callable[[Tensors], Pass],
        latch: Callable[[Tensors], Latch] | None,
    ) -> None:
        """After a backward pass. `made` are its gradients, unless those are the weights' `.grad`."""
        if is_profiling():
            return
        if self.is_late and (latch is not None or can_copy(weights)):
            chosen = (latch or self._latch_for)(weights)
            chosen.note(loss, weights, () if is_tame and not self.is_uneasy else _gradients(weights, made))
            if not torch.cuda.is_current_stream_capturing():
                self.expect([(chosen, describe(weights))])
            return
        value = loss.item()
        if not (math.isfinite(value) and are_finite(_gradients(weights, made))):
            self._explain(value, describe(weights), {})
        elif self.is_uneasy:
            self._acquit(weights)

    def _latch_for(self, weights: Tensors) -> Latch:
        key = tuple((each.shape, each.dtype) for each in weights)
        if key not in self._latches:
            if len(self._latches) >= _MAX_LATCHES:
                del self._latches[next(iter(self._latches))]
            self._latches[key] = Latch(weights, self._context.device)
        return self._latches[key]

    def expect(self, given: Iterable[tuple[Latch, Pass]]) -> None:
        """Each latch has been given its pass. They are read before the trail forgets what led to any."""
        is_due = False
        for latch, noted in given:
            passes = self.unread.setdefault(latch, [])
            is_new = bool(passes) and not noted.held.keys() <= self._held.keys()
            passes.append(noted)
            self._held |= noted.held
            is_due |= (
                len(passes)
                >= (_PASSES_BETWEEN_READS if noted.place.program is None else _STEPS_BETWEEN_READS)
                or noted.place.position - passes[0].place.position > REMEMBERED_CALLS // 4
                or (is_new and sum(self._held.values()) > _MAX_HELD_BYTES)
            )
        if is_due:
            self.settle()

    def settle(self) -> None:
        """Read the latches, which waits for the device."""
        if not self.unread:
            return
        unread, self.unread, self._held = self.unread, {}, {}
        with _harmless():
            read = [(latch.read(len(passes)), passes) for latch, passes in unread.items()]
            tripped = [(each, passes[each.count]) for each, passes in read if each is not None]
            for each, noted in sorted(tripped, key=lambda pair: (pair[1].place.position, pair[0].count)):
                pairs = zip(noted.weights, each.weights, strict=False)
                if each.count:
                    self._is_reported = False
                self._explain(each.loss, noted, {id(now()): old for now, old in pairs if now() is not None})
                suspect = next(filter(None, map(self._suspects.get, _spoiled(noted))), None)
                if suspect is not None and not (math.isfinite(each.last_loss) or self._is_reported):
                    self._report(suspect, each.last_loss, noted.place)
            if self.is_uneasy and not tripped:
                self._acquit([weight for _, passes in read for weight in _living(passes[-1])])

    def _acquit(self, weights: Tensors) -> None:
        """These have had a sound pass, so the next loss that is not finite is news."""
        for weight in weights:
            if weight in self._suspects and is_finite(weight):
                del self._suspects[weight]
        self._is_reported, self.is_uneasy = False, bool(self._suspects)

    def _explain(self, value: float, noted: Pass, earlier: Earlier) -> None:
        if self._is_reported and not math.isfinite(value):
            return
        kind, self.is_uneasy = "gradient" if math.isfinite(value) else "loss", True
        finding, is_fault = None, kind == "loss"
        with self._inquiring(kind, noted.place.position) as inquiry:
            if inquiry is not None and not is_fault:
                finding = inquiry.of_gradient(noted.cases(inquiry, earlier))
            elif inquiry is not None and (origin := inquiry.of_loss(noted.cases(inquiry, earlier))):
                finding, is_fault = origin.finding, not origin.is_scaling
        if is_fault and inquiry is not None:
            self._report(finding or Finding(kind, noted.place), value, noted.place)
        for weight in _living(noted):
            # An older suspect stays if it has spoiled the weight, or has left this gradient to be added to.
            if weight not in self._suspects or (finding and is_finite(earlier.get(id(weight), weight))):
                self._suspects[weight] = finding or Finding(kind, noted.place)

    def _report(self, finding: Finding, value: float, place: Place) -> None:
        self.reports.append(Report(finding, value, place.position, True))
        self._is_reported = True

    def check_read(self, handle: int, tensor: torch.Tensor, position: int) -> None:
        """The script has a tensor's values. If that is one number, it may be a loss that it is about to log."""
        if not (self.is_on and tensor.numel() == 1 and has_reals(tensor)) or is_profiling():
            return
        if math.isfinite(value := tensor.item()) or self._is_reported:
            return
        with self._inquiring("read", position) as inquiry:
            if inquiry is None or (finding := inquiry.of_read(handle)) is None or inquiry.is_gradient:
                return
            if finding.kind != "mask" or math.isnan(value) or "loss" in finding.place.operation:
                self.reports.append(Report(finding, value, position, inquiry.is_loss))

    @contextlib.contextmanager
    def _inquiring(self, kind: str, position: int) -> Iterator[Inquiry | None]:
        """Gives None if this kind has had its share of time."""
        started = time.monotonic()
        is_due = self._spent[kind] < _FREE_SECONDS + _SHARE * (started - self._started)
        with _harmless():
            yield Inquiry(self._context, self.trail, self._suspects, position) if is_due else None
        self._spent[kind] += time.monotonic() - started


def _harmless() -> contextlib.AbstractContextManager[None]:
    """An explanation that fails, for want of memory say, must not stop the script."""
    return contextlib.suppress(Exception)


def _plain_pass(entry: Any, weights: Tensors) -> Pass:
    position, number, _, (handle, *_), *_ = entry
    place, references = Place("backward", position, number), [*map(weakref.ref, weights)]
    return Pass(place, references, lambda inquiry, earlier: inquiry.cases(handle, earlier), {})


def _gradients(weights: Tensors, made: Gradients | None) -> Gradients:
    return [weight.grad for weight in weights] if made is None else made


def _living(noted: Pass) -> list[torch.Tensor]:
    return [weight for reference in noted.weights if (weight := reference()) is not None]


def _spoiled(noted: Pass) -> Iterator[torch.Tensor]:
    return (weight for weight in _living(noted) if not is_finite(weight))


@intrinsic
def watch_losses(context: Context, is_on: bool) -> None:
    """Also starts afresh, so that the next loss that is not finite is explained."""
    watch: Watch = context.watch
    watch.settle()
    watch.reset()
    watch.is_on = watch.tameness.is_on = is_on
    if not is_on:
        watch.trail.clear()
