"""Chooses the report for a thing."""

from collections.abc import Mapping
from types import FrameType
from typing import Any

from torch import nn

from torchyard_client.compiled.cache import record
from torchyard_client.compiled.prepared import PreparedStep
from torchyard_client.compiled.recording import Step
from torchyard_client.compiled.step import CompiledFunction, OptimizedModule
from torchyard_client.core.handle import Handle
from torchyard_client.inspecting import graph, layers, program
from torchyard_client.inspecting.names import Names
from torchyard_client.inspecting.report import Report
from torchyard_client.inspecting.tape import unrecorded
from torchyard_client.transport.session import session


def report(thing: Any, args: Any, given: Mapping[str, Any] | None, caller: FrameType) -> Report:
    if session.recorder is not None:
        session.recorder.refuse("inspects something; inspect it outside the step")
    if args is not None and not isinstance(args, tuple | list):
        args = (args,)
    with unrecorded():
        return _report(thing, args, Names(caller, given))


def _report(thing: Any, args: Any, names: Names) -> Report:
    if isinstance(thing, Handle):
        return graph.report(thing, names)
    if isinstance(thing, nn.Module):
        module = thing._orig_mod if isinstance(thing, OptimizedModule) else thing
        return layers.report(names.of(thing) or type(module).__name__, module, args)
    if isinstance(thing, PreparedStep):
        return program.report(names.of(thing) or "step", thing._recording, thing._args, names)
    if isinstance(thing, CompiledFunction):
        title = names.of(thing) or getattr(thing, "__name__", "step")
        try:
            recording = record(Step(thing._function, args or ()))
        except TypeError as error:
            if args is None:
                error.add_note(
                    f"A program depends on the step's arguments. Give them: ui.inspect({title}, args=(x, y))"
                )
            raise
        return program.report(title, recording, args or (), names)
    advice = " Pass the tensor itself, not its .item()." if isinstance(thing, float) else ""
    raise TypeError(
        f"A tensor, a module, or a compiled or prepared step can be inspected, but not a {type(thing).__name__}.{advice}"
    )
