"""Finds the call that is to blame for a value that is not finite, or for such a gradient.

Many calls may make such values to no harm: a mask, or the branch that `where` drops. So one replay *heals* each
result as it comes, which shows what every call adds of its own. Further replays heal only the later calls, and the
first call that spoils the end when it is left alone is the culprit.
"""

import bisect
import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import torch

from torchyard.engine.explaining.replay import Call, Replay, Step
from torchyard.engine.explaining.values import has_reals, is_finite, is_weight, nodes_under, range_of
from torchyard.engine.ops import allowlist
from torchyard.engine.tensors.describe import storage_key
from torchyard.wire.findings import Finding, Range

_MAX_RANGES = 8
_UPLOADS = allowlist.words("from_bytes from_list torch.tensor write_storage")
_ARITHMETIC = allowlist.POINTWISE | allowlist.OPERATORS

_Site = tuple[int, int]
"""A call or a node, and one of its results."""
_Heal = Callable[[_Site, torch.Tensor], torch.Tensor | None]
"""Gives the values to go on with, or None to leave them."""


class Origin(NamedTuple):
    finding: Finding
    given: Hashable | None = None  # the tensor that was not finite before any of the calls
    is_scaling: bool = False  # it is the last call, and multiplies by one number, as GradScaler does


class _Seen(NamedTuple):
    call: Call
    inputs: list[Range]
    made: Range | None
    dtype: str
    given: Hashable | None
    learns: bool
    is_mask: bool


