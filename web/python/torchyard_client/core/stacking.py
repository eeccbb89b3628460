"""Stacks samples whose calls were deferred, by making each call once for the whole batch.

Views of one storage are one gather, wherever each lies in it. Arithmetic that is the same for every sample is
done on the stack of its operands. Samples that have nothing in common are sent one by one and stacked.
"""

from collections.abc import Sequence
from typing import Any

from torchyard_client.core import deferred, dispatch
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.creation import new_contiguous
from torchyard_client.core.handle import Handle, Meta
from torchyard_client.core.keys import Loose
from torchyard_client.core.tensor import Tensor
from torchyard_client.transport.session import session
from torchyard_client.transport.turns import in_turn


@in_turn
def stack(samples: Sequence[Any]) -> Any:
    """What `torch.stack` gives, or None if there is no shorter way to it."""
    if not deferred.active or not deferred.active[0].is_usual() or set(map(type, samples)) != {Tensor}:
        return None
    meta = samples[0]._meta
    mirrored = []
    for sample in samples:
        if sample._meta is not meta or (storage := sample._storage).paged:
            return None
        if storage.mirror is not None:
            mirrored.append(sample)
    # A stack of four dimensions or more may keep their channels last.
    if not (meta.contiguous or len(meta.shape) < 4) or not any(sample._deferred for sample in samples):
        return None
    for sample in mirrored:
        if (mirror := sample._storage.mirror) is not None:  # an earlier upload may have let it go
            mirror.upload_changes(sample)
    # A deferred call has the values that an array had then, so nothing may upload what it has now.
    with deferred.unseen():
        return _stacked(samples)


def _stacked(samples: Sequence[Any]) -> Any:
    """The samples have one form."""
    batch = _gathered(samples)
    if batch is None:
        batch = _computed(samples)
    if batch is None:
        batch = dispatch.run("torch.stack", list(samples), 0)
    return batch if batch._meta.contiguous else batch.contiguous()


def _viewed(tensor: Any) -> Any:
    """The tensor that a chain of deferred views starts from."""
    while tensor._deferred is not None and tensor._deferred[0].is_view:
        tensor = tensor._deferred[1][0]
    return tensor


def _gathered(samples: Sequence[Any]) -> Any:
    first, meta = samples[0], samples[0]._meta
    is_view = _viewed(first) is not first
    if not (meta.numel and (is_view or samples[-1]._storage is first._storage)):
        return None
    if None in (offsets := [sample._offset for sample in samples]):
        return None
    if len({sample._storage for sample in samples}) == 1:
        return gather_views(_viewed(first), meta, offsets)
    if not is_view:
        return None
    # Views of what each sample computed for itself lie at known places in the stack of those results.
    wholes = [_viewed(sample) for sample in samples]
    whole = wholes[0]._meta
    if not whole.contiguous or any(
        each._meta is not whole or each._deferred is None or each._offset != 0 for each in wholes
    ):
        return None
    return gather_views(_stacked(wholes), meta, [at * whole.nbytes + own for at, own in enumerate(offsets)])


def gather_views(source: Handle, meta: Meta, offsets: list[int]) -> Any:
    """The stack of the tensors of one form that start at these bytes of `source`'s storage."""
    session.make_room(9 * len(offsets))
    args = (source, meta.dtype, Loose(offsets, len(offsets)), list(meta.shape), list(meta.form.strides))
    shape = (len(offsets), *meta.shape)
    return dispatch.call(
        OPERATIONS["gather_views"], args, None, lambda _: new_contiguous(shape, meta.dtype, 1)
    )


def _computed(samples: Sequence[Any]) -> Any:
    calls = [sample._deferred for sample in samples]
    if None in calls:
        return None
    steps, arguments, numbers, _ = zip(*calls, strict=True)
    step, args = steps[0], arguments[0]
    if step.is_view or steps.count(step) < len(calls) or numbers.count(numbers[0]) < len(calls):
        return None
    if 0 in numbers[0] and len(set(map(repr, numbers))) > 1:  # 0.0 equals -0.0
        return None
    batched = list(args)
    for place, arg in enumerate(args):
        if isinstance(arg, Handle):
            batched[place] = _stacked([each[place] for each in arguments])
            for _ in range(len(step.meta.shape) - len(arg._meta.shape)):
                batched[place] = batched[place].unsqueeze(1)
    return dispatch.call(step.operation, batched, step.kwargs)
