"""`torch.jit.trace`. The Python runs at every call, and must then do what it did when it was traced.

A real trace repeats the operations that it saw, whatever has changed since. Where the Python takes another
branch or uses another number, the two would give different results, so the call raises.
"""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch import nn
from torch.backends import mha

from torchyard_client.core.observers import ObservedCall, observing

_CHECKING_RUNS = 4
"""PyTorch traces again, then runs both traces and the Python, which buffers and generators show. It leaves out the
last run if the results are random."""
_MAY_BE_SKIPPED = {
    "alias",
    "clone",
    "contiguous",
    "detach",
    "expand",
    "flatten",
    "reshape",
    "to",
    "type_as",
    "view",
}
"""These change no values, and whether they are called can depend on an input's layout."""


def sharing_copy(module: Any) -> Any:
    """Other modules with the same tensors, so that their modes and attributes go their own way."""
    twins = {id(part): object.__new__(type(part)) for part in module.modules()}
    for part in module.modules():
        state: dict[str, Any] = {
            name: copy.copy(each) if isinstance(each, dict | list | set) else each
            for name, each in vars(part).items()
        }
        state["_modules"].update(
            {name: twins[id(child)] for name, child in part._modules.items() if child is not None}
        )
        vars(twins[id(part)]).update(state)
    return twins[id(module)]


def _run(function: Callable[..., Any], args: Any, kwargs: Any) -> tuple[Any, list[Any]]:
    """Its result and its calls. Their whole numbers are left out, since a trace follows its inputs' sizes."""
    calls = []

    def observe(call: ObservedCall) -> None:
        if (
            "." in call.definition.operation
            and (call.outputs or call.written)
            and call.name not in _MAY_BE_SKIPPED
        ):
            calls.append((call.name, [each for each in call.constants() if isinstance(each, float | bool)]))

    was_fast = mha.get_fastpath_enabled()
    mha.set_fastpath_enabled(False)  # which would depend on `no_grad`
    try:
        with observing(observe):
            return function(*args, **kwargs), calls
    finally:
        mha.set_fastpath_enabled(was_fast)


class _Trace:
    def __init__(self, function: Callable[..., Any], example: Any, is_checked: bool) -> None:
        args, kwargs = ((), example) if isinstance(example, Mapping) else (example, {})
        drawn: list[bool] = []
        with observing(lambda call: drawn.append(call.is_draw())):
            self._first = self._later = _run(function, args, kwargs)[1]
        for _ in range(_CHECKING_RUNS - any(drawn) if is_checked else 0):
            self._later = _run(function, args, kwargs)[1]

    def run(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result, calls = _run(function, args, kwargs)
        if calls not in (self._first, self._later):
            raise NotImplementedError(
                "This call takes another branch, or uses another number, than the traced one did. PyTorch would "
                "repeat the traced operations, which Torchyard cannot do. Trace it again, or use torch.jit.script."
            )
        return result


class TracedModule(nn.Module):
    """Has the module's tensors and parts under their own names, and keeps the modes in which it was traced."""

    def __init__(self, module: Any, examples: Mapping[str, Any], is_checked: bool) -> None:
        super().__init__()
        twin = sharing_copy(module)
        held = ("_parameters", "_buffers", "_non_persistent_buffers_set", "_modules", "training")
        vars(self).update({name: vars(twin)[name] for name in held}, _twin=twin)
        self._modes = [part.training for part in twin.modules()]
        self._traces = {name: _Trace(self._method(name), each, is_checked) for name, each in examples.items()}

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._call("forward", *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_traces", ()):
            return functools.partial(self._call, name)
        return getattr(self._twin, name) if "_twin" in vars(self) else super().__getattr__(name)

    def _method(self, name: str) -> Any:
        return self._twin if name == "forward" else getattr(self._twin, name)

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        with _in_modes(self._twin, self._modes):
            return self._traces[name].run(self._method(name), *args, **kwargs)


@contextlib.contextmanager
def _in_modes(module: Any, modes: list[bool]) -> Iterator[None]:
    before = [(part, part.training) for part in module.modules()]
    for (part, _), mode in zip(before, modes, strict=True):
        part.training = mode
    try:
        yield
    finally:
        for part, mode in before:
            part.training = mode


def trace(
    func: Any,
    example_inputs: Any = None,
    optimize: Any = None,
    check_trace: bool = True,
    *_: Any,
    example_kwarg_inputs: Any = None,
    **__: Any,
) -> Any:
    if example_kwarg_inputs is not None:
        example = example_kwarg_inputs
    elif example_inputs is None:
        raise RuntimeError("example_kwarg_inputs should be a dict")
    else:
        example = tuple(example_inputs) if isinstance(example_inputs, list | tuple) else (example_inputs,)
    if isinstance(getattr(func, "__self__", None), nn.Module) and func.__name__ == "forward":
        func = func.__self__
    if isinstance(func, nn.Module):
        return TracedModule(func, {"forward": example}, check_trace)
    run = _Trace(func, example, check_trace).run
    return functools.wraps(func, updated=())(lambda *args, **kwargs: run(func, *args, **kwargs))


def trace_module(
    mod: Any, inputs: Mapping[str, Any], optimize: Any = None, check_trace: bool = True, *_: Any, **__: Any
) -> Any:
    examples = {
        name: tuple(each) if isinstance(each, list | tuple) else (each,) for name, each in inputs.items()
    }
    return TracedModule(mod, examples, check_trace)
