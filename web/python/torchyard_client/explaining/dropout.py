"""Notices an evaluation with dropout still on.

Dropout under `no_grad` is often meant: a teacher's targets, a GAN's fakes, Monte Carlo samples. So the calls that
follow are watched until the next update, to see what becomes of the result.
"""

import functools
import linecache
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from torchyard_client.core import dispatch, recovery
from torchyard_client.core.handle import Handle
from torchyard_client.core.internals import id_of, meta_of, offset_of, storage_of
from torchyard_client.core.modes import modes
from torchyard_client.explaining.modules import parameters_of
from torchyard_client.interpreter.origins import Line, line_number, users_line
from torchyard_client.transport.notices import notices, place

_MAX_CALLS = 5000
_COMPARING = {"eq", "ne", "sub", "rsub"}
_CHOOSING = {"argmax", "max", "topk"}
_SPREADS = {"std", "var", "std_mean", "var_mean", "quantile"}
_SAMPLING = {"multinomial", "normal"}
"""As a policy's action is drawn."""
_LINES_BACK = 12
_BOUNDARY = re.compile(r"\.(backward|step|eval|run|submit)\(|^\s*def ")
_ON_PURPOSE = re.compile(
    r"\.train\((True)?\)|monte.?carlo|(\b|_)mc(\b|_|drop)|uncertaint|bayes", re.IGNORECASE
)
_ALWAYS = re.compile(r"training\s*=\s*True|dropout\w*\([^=]*,\s*True\s*[,)]")


class _Call(NamedTuple):
    """Of the outermost module that is running."""

    model: Any
    layer: Any  # the innermost
    argument: Any
    line: Line | None


def _running() -> _Call | None:
    code, frames = sys.modules["torch.nn"].Module._call_impl.__code__, []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code is code:
            frames.append(frame)
        frame = frame.f_back
    if not frames:
        return None
    names = frames[-1].f_locals
    argument = next(
        (each for each in (*names["args"], *names["kwargs"].values()) if isinstance(each, Handle)), None
    )
    return _Call(names["self"], frames[0].f_locals["self"], argument, users_line(frames[-1]))


def _says_so(line: Line) -> bool:
    """Whether the lines just above turn training on, or speak of sampling."""
    number = line_number(line)
    for text in reversed(linecache.getlines(line[0].co_filename)[max(number - _LINES_BACK, 0) : number]):
        if _ON_PURPOSE.search(text):
            return True
        if _BOUNDARY.search(text):
            break
    return False


def _is_always_on(call: _Call) -> bool:
    """Whether the layer's name, or the line that calls `F.dropout`, says that it is on in eval mode too."""
    line = users_line()
    text = "" if line is None else linecache.getline(line[0].co_filename, line_number(line))
    return bool(_ALWAYS.search(text) or _ON_PURPOSE.search(type(call.layer).__name__))


def _is_the_one_in_training(model: Any) -> bool:
    optimizers = list(recovery.optimizers)
    if len(optimizers) != 1:
        return False
    trained = {id(each) for group in optimizers[0].param_groups for each in group["params"]}
    return any(id(each) in trained for each in parameters_of(model))


class _Evaluation:
    """Follows the results of one line's calls of a model."""

    def __init__(self, call: _Call, line: Line) -> None:
        self.line = line
        self.is_meant = False
        self._is_trained, self._is_switched = _is_the_one_in_training(call.model), call.layer.training
        self._is_measured = self._is_read = False
        shape = () if call.argument is None else meta_of(call.argument).shape
        self._is_one_sample = len(shape) == 1 or shape[:1] == (1,)
        self._dropped: set[int] = set()
        self._inputs: set[Any] = set()
        self._calls = 0

    def add(self, call: _Call, given: Handle, result: Handle) -> None:
        """The same input for a second time is a second sample."""
        if self._calls > _MAX_CALLS:
            return
        if call.argument is not None and id_of(given) not in self._dropped:
            storage = storage_of(call.argument)
            seen = (id(call.layer), users_line(), storage, storage.version, offset_of(call.argument))
            self.is_meant |= seen in self._inputs
            self._inputs.add(seen)
        self._dropped.add(id_of(result))

    def before(self, *_: Any) -> None:
        pass

    def after(self, signature: dispatch.Signature, plan: Any, handles: list[Any], numbers: list[Any]) -> None:
        self._calls += 1
        if self._calls > _MAX_CALLS:
            if dispatch.watchers[-1] is self:  # or the next watcher would be skipped
                self.conclude(is_end=False)
            return
        count = signature.definition.handle_count
        dropped = [id_of(each) in self._dropped for each in handles[:count]]
        if any(dropped):
            name = signature.definition.operation.rpartition(".")[2].strip("_")
            self._dropped.update(map(id_of, (*handles[count:], *(handles[index] for index in plan.writes))))
            compares = name in _COMPARING and not all(dropped)
            # Inside the model these are a layer's arithmetic.
            is_outside = (compares or name in _SPREADS or name in _CHOOSING) and _running() is None
            self.is_meant |= plan.has_history or name in _SAMPLING or (is_outside and name in _SPREADS)
            self._is_measured |= "loss" in name or "entropy" in name or (is_outside and compares)
            if self._is_trained and not self._is_read:
                is_number = any(meta_of(each).numel == 1 for each in handles[count:])
                self._is_read = is_number or (is_outside and name in _CHOOSING)

    def conclude(self, is_end: bool) -> None:
        _watched.pop(self.line, None)
        _judged.add(self.line)
        if self in dispatch.watchers:
            dispatch.watchers.remove(self)
        is_acting = self._is_one_sample and not is_end  # as an agent does, between updates
        if (self._is_measured or (self._is_read and not is_acting)) and not self.is_meant:
            advice = (
                "Call model.eval() before, and model.train() afterwards."
                if self._is_switched
                else "F.dropout stays on in eval mode, unless it is given training=self.training."
            )
            text = f"The model is evaluated under no_grad at {place(self.line)} with dropout still on, "
            notices.once(
                "dropout",
                f"{text}so its results are noisy, and worse than they should be. {advice}",
                self.line,
            )


_watched: dict[Line, _Evaluation] = {}
_judged: set[Line] = set()
_is_excused = False


def _note(given: Handle, result: Handle) -> None:
    if (call := _running()) is None or call.line is None or call.line in _judged:
        return
    if call.line not in _watched:
        is_singled_out = call.layer.training and not call.model.training
        is_meant = is_singled_out or _is_excused or _says_so(call.line) or _is_always_on(call)
        if is_meant or next(parameters_of(call.model), None) is None:
            _judged.add(call.line)
            return
        _watched[call.line] = _Evaluation(call, call.line)
        dispatch.watchers.insert(0, _watched[call.line])  # a tape records only while it is the last
    _watched[call.line].add(call, given, result)


def watching(dropout: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(dropout)
    def watched(tensor: Any, p: Any, training: Any) -> Any:
        result = dropout(tensor, p, training)
        if not modes.grad and training and p and isinstance(result, Handle) and notices.wants("dropout"):
            _note(tensor, result)
        return result

    return watched


def excuse() -> None:
    """The script trains adversaries, which are looked at as they train."""
    global _is_excused
    _is_excused = True
    for each in _watched.values():
        each.is_meant = True


def conclude(is_end: bool = False) -> None:
    while _watched:
        next(iter(_watched.values())).conclude(is_end)
