"""Studies each optimizer's first steps, plain or prepared, and then costs nothing."""

import contextlib
import operator
import weakref
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from torchyard_client.core import dispatch, gradients, recovery
from torchyard_client.core.handle import Handle, Node
from torchyard_client.core.internals import gradient_mark, id_of, meta_of
from torchyard_client.core.modes import modes
from torchyard_client.explaining import clearing, dropout, parameters
from torchyard_client.explaining.modules import optimized
from torchyard_client.explaining.parameters import Graph, state_of
from torchyard_client.interpreter.origins import Line, users_line
from torchyard_client.transport.notices import notices
from torchyard_client.transport.session import session

_STEPS, _STEPS_TO_JUDGE = 20, 5
_FEWEST_STEPS = 3
"""For a study to be judged at the script's end."""
_MAX_OTHER_STEPS = 16
"""Between an optimizer's first step and its second, for the calls to be watched that far."""
_PASSES = 200
_MAX_GRAPHS = 8
_MAX_NODES = 50_000
_MAX_STUDIES = 64
"""In one execution. Some scripts make an optimizer for each sample."""


class PreparedUpdate(NamedTuple):
    """What a recording shows of one of its optimizers."""

    optimizer: Any
    line: Line | None
    keeps_gradients: bool
    without_grad: set[int]  # the tensors that the step computes with under `no_grad`
    with_grad: set[int]


class _Passes:
    """Hears of backward passes for a while."""

    def __init__(self) -> None:
        self.count = 0
        self.graphs: dict[frozenset[int], Graph] = {}
        self.gradients = clearing.Gradients()
        self.carries_by_hand = 0
        self._has_optimizer = False
        self.line: Line | None = None
        self._weights: dict[int, Any] = {}
        self._read: set[int] = set()
        self._until = 0

    def listen(self) -> None:
        self._until, self._has_optimizer = self.count + _PASSES, False
        if self not in gradients.listeners:
            self.gradients = clearing.Gradients()
            gradients.listeners.append(self)

    def stop(self) -> None:
        if self in gradients.listeners:
            gradients.listeners.remove(self)

    def before(self, nodes: Collection[Node], owners: Sequence[Handle]) -> None:
        self.count += 1
        key = frozenset(id_of(each) for each in owners)
        is_early = self._until - self.count > _PASSES - _MAX_GRAPHS
        if is_early and key not in self.graphs and len(nodes) <= _MAX_NODES:
            self.graphs = dict(list(self.graphs.items())[-_MAX_GRAPHS:]) | {key: Graph(nodes, owners)}
        if session.recorder is None:
            self.gradients.before_backward(owners)
            if not (recovery.optimizers or self._has_optimizer):
                self._check_by_hand(owners)

    def after(self, owners: Sequence[Handle]) -> None:
        self.gradients.note(owners)
        self._read.clear()
        if self.count >= self._until or not notices.enabled:
            self.stop()

    def read(self, owner: Handle) -> None:
        self._read.add(id(owner))

    def _check_by_hand(self, owners: Sequence[Handle]) -> None:
        before, self._weights = self._weights, {id_of(each): state_of(each) for each in owners}
        if moved := [each for each in owners if before.get(id_of(each), state_of(each)) != state_of(each)]:
            # An input that moves while nobody looks at its gradient is having that summed, along a path say.
            is_carried = self.gradients.were_kept(moved, self) and not self._read.isdisjoint(map(id, moved))
            self.carries_by_hand = self.carries_by_hand + 1 if is_carried else 0
            self.line = users_line()
            # Before an optimizer's first step, gradients may accumulate while a layer masks or rescales its weight.
            if self.carries_by_hand == clearing.FEWEST_CARRIES and not optimized().isdisjoint(map(id, moved)):
                self._has_optimizer, self.carries_by_hand = True, 0
            if self.carries_by_hand >= clearing.CARRIES:
                clearing.tell(self.line, by_hand=True)
        elif not before:
            self.gradients.were_kept(owners, self)


class _Study:
    def __init__(self, optimizer: Any, line: Line | None) -> None:
        self.steps = self.carries = 0
        self.is_over = self._is_judged = False
        self.without_grad: set[int] = set()
        self.with_grad: set[int] = set()
        self.watches_until = 0
        self._line, self._optimizer = line, weakref.ref(optimizer)
        self._states = {
            id_of(each): state_of(each) for each in self.parameters() if meta_of(each).requires_grad
        }
        self._first_pass, self._first_new = _passes.count, session.next_id
        self.marks: list[Any] = []
        # Another's `step` may clear the gradients itself.
        self.is_pytorchs = type(optimizer).__module__.startswith("torch.optim.") and not (
            optimizer._optimizer_step_post_hooks or type(optimizer).__name__ == "LBFGS"
        )

    def parameters(self) -> list[Handle]:
        groups = getattr(self._optimizer(), "param_groups", ())
        return [each for group in groups for each in group["params"] if isinstance(each, Handle)]

    def idle(self) -> list[Handle]:
        """An update writes to each parameter that has a gradient."""
        return [
            each
            for each in self.parameters()
            if self._states.get(id_of(each)) == state_of(each) and meta_of(each).requires_grad
        ]

    def count(self, steps: int, carries: int) -> None:
        self.steps, self.carries = self.steps + steps, carries if self.is_pytorchs else 0
        if self.carries >= clearing.CARRIES:
            clearing.tell(self._line, by_hand=False)
        if self.steps >= _STEPS:
            self.is_over = True
            if all(each.is_over for each in _studies.values()):
                _passes.stop()
        if self.is_over or (self.steps >= _STEPS_TO_JUDGE and not self._is_judged):
            self._judge()

    def conclude(self) -> None:
        if self.carries >= max(clearing.FEWEST_CARRIES, self.steps - 1):
            clearing.tell(self._line, by_hand=False)
        if not self._is_judged:
            self._judge()

    def _judge(self) -> None:
        with contextlib.suppress(Exception):  # a model that cannot be read must not stop the script
            self._check_parameters()

    def _check_parameters(self) -> None:
        trained, idle = self.parameters(), self.idle()
        is_first, self._is_judged = not self._is_judged, True
        if idle and len(idle) == len(self._states):
            reached = {number for graph in _passes.graphs.values() for number in graph.states}
            if reached and self.is_pytorchs and (_passes.count > self._first_pass or self.marks):
                were_cleared = not reached.isdisjoint(self._states)
                is_sure = self.is_over and len(recovery.optimizers) == 1  # or its turn may come later
                parameters.check_all_unreached(idle, self._line, were_cleared, is_sure)
        elif is_first:
            for graph in _passes.graphs.values():
                parameters.check_lacking(graph, trained, self._first_new, self._line)
            if self.is_pytorchs:
                idle = [each for each in idle if id_of(each) not in self.without_grad]
                parameters.check_unreached(idle, trained, self.with_grad, self.steps, self._line)

    # Through its second step it is a watcher of calls, if some parameter has had no gradient.

    def before(self, *_: Any) -> None:
        pass

    def after(self, signature: dispatch.Signature, plan: Any, handles: list[Any], numbers: list[Any]) -> None:
        if not modes.grad or plan.has_history:
            used = self.with_grad if modes.grad else self.without_grad
            used.update(self._states.keys() & map(id_of, handles))

    def stop_watching(self) -> None:
        if self in dispatch.watchers:
            dispatch.watchers.remove(self)


