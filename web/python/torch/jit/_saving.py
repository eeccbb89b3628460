"""Saves what was traced or scripted as TorchScript, which the engine makes of a recorded call."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from torch import nn

from torchyard_client.exporting import files
from torchyard_client.exporting.examples import examples
from torchyard_client.exporting.recorder import ExportError, Recording
from torchyard_client.exporting.structures import flatten

Example = tuple[Sequence[Any], dict[str, Any]]


class _Method:
    """A method of the file. `function` gives its parameters' names, and `call` is what is recorded."""

    def __init__(self, function: Any, call: Callable[..., Any], example: Example) -> None:
        args, kwargs = files.own_copies(example)
        self._call = functools.partial(call, *args, **kwargs)
        self._inputs: list[Any] = []
        named = files.named_arguments(function, args, kwargs)
        self._arguments = [
            [files.plain_path(name).strip("_"), flatten(value, self._inputs, "arguments")]
            for name, value in named.items()
            if not _is_default(function, name, value)
        ]

    def record(self) -> Recording:
        return files.record_call(self._call, self._inputs, "TorchScript")

    def record_steady(self) -> Recording:
        """A scripted module's Python would run at every call, and the file repeats only this one."""
        if not (recording := self.record()).is_like(self.record()):
            raise ExportError(
                "This model cannot be saved as TorchScript: its second call is not like its first, as when it counts "
                "its calls, draws Python's random numbers or replaces a tensor that it keeps. Instead, keep its "
                "state in a buffer and change that in place. If it only fills a cache, call it once first."
            )
        return recording

    def dtypes(self, recordings: Iterable[Recording]) -> list[str]:
        """Those that the inputs must have, since the model has looked at one."""
        return [each.dtype.name for each in self._inputs] * any(each.dtype_matters for each in recordings)

    def described(
        self, request: files.Request, recordings: Mapping[bool | None, Recording]
    ) -> dict[str, Any]:
        """Each recording is for a value of `training`, or with None for both."""
        return {
            "arguments": self._arguments,
            "ranks": [each.ndim for each in self._inputs]
            * any(each.rank_matters for each in recordings.values()),
            "calls": [
                request.call(each) | {"training": training, "result": each.result}
                for training, each in recordings.items()
            ],
        }


def _is_default(function: Any, name: str, value: Any) -> bool:
    with contextlib.suppress(TypeError, ValueError, KeyError):
        return inspect.signature(function).parameters[name].default is value
    return False


def _write(request: files.Request, methods: dict[str, Any], training: bool, f: Any, extra: Any) -> None:
    texts = {name: text.encode() if isinstance(text, str) else text for name, text in (extra or {}).items()}
    files.write(request.send("export_script", {"methods": methods, "training": training, "extra": texts}), f)


def save_traced(module: Any, traces: Mapping[str, tuple[Any, Any, Example]], f: Any, extra: Any) -> None:
    request, methods = files.Request(module), {name: _Method(*parts) for name, parts in traces.items()}
    described = {name: method.described(request, {None: method.record()}) for name, method in methods.items()}
    _write(request, described, module.training, f, extra)


def save_scripted(
    module: nn.Module, original: int, given: Sequence[Example], f: Any, _extra_files: Any = None
) -> None:
    """The file has the other mode too, since `train()` and `eval()` work on a scripted module."""
    candidates = [*given] or examples(module, (id(module), original))
    module = files.sharing_copy(module)  # whose attributes the recorded calls may change
    method, recording = _first_that_runs(module, candidates)
    recordings: dict[bool | None, Recording] = {module.training: recording}
    # A model may need more for training, such as targets. The file then raises in that mode.
    with (
        contextlib.suppress(Exception),
        files.in_modes(module, [not module.training for _ in module.modules()]),
    ):
        if (other := method.record_steady()).result == recording.result:
            recordings[module.training] = other
    if len(recordings) == 2 and recording.is_like(other):
        recordings = {None: other if other.dtype_matters else recording}
    request = files.Request(module)
    forward = method.described(request, recordings) | {"dtypes": method.dtypes(recordings.values())}
    _write(request, {"forward": forward}, module.training, f, _extra_files)


def _first_that_runs(module: Any, candidates: Any) -> tuple[_Method, Recording]:
    first = None
    for example in candidates:
        try:
            return (method := _Method(module.forward, module, example)), method.record_steady()
        except ExportError:
            raise
        except Exception as error:
            first = first or error
    raise ExportError(
        "This model cannot be saved as TorchScript yet: the file is made of a call, and no input is known with which "
        "it runs. Call it once first, or use torch.jit.trace(model, example)."
        + (f" ({first})" if first else "")
    )
