"""Calls that are not sent until their result is needed, while a DataLoader makes a batch.

The script's own code runs for every sample. A view that it takes, and arithmetic on such a view, gives a
tensor that has everything but an id. Stacking those is a few calls for the whole batch (`stacking.py`).
Any other use asks for the id, and the call is then queued just as it would have been.

Only a call whose answer is known, and which cannot fail, waits in this way. All that wait are queued before
any call that may change a tensor, and when the batch is done.
"""

import contextlib
import gc
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from torchyard.wire.messages import CALL
from torchyard_client.core import dispatch, lost_history, plans
from torchyard_client.core.catalog import OPERATIONS, Operation
from torchyard_client.core.dispatch import Signature
from torchyard_client.core.handle import Handle, Meta, Storage
from torchyard_client.core.modes import modes
from torchyard_client.interpreter.origins import script_line
from torchyard_client.transport.session import session
from torchyard_client.transport.turns import in_turn

MAX_DEPTH = 24
"""How many deferred calls may lead up to one."""

# Each element of the result is rounded once, so it is the same in a sample as in a batch.
_ARITHMETIC = {
    *(f"Tensor.__{name}__" for name in ("add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "neg")),
    *(f"{owner}.{name}" for owner in ("torch", "Tensor") for name in ("add", "sub", "mul", "div")),
}
_COPIES = {"Tensor.to", "Tensor.clone", "torch.clone", "Tensor.contiguous"}
_ROUNDED_TWICE = ("float16", "bfloat16", "complex", "float8")
_GET, _STACK = OPERATIONS["Tensor.__getitem__"], OPERATIONS["torch.stack"]
_new = object.__new__


class Step:
    """What the deferred calls of one signature have in common."""

    __slots__ = ("is_view", "kwargs", "meta", "number", "operation")

    def __init__(self, operation: Operation, kwargs: Any, signature: Signature, is_view: bool) -> None:
        self.operation, self.kwargs, self.number, self.is_view = operation, kwargs, signature.number, is_view
        self.meta: Meta


@in_turn
def send(tensor: Any) -> int:
    """Queue the call that makes a deferred tensor, and give its id.

    `_deferred` holds the call's step, arguments and numbers, and how many deferred calls lead up to it.
    """
    if tensor._deferred is None:  # another thread was first
        return int(tensor._known_id)
    step, args, numbers, _ = tensor._deferred
    ids = [arg._id for arg in args if isinstance(arg, Handle)]
    tensor._known_id = number = session.new_id()
    tensor._deferred = None
    session.queue((CALL, step.number, ids, list(numbers), number, session.take_freed()), script_line())
    return number


@contextlib.contextmanager
def unseen() -> Iterator[None]:
    """Calls made inside go straight to the queue: nothing defers them, and no array is uploaded for them."""
    hooks: tuple[list[Any], ...] = (active, dispatch.interceptors, dispatch.watchers)
    kept = [each[:] for each in hooks]
    for each in hooks:
        each.clear()
    try:
        yield
    finally:
        for each, before in zip(hooks, kept, strict=True):
            each[:] = before


def _is_ordinary(meta: Meta) -> bool:
    return meta.plain and not meta.requires_grad and meta.device.type != "meta"


def _step_for(
    operation: Operation, args: Any, kwargs: Any, signature: Signature, handles: Any
) -> Step | None:
    plan, name = signature.plan, operation.name
    assert plan is not None
    if plan.count != 1 or plan.answer.structure != {"handle": len(handles)} or plan.has_history:
        return None
    if not handles or len(handles) != sum(isinstance(arg, Handle) for arg in args):
        return None
    (output,) = plan.answer.outputs
    if output.form.conj or output.form.neg or not all(_is_ordinary(each._meta) for each in handles):
        return None
    if plan.only_views:
        placed = name == "view_storage" or ("." in name and output.offset is not None)
        return Step(operation, kwargs, signature, True) if placed and len(handles) == 1 else None
    if name in _ARITHMETIC:
        kinds = {(each._meta.dtype, each._meta.device) for each in handles}
        exact = not kwargs and len(args) <= 2 and len(kinds) == 1
        exact = exact and not output.form.dtype.startswith(_ROUNDED_TWICE)
    else:
        exact = name in _COPIES and len(handles) == 1 and not (kwargs or {}).get("memory_format")
    return Step(operation, kwargs, signature, False) if exact else None


class _Learned(NamedTuple):
    steps: dict[Signature, Step | None]
    picks: dict[Meta, tuple[Step, int, int]]  # with the number of rows and the bytes in one
    with_numbers: dict[tuple[Operation, Meta, type], Step]


_learned: dict[Any, _Learned] = {}
"""By mode. It is kept from batch to batch, for as long as the signatures are."""


def _forget() -> None:
    for learned in _learned.values():
        for table in learned:
            table.clear()


dispatch.forget_too.append(_forget)


class Deferral:
    """In force while one batch is made."""

    def __init__(self, stack: Callable[[Sequence[Any]], Any]) -> None:
        """`stack` gives the batch of some samples, or None if `torch.stack` has to."""
        self.mode = modes.key
        self._stack = stack
        self._waiting: list[weakref.ref[Any]] = []
        self._steps, self._picks, self._with_numbers = _learned.setdefault(self.mode, _Learned({}, {}, {}))
        self._collects = gc.isenabled()

    @in_turn
    def __enter__(self) -> None:
        active.append(self)
        dispatch.interceptors.append(self.intercept)
        gc.disable()  # the samples are soon freed, and collections on the way would take a quarter of the time

    @in_turn
    def __exit__(self, *_: object) -> None:
        active.remove(self)
        dispatch.interceptors.remove(self.intercept)
        try:
            self.send_all()
        finally:
            if self._collects:
                gc.enable()

    def is_usual(self) -> bool:
        return modes.key == self.mode and session.recorder is None

    def send_all(self) -> None:
        waiting, self._waiting = self._waiting, []
        for reference in waiting:
            if (tensor := reference()) is not None and tensor._deferred is not None:
                send(tensor)

    def intercept(
        self, operation: Operation, args: Any, kwargs: Any, signature: Any, handles: Any, numbers: Any
    ) -> Any:
        usual = self.is_usual()
        if usual and operation is _STACK and _stacks_first(args, kwargs) and len(args[0]) == len(handles):
            batch = self._stack(args[0])
            if batch is not None:
                return batch
        plan = signature and signature.plan
        if plan is None or not plan.count or plan.writes or plan.answer.changes:
            self.send_all()
            return None
        if not usual or lost_history.refusal_for(handles):
            return None
        if signature not in self._steps:
            self._steps[signature] = _step_for(operation, args, kwargs, signature, handles)
        step = self._steps[signature]
        if step is None or any(each._storage.paged for each in handles):
            return None
        depth = max(0 if each._deferred is None else each._deferred[3] for each in handles)
        if depth >= MAX_DEPTH or not (depth or step.is_view):
            return None
        for each in () if step.is_view else handles:
            if each._storage.mirror is not None:
                each._storage.mirror.upload_changes(each)
        first = handles[0]
        tensor = plan.follow(handles, 0)
        tensor._deferred = (step, (first,) if step.is_view else args, tuple(numbers), depth + 1)
        self._waiting.append(weakref.ref(tensor))
        step.meta = tensor._meta
        self._learn(step, args, numbers)
        return tensor

    def _learn(self, step: Step, args: Any, numbers: Any) -> None:
        """The two commonest calls have shorter ways to the same tensor: `pick` and `with_number`."""
        if len(args) != 2 or len(numbers) != 1 or not isinstance(args[0], Handle):
            return
        meta = args[0]._meta
        if not step.is_view and type(args[1]) in (int, float):
            self._with_numbers[step.operation, meta, type(args[1])] = step
        elif step.operation is _GET and len(args[1]) == 1 and step.meta.form.view:
            self._picks[meta] = (step, meta.shape[0], meta.form.strides[0] * meta.dtype.itemsize)

    def pick(self, source: Any, index: int) -> Any:
        """`source[index]`, or None if that has to go the long way."""
        known = self._picks.get(source._meta)
        if known is None or modes.key != self.mode or source._storage.paged or source._deferred is not None:
            return None
        if lost_history.tensors and id(source) in lost_history.tensors:
            return None
        step, count, stride = known
        if (base := source._base) is None:
            base = source
        elif base._epoch != source._epoch:
            return None
        if index >= count or index < -count or source._offset is None:
            return None
        tensor = _new(plans.tensor_class)
        tensor._known_id, tensor._node = 0, None
        tensor._meta, tensor._storage = step.meta, source._storage
        tensor._offset = source._offset + index % count * stride
        tensor._base, tensor._epoch = base, base._epoch
        tensor._deferred = (step, (source,), (index,), 1)
        self._waiting.append(weakref.ref(tensor))
        return tensor

    @in_turn
    def with_number(self, operation: Operation, source: Any, number: Any) -> Any:
        """An operator on a deferred tensor and a number, or None if that has to go the long way."""
        if source._deferred is None:
            return None
        step, depth = self._with_numbers.get((operation, source._meta, type(number))), source._deferred[3]
        if step is None or modes.key != self.mode or depth >= MAX_DEPTH or not -9e18 < number < 9e18:
            return None
        if (mirror := source._storage.mirror) is not None:
            mirror.upload_changes(source)
        tensor = _new(plans.tensor_class)
        tensor._known_id, tensor._node = 0, None
        tensor._meta, tensor._storage = step.meta, Storage()
        tensor._offset, tensor._base, tensor._epoch = 0, None, 0
        tensor._deferred = (step, (source, number), (number,), depth + 1)
        self._waiting.append(weakref.ref(tensor))
        return tensor


def _stacks_first(args: Any, kwargs: Any) -> bool:
    given = [*args[1:], *(kwargs or {}).items()]
    simple = all(type(each) in (int, tuple) for each in given) and given in ([], [0], [("dim", 0)])
    return bool(args) and type(args[0]) in (list, tuple) and simple


active: list[Deferral] = []


@in_turn
def pick(source: Any, index: int) -> Any:
    return active[0].pick(source, index) if active else None
