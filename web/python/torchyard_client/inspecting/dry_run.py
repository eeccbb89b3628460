"""A dry run of a model: whatever it does to buffers, Python state and random generators is undone."""

import contextlib
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import nn

from torchyard_client.compiled.guards.tracer import Tracer
from torchyard_client.compiled.guards.walk import Reads


@contextlib.contextmanager
def dry_run(*modules: Any) -> Iterator[Callable[[Any, Sequence[Any]], Any]]:
    """Gives the function by which to call one of them on a list of arguments.

    The buffers themselves are never written to, so a graph that has saved one can still go backward.
    """
    parts = [part for module in modules if isinstance(module, nn.Module) for part in module.modules()]
    if any(
        isinstance(part, nn.modules.lazy.LazyModuleMixin) and part.has_uninitialized_params()
        for part in parts
    ):
        raise RuntimeError("This model has lazy layers that are not set up yet. Run it once first.")
    with contextlib.ExitStack() as undo:
        clones: dict[int, Any] = {}
        for holder in (each for part in parts for each in (part._buffers, vars(part))):
            held = {k: v for k, v in holder.items() if isinstance(v, torch.Tensor) and not v.requires_grad}
            undo.callback(holder.update, held)
            holder.update({name: clones.setdefault(id(each), each.clone()) for name, each in held.items()})
        undo.callback(random.setstate, random.getstate())
        if (numpy := sys.modules.get("numpy.random")) is not None:
            undo.callback(numpy.set_state, numpy.get_state())
        undo.enter_context(torch.random.fork_rng())
        yield undo.enter_context(Tracer(Reads(list(modules)))).run
