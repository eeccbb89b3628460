"""`torch.jit.trace`. The Python runs at every call, and must then do what it did when it was traced.

A real trace repeats the operations that it saw, whatever has changed since. Where the Python takes another
branch or uses another number, the two would give different results, so the call raises.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn
from torch._jit_internal import tracing
from torch.jit._saving import save_traced
from torch.utils._pytree import tree_map_only

from torchyard_client.core.observers import ObservedCall, observing
from torchyard_client.exporting.files import in_modes, sharing_copy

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
    "getitem",
    "reshape",
    "to",
    "type_as",
    "unbind",
    "view",
}
"""These change no values, and whether they are called can depend on an input's layout or the grad mode."""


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

    with tracing(), observing(observe):
        return function(*args, **kwargs), calls


class _Trace:
    def __init__(self, function: Callable[..., Any], example: Any, is_checked: bool) -> None:
        args, kwargs = ((), example) if isinstance(example, Mapping) else (example, {})
        self.example = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, dict(kwargs)))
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

    def save(self, f: Any, _extra_files: Any = None) -> None:
        traces = {
            name: (getattr(self._twin, name), functools.partial(self._call, name), trace.example)
            for name, trace in self._traces.items()
        }
        save_traced(self, traces, f, _extra_files)

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_traces", ()):
            return functools.partial(self._call, name)
        return getattr(self._twin, name) if "_twin" in vars(self) else super().__getattr__(name)

    def _method(self, name: str) -> Any:
        return self._twin if name == "forward" else getattr(self._twin, name)

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        with in_modes(self._twin, self._modes):
            return self._traces[name].run(self._method(name), *args, **kwargs)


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
    first = _Trace(func, example, check_trace)
    traced: Any = functools.wraps(func, updated=())(lambda *args, **kwargs: first.run(func, *args, **kwargs))
    traces = {"forward": (func, traced, first.example)}
    traced.save = lambda f, _extra_files=None: save_traced(nn.Module(), traces, f, _extra_files)
    return traced


def trace_module(
    mod: Any, inputs: Mapping[str, Any], optimize: Any = None, check_trace: bool = True, *_: Any, **__: Any
) -> Any:
    examples = {
        name: tuple(each) if isinstance(each, list | tuple) else (each,) for name, each in inputs.items()
    }
    return TracedModule(mod, examples, check_trace)
