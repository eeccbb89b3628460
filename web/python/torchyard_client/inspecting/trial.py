"""Runs a model on trial: whatever it does to buffers and to the random generators is undone."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn


@contextlib.contextmanager
def on_trial(*modules: Any) -> Iterator[None]:
    """The buffers themselves are never written to, so a graph that has saved one can still go backward."""
    parts = [part for module in modules if isinstance(module, nn.Module) for part in module.modules()]
    if any(
        isinstance(part, nn.modules.lazy.LazyModuleMixin) and part.has_uninitialized_params()
        for part in parts
    ):
        raise RuntimeError("This model has lazy layers that are not set up yet. Run it once first.")
    saved = [(part._buffers, dict(part._buffers)) for part in parts]
    try:
        for buffers, originals in saved:
            buffers.update(
                {name: each.detach().clone() for name, each in originals.items() if each is not None}
            )
        with torch.random.fork_rng():
            yield
    finally:
        for buffers, originals in saved:
            buffers.clear()
            buffers.update(originals)