def _healed(tensor: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
    return torch.where(own, tensor.detach().nan_to_num(1, 1, -1e4), tensor.detach())


def _culprit(spoils: Callable[[_Heal], bool]) -> tuple[_Site, _Heal] | None:
    """Also gives the healing under which the culprit has its effect, and later calls add nothing."""
    own: dict[_Site, torch.Tensor] = {}

    def discover(site: _Site, tensor: torch.Tensor) -> torch.Tensor | None:
        if is_finite(tensor):
            return None
        own[site] = ~tensor.isfinite()
        return _healed(tensor, own[site])

    def after(last: int) -> _Heal:
        later = set(sites[last + 1 :])
        return lambda site, tensor: (
            _healed(tensor, own[site]) if site in later and own[site].shape == tensor.shape else None
        )

    spoils(discover)
    sites = list(own)
    first = bisect.bisect_left(range(len(sites)), True, key=lambda last: spoils(after(last)))
    return (sites[first], after(first)) if first < len(sites) else None


def _make(replay: Replay, step: Step, heal: _Heal) -> list[torch.Tensor]:
    made = replay.make(step)
    for number, tensor in enumerate(made):
        if (healed := heal((step.index, number), tensor)) is not None:
            tensor.data.copy_(healed)
    return made


def _look(replay: Replay, step: Step, heal: _Heal) -> _Seen:
    """Make a call, and describe it."""
    operation = step.call.operation
    numbers = [each for each in (*step.args, *step.kwargs.values()) if type(each) in (int, float)]
    reals = [each for each in step.tensors if has_reals(each)]
    if operation.stem in _ARITHMETIC:  # in their order, so that a divisor can be told
        operands = [
            each for each in step.args if isinstance(each, torch.Tensor) or type(each) in (int, float)
        ]
        shown = [each for each in operands if not isinstance(each, torch.Tensor) or not each.is_complex()]
    else:
        shown = reals
    inputs = [range_of(each) for each in shown[:_MAX_RANGES]]
    spoiled = [each for each in reals if not is_finite(each)]
    lent = [each for each in spoiled if storage_key(each) in replay.borrowed]
    lent.sort(key=lambda each: not each.isnan().any())
    given = replay.borrowed[storage_key(lent[0])] if lent else None
    is_source = operation.name in _UPLOADS or given is not None
    made = [each for each in _make(replay, step, heal) if has_reals(each)]
    result = next((each for each in made if not is_finite(each)), made[0] if made else None)
    if result is None:
        return _Seen(step.call, inputs, None, "float32", given, False, False)
    outcome = range_of(result)
    if is_source:
        is_mask = not (outcome.nans or result.isposinf().any()) and not any(map(is_weight, lent))
    else:
        is_mask = not outcome.nans and any(map(math.isinf, numbers))
    learns = any(each.requires_grad for each in step.tensors)
    return _Seen(step.call, inputs, outcome, str(result.dtype).removeprefix("torch."), given, learns, is_mask)


def _is_spoiled(ranges: list[Range]) -> bool:
    return any(each.nans or each.infinities for each in ranges)


def in_forward(replay: Replay) -> Origin | None:
    case = replay.case

    def spoils(heal: _Heal) -> bool:
        for step in replay.steps():
            _make(replay, step, heal)
        return not is_finite(replay.values.get(case.target))

    if (found := _culprit(spoils)) is None:
        return None
    (index, _), heal = found
    seen: list[_Seen] = []
    for step in replay.steps():
        if step.index < index:
            _make(replay, step, heal)
            continue
        seen.append(_look(replay, step, heal))
        if not (seen[0].is_mask or seen[0].given is not None or seen[0].call.operation.name in _UPLOADS):
            break
    first = seen[0]
    spreading = [each for each in seen if each.made and _is_spoiled(each.inputs) and _is_spoiled([each.made])]
    source = None if first.given is not None else first.call.place
    if first.is_mask:
        failing = [each for each in spreading if each.made and (each.made.nans or each.made.size == 1)]
        return Origin(_finding("mask", (failing or [first])[0])._replace(source=source))
    if first.given is not None or first.call.operation.name in _UPLOADS:
        taker = next((each for each in spreading if each.learns), (spreading or [first])[0])
        return Origin(_finding("data", taker)._replace(source=source, made=first.made), first.given)
    scales = first.call is case.calls[-1] and first.call.operation.stem == "__mul__"
    return Origin(_finding("forward", first), is_scaling=scales and len(first.call.inputs) == 2)


def _finding(kind: str, seen: _Seen) -> Finding:
    return Finding(kind, seen.call.place, seen.inputs, None, seen.made, seen.dtype)


def _leave(site: _Site, tensor: torch.Tensor) -> None:
    return None


def in_backward(replay: Replay) -> Origin | None:
    """Autograd numbers its nodes in the order of their making, which tells whose call each is."""
    starts, indices = [], []
    for step in replay.steps(grad=True):
        starts.append(torch._C._autograd._get_sequence_nr())
        indices.append(step.index)
        replay.make(step)
    loss = replay.values.get(replay.case.target)
    if loss is None or loss.grad_fn is None:
        return None
    nodes, healing = nodes_under(loss), list[_Heal]()
    weights = [node.variable for node in nodes if type(node).__name__ == "AccumulateGrad"]
    spoiled: dict[_Site, tuple[Range, torch.dtype]] = {}

    def hook(number: int, gradients: Any, _: Any) -> Any:
        healed = list(gradients)
        for which, gradient in enumerate(gradients):
            if has_reals(gradient) and (better := healing[-1]((number, which), gradient)) is not None:
                spoiled.setdefault((number, which), (range_of(gradient), gradient.dtype))
                healed[which] = better
        return tuple(healed)

    def spoils(heal: _Heal) -> bool:
        healing[:] = [heal]
        replay.check_time()
        gradients = torch.autograd.grad(loss, weights, retain_graph=True, allow_unused=True)
        return not all(map(is_finite, gradients))

    for number, node in enumerate(nodes):
        node.register_hook(partial(hook, number))
    if (found := _culprit(spoils)) is None:
        return None
    index = indices[max(bisect.bisect_right(starts, nodes[found[0][0]]._sequence_nr()) - 1, 0)]
    made, dtype = spoiled[found[0]]
    for step in replay.steps():
        if step.index == index:
            seen = _look(replay, step, _leave)
            is_masked = seen.made is not None and _is_spoiled([seen.made])
            finding = _finding("backward", seen)
            return Origin(finding._replace(made=made, dtype=str(dtype)[6:], is_masked=is_masked))
        replay.make(step)
    return None
