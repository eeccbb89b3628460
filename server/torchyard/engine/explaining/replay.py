"""Makes calls again, and changes nothing of the run's.

The calls get aliases with no history, hooks or version counter in common with the script's tensors. One that
would write to the script's memory gets a copy of it first, and the generators are put back afterwards.
"""

import contextlib
import ctypes
import time
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from torchyard.engine.ops import traits
from torchyard.engine.ops.allowlist import words
from torchyard.engine.ops.context import Context
from torchyard.engine.ops.gpu.faults import Faults
from torchyard.engine.ops.intrinsics.machine import default_generator
from torchyard.engine.ops.registry import Operation
from torchyard.engine.ops.signature import bind
from torchyard.engine.tensors.arguments import Compiler
from torchyard.engine.tensors.describe import is_dense, storage_key
from torchyard.engine.tensors.values import from_bytes
from torchyard.wire.findings import Place
from torchyard.wire.messages import Mode

MAX_SECONDS = 30
"""For one explanation, however many replays it takes."""

RandomState = Sequence[tuple[torch.Generator, bytes]]
"""Not tensors: many small ones that outlive a step would keep malloc from reusing the large blocks beside them."""

# Our own operations that touch nothing but their arguments and the generators.
_OUR_DRAWS = words("manual_seed mix_batch seed_generator transform_image transform_samples")
_OUR_WRITES = words("write_storage")
_OUR_OWN = (_OUR_DRAWS | _OUR_WRITES) | words("""
    alias attach_function autograd_grad convolution_backward deform_conv2d from_bytes from_list
    gather_views grouped_mm make_leaf ps_roi_align ps_roi_pool roi_align roi_pool set_requires_grad view_storage
""")


def is_repeatable(operation: Operation) -> bool:
    return bool(operation.stem) or operation.name in _OUR_OWN


def may_draw(operation: Operation) -> bool:
    stem = operation.stem
    return (
        stem in traits.DRAWS
        or stem in traits.RECURRENT
        or "dropout" in stem
        or stem == "scaled_dot_product_attention"
        or operation.name in _OUR_DRAWS
    )


def default_generators(device: torch.device) -> list[torch.Generator]:
    return [torch.default_generator] + ([] if device.type == "cpu" else [default_generator(device)])


@dataclass
class Call:
    place: Place
    operation: Operation
    args: Sequence[Any]
    kwargs: dict[str, Any]
    mode: Mode
    label: str
    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable | None]  # a key for each tensor in its result
    argument: Callable[[str, Any, dict[Hashable, Any]], Any]
    """The value of a reference such as `{"handle": 0}`, given the values by key."""
    random: RandomState = ()


@dataclass
class Case:
    """The calls that led to one value."""

    calls: list[Call]
    given: dict[Hashable, Any]
    target: Hashable
    is_exact: bool = True
    random: RandomState = ()  # before the first call
    originals: dict[Hashable, torch.Tensor] = field(default_factory=dict)
    """The script's tensors, for those of `given` that are copies from earlier."""