_passes = _Passes()
_passes.listen()
_studies: weakref.WeakKeyDictionary[Any, _Study] = weakref.WeakKeyDictionary()
_stepping: list[Any] = []
_turns: deque[tuple[_Study, int]] = deque(maxlen=3)
_begun = 0


def _study(optimizer: Any, line: Line | None) -> _Study | None:
    global _begun
    if (study := _studies.get(optimizer)) is None and _begun < _MAX_STUDIES and notices.enabled:
        _begun += 1
        study = _studies[optimizer] = _Study(optimizer, line or users_line())
        _passes.listen()
    return None if study is None or study.is_over or not notices.enabled else study


def _stop_watching(is_stepping: bool = False) -> None:
    dropout.conclude()
    for study in [each for each in dispatch.watchers if isinstance(each, _Study)]:
        if not is_stepping or session.steps > study.watches_until:
            study.stop_watching()


def _note_turn(study: _Study) -> None:
    """Two optimizers that take turns, each with a backward pass of its own, are a GAN's or an actor's and critic's."""
    if not _turns or _turns[-1][0] is not study:
        _turns.append((study, _passes.count))
    if len(_turns) == 3:
        (first, start), (_, middle), (last, end) = _turns
        if first is last and start < middle < end:
            dropout.excuse()


def step(optimizer: Any, take: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Take an optimizer's step."""
    if (study := _study(optimizer, None)) is not None:
        _note_turn(study)
    if dispatch.watchers:
        _stop_watching(is_stepping=True)
    if study is None or optimizer in _stepping:
        return take(optimizer, *args, **kwargs)
    _stepping.append(optimizer)  # a subclass's step calls its parent's
    try:
        result = take(optimizer, *args, **kwargs)
    finally:
        _stepping.remove(optimizer)
    updated = study.parameters()
    is_carried = _passes.gradients.were_kept(updated, study)
    _passes.gradients.note(updated)
    study.stop_watching()
    if not study.steps and study.idle():
        study.watches_until = session.steps + _MAX_OTHER_STEPS
        dispatch.watchers.insert(0, study)
    study.count(1, study.carries + 1 if is_carried else 0)
    return result


@contextlib.contextmanager
def recording() -> Iterator[None]:
    """Around the recording of a step, and the undoing of it."""
    _stop_watching()
    _passes.listen()
    try:
        yield
    finally:
        _stop_watching()
        for graph in _passes.graphs.values():
            graph.renew()


def before_replay(updates: Sequence[PreparedUpdate]) -> list[tuple[_Study, PreparedUpdate]]:
    if len(updates) > 1:  # they may be a GAN's
        dropout.excuse()
    if dispatch.watchers:
        _stop_watching()
    studies = [(study, each) for each in updates if (study := _study(each.optimizer, each.line)) is not None]
    for study, _ in studies:
        marks = map(gradient_mark, study.parameters())
        if not (study.marks and all(map(operator.is_, marks, study.marks))):
            study.carries = -1  # the first of these steps may begin with cleared gradients
    return studies


def after_replay(studies: list[tuple[_Study, PreparedUpdate]], count: int) -> None:
    """So many steps have been queued."""
    for study, update in studies:
        study.marks = [gradient_mark(each) for each in study.parameters()]
        study.without_grad |= update.without_grad
        study.with_grad |= update.with_grad
        study.count(count, study.carries + count if update.keeps_gradients else 0)


def conclude() -> None:
    global _begun
    dropout.conclude(is_end=True)
    _stop_watching()
    for study in list(_studies.values()):
        if study.steps >= _FEWEST_STEPS and notices.enabled:
            study.conclude()
    parameters.conclude()
    if _passes.carries_by_hand >= clearing.FEWEST_CARRIES:
        clearing.tell(_passes.line, by_hand=True)
    # A later cell may train the same optimizer with another loop.
    for optimizer in [each for each, study in _studies.items() if study.steps >= _FEWEST_STEPS]:
        del _studies[optimizer]
    _begun = 0
    _turns.clear()
    _passes.listen()
