"""`torch.utils.checkpoint`: trades memory on the engine for a second forward pass.

The graph is built as usual, but keeps no tensors (see the engine's `checkpoints`). So `use_reentrant=True`
gives the same gradients by the same means, without that variant's restrictions.
"""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch.autograd.grad_mode import no_grad

from torchyard_client.core import dispatch
from torchyard_client.core.handle import Handle, new_remote
from torchyard_client.core.hooks import Callback
from torchyard_client.core.internals import id_of, meta_of, node_of
from torchyard_client.core.keys import Loose
from torchyard_client.core.modes import modes
from torchyard_client.transport import turns
from torchyard_client.transport.errors import notice
from torchyard_client.transport.session import session

__all__ = ["checkpoint", "checkpoint_sequential", "noop_context_fn"]


def noop_context_fn() -> tuple[Any, Any]:
    return contextlib.nullcontext(), contextlib.nullcontext()


class _Region(Callback):
    """Runs a function once, and again whenever the engine calls back. The nodes that it made own it."""

    def __init__(self, function: Callable[[], Any], repeat_context: Any) -> None:
        super().__init__(modes.default_device)
        self._function, self._repeat_context = function, repeat_context
        self._autocast = dict(modes.autocast_on), dict(modes.autocast_dtypes)
        self._remote = new_remote()

    @turns.section()
    def run(self, preserve_rng_state: bool) -> Any:
        dispatch.tell("open_region", Loose(id_of(self._remote)), Loose(self.number), preserve_rng_state)
        dispatch.watchers.append(self)
        try:
            return self._function()
        finally:
            dispatch.watchers.remove(self)
            dispatch.tell("close_region", self._remote)

    def before(self, *_: Any) -> None:
        pass

    def after(self, signature: Any, plan: Any, handles: list[Any], numbers: list[Any]) -> None:
        for index, tensor in enumerate(handles):
            made = id_of(tensor) > id_of(self._remote) or index in plan.writes
            if (
                made
                and isinstance(tensor, Handle)
                and (node := node_of(tensor))
                and not meta_of(tensor).form.is_leaf
            ):
                node.extended().hooks[f"region {self.number}"] = self

    def __call__(self, *args: Any) -> None:
        dispatch.tell("reopen_region", self._remote)
        try:
            with self._forward_modes(), self._repeat_context:
                self._function()
        finally:
            dispatch.tell("close_region", self._remote)

    @contextlib.contextmanager
    def _forward_modes(self) -> Iterator[None]:
        outer = modes.grad, modes.autocast_on, modes.autocast_dtypes
        modes.autocast_on, modes.autocast_dtypes = dict(self._autocast[0]), dict(self._autocast[1])
        modes.grad = True
        modes.changed()
        try:
            yield
        finally:
            modes.grad, modes.autocast_on, modes.autocast_dtypes = outer
            modes.changed()
            if any(self._autocast[0].values()) and not modes.autocast_depth:
                dispatch.tell("clear_autocast_cache")


def _is_reentrant(use_reentrant: bool | None) -> bool:
    if use_reentrant is None:
        warnings.warn(
            "torch.utils.checkpoint: pass use_reentrant explicitly; False is recommended.", stacklevel=3
        )
    return use_reentrant is not False


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], tuple[Any, Any]] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Call `function(*args, **kwargs)`, and again in the backward pass instead of keeping its tensors."""
    if _is_reentrant(use_reentrant):
        if kwargs:
            raise ValueError(f"Unexpected keyword arguments: {','.join(kwargs)}")
        if not any(isinstance(arg, Handle) and arg.requires_grad for arg in args):  # type: ignore[attr-defined]
            warnings.warn("None of the inputs have requires_grad=True. Gradients will be None", stacklevel=2)
            with no_grad():
                return function(*args)
    if not modes.grad:
        return function(*args, **kwargs)
    if session.recorder is not None:
        with session.recorder.checkpointing(preserve_rng_state and context_fn is noop_context_fn):
            result = function(*args, **kwargs)
        notice("a replayed step runs no Python, so torch.utils.checkpoint saves no memory inside it.")
        return result
    forward_context, repeat_context = context_fn()
    with forward_context:
        return _Region(functools.partial(function, *args, **kwargs), repeat_context).run(preserve_rng_state)


def _in_turn(functions: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def checkpoint_sequential(
    functions: Any,
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
) -> Any:
    """Run `functions` in turn, as `segments` stretches of which all but the last are checkpointed."""
    reentrant = _is_reentrant(use_reentrant)
    steps = list(functions.children() if hasattr(functions, "children") else functions)
    size = len(steps) // segments
    last = size * (segments - 1)
    for start in range(0, last, size):
        stretch = functools.partial(_in_turn, steps[start : start + size])
        input = checkpoint(stretch, input, use_reentrant=reentrant, preserve_rng_state=preserve_rng_state)
    return _in_turn(steps[last:], input)