class Step:
    """A call whose arguments are ready."""

    def __init__(self, index: int, call: Call, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.index, self.call, self.args, self.kwargs = index, call, args, kwargs
        self.tensors = list(traits.tensors_in([*args, *kwargs.values()]))


class Replay:
    def __init__(self, case: Case, context: Context, deadline: float) -> None:
        self.case, self._deadline = case, deadline
        faults = context.faults and Faults(context.device)
        self._context = replace(context, faults=faults)
        self._last_use = {
            key: index for index, call in enumerate(case.calls) for key in (*call.outputs, *call.inputs)
        }
        self.values: dict[Hashable, Any] = {}
        self.borrowed: dict[int, Hashable] = {}
        """The key of a given tensor, by its storage."""

    def steps(self, grad: bool = False) -> Iterator[Step]:
        """Pass each to `make`. Afterwards `values` has the target, unless some input was lacking."""
        case, modes = self.case, self._context.modes
        grad |= any(call.operation.name == "autograd_grad" for call in case.calls)
        modes.enter(modes.intern(Mode(), "cpu"))
        self.values = {key: _alias(value) for key, value in case.given.items()}
        self.borrowed = {
            storage_key(value): key for key, value in case.given.items() if isinstance(value, torch.Tensor)
        }
        _set_state(case.random)
        for index, call in enumerate(case.calls):
            self.check_time()
            if not all(key in self.values for key in call.inputs):
                continue
            mode = call.mode._replace(grad=grad and call.mode.grad, inference=False, autocast_cache=False)
            modes.enter(modes.intern(mode, call.label))
            yield Step(index, call, *self._arguments(call))
            for key in (*call.inputs, *call.outputs):
                if self._last_use[key] == index and key != case.target and key not in case.given:
                    self.values.pop(key, None)

    def check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise TimeoutError

    def _arguments(self, call: Call) -> tuple[Sequence[Any], dict[str, Any]]:
        slots: list[Any] = []

        def slot(tag: str, content: Any) -> int:
            slots.append(call.argument(tag, content, self.values))
            return len(slots) - 1

        compiler = Compiler(slots, slot)
        named = {name: value for name, value in call.kwargs.items() if name != "device"}
        return compiler.sequence(call.args)(slots), compiler.keywords(named)(slots) if named else {}

    def make(self, step: Step) -> list[torch.Tensor]:
        """Gives the tensors whose values the call has computed, which leaves out views."""
        call, operation = step.call, step.call.operation
        if operation.name in _OUR_WRITES:
            written = step.tensors[:1]
        else:
            written = traits.written(operation.stem, operation.in_place, step.args, step.kwargs)
        for tensor in written:
            if storage_key(tensor) in self.borrowed:
                self._copy(tensor)
        _set_state(call.random)
        if operation.name == "attach_function":  # whose own backward pass is the script's Python
            result = [each.detach() for each in traits.tensors_in(step.kwargs["outputs"])]
        else:
            in_program = call.place.program is not None
            function, _ = bind(operation, self._context, call.label, call.kwargs, replayed=in_program)
            result = function(*step.args, **step.kwargs)
        made = list(traits.tensors_in(result))
        self.values.update(zip(call.outputs, made, strict=False))
        if operation.stem in traits.STATISTICS:
            written = []
        shared = {storage_key(each) for each in step.tensors if is_dense(each)}
        return [*written, *(each for each in made if is_dense(each) and storage_key(each) not in shared)]

    def _copy(self, tensor: torch.Tensor) -> None:
        key, storage = storage_key(tensor), tensor.untyped_storage().clone()  # type: ignore[no-untyped-call]
        for each in (tensor, *self.values.values()):
            if isinstance(each, torch.Tensor) and storage_key(each) == key:
                each.data = each.data.set_(storage, each.storage_offset(), each.shape, each.stride())


def _alias(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return (value.data.clone() if value.is_inference() else value.data).requires_grad_(value.requires_grad)


def state_of(generators: Iterable[torch.Generator]) -> RandomState:
    saved = []
    for generator in generators:
        state = generator.get_state()
        saved.append((generator, ctypes.string_at(state.data_ptr(), state.nbytes)))
    return saved


def _set_state(state: RandomState) -> None:
    for generator, saved in state:
        generator.set_state(from_bytes(saved, torch.uint8, [len(saved)]))


@contextlib.contextmanager
def unnoticed(case: Case, context: Context) -> Iterator[None]:
    """Around any replay. It leaves no warning, and nothing in a checkpoint's region."""
    generators = [
        *default_generators(context.device),
        *(value for value in case.given.values() if isinstance(value, torch.Generator)),
        *(generator for call in case.calls for generator, _ in call.random),
    ]
    state = state_of(set(generators))
    mode, anomaly = context.modes.current, (torch.is_anomaly_enabled(), torch.is_anomaly_check_nan_enabled())
    torch.set_anomaly_enabled(False)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda tensor: tensor),
        ):
            yield
    finally:
        torch.set_anomaly_enabled(*anomaly)
        _set_state(state)
        if mode is not None:
            context.modes.enter(mode)
