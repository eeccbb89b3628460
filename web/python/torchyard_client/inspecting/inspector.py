"""Chooses the report for what is inspected."""

import weakref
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
from torchyard_client.stage.screen import screen
from torchyard_client.transport.session import session

_REMEMBERED = 4


def report(subject: Any, args: Any, given: Mapping[str, Any] | None, caller: FrameType) -> Report:
    if session.recorder is not None:
        session.recorder.refuse("inspects something; inspect it outside the step")
    if args is not None and not isinstance(args, tuple | list):
        args = (args,)
    with unrecorded():
        return _report(subject, args, Names(caller, given))


def remember(subject: Any, args: Any, name: str) -> None:
    """So that the scrubber can show a model's layers as they were."""
    screen.inspected.pop(name, None)
    if not isinstance(subject, nn.Module):
        return
    reference = weakref.ref(subject._orig_mod if isinstance(subject, OptimizedModule) else subject)
    given = args if args is None or isinstance(args, tuple | list) else (args,)

    def inspect() -> dict[str, Any] | None:
        module = reference()
        return None if module is None else layers.report(name, module, given).message(name, "")

    screen.inspected = dict([*screen.inspected.items(), (name, inspect)][-_REMEMBERED:])


def _report(subject: Any, args: Any, names: Names) -> Report:
    if isinstance(subject, Handle):
        return graph.report(subject, names)
    if isinstance(subject, nn.Module):
        module = subject._orig_mod if isinstance(subject, OptimizedModule) else subject
        return layers.report(names.of(subject) or type(module).__name__, module, args)
    if isinstance(subject, PreparedStep):
        stats, code = subject.stats, subject.code
        found = program.report(names.of(subject) or "step", subject._recording, subject._args, names)
        found.view |= {"tier": program.describe_tier(stats), "code": program.clipped(code or "")}
        return found
    if isinstance(subject, CompiledFunction):
        title = names.of(subject) or getattr(subject, "__name__", "step")
        try:
            recording = record(Step(subject._function, args or ()))
        except TypeError as error:
            if args is None:
                error.add_note(
                    f"A program depends on the step's arguments. Give them: ui.inspect({title}, args=(x, y))"
                )
            raise
        return program.report(title, recording, args or (), names)
    advice = " Pass the tensor itself, not its .item()." if isinstance(subject, float) else ""
    raise TypeError(
        f"A tensor, a module, or a compiled or prepared step can be inspected, but not a {type(subject).__name__}.{advice}"
    )
