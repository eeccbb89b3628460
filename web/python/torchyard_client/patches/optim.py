"""Adjusts `torch.optim`: the classes stay PyTorch's, and each functional update is one call to the engine.

Run in the client, an update would read every parameter's step count, at a round trip each.
"""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from torchyard.wire.answers import Answer
from torchyard.wire.catalog import OPTIMIZERS
from torchyard_client.core import recovery
from torchyard_client.core.catalog import OPERATIONS
from torchyard_client.core.dispatch import call
from torchyard_client.core.keys import AnyForms
from torchyard_client.core.modes import modes
from torchyard_client.explaining import training
from torchyard_client.interpreter.reentry import reentering
from torchyard_client.patches.gradients import patch_zero_grad
from torchyard_client.transport import stepping
from torchyard_client.transport.session import session


def _writes_everything(handles: list[Any]) -> Answer:
    return Answer(writes=list(range(len(handles))))


def _remote(name: str, original: Callable[..., None]) -> Callable[..., None]:
    operation = OPERATIONS[f"optim.{name}"]
    tried = False  # the first update is asked, so that a wrong setting is reported at its line

    @functools.wraps(original)
    def update(*args: Any, **kwargs: Any) -> None:
        nonlocal tried
        if kwargs.get("differentiable") or modes.grad:
            original(*args, **kwargs)
            return
        missing = []
        if name == "sgd":
            buffers = args[2] if len(args) > 2 else kwargs["momentum_buffer_list"]
            missing = [index for index, buffer in enumerate(buffers) if buffer is None]
        if tried and not missing:
            lists = [AnyForms(each) if type(each) is list else each for each in args]
            call(operation, lists, kwargs, _writes_everything)
            return
        for index, buffer in zip(missing, call(operation, args, kwargs) or (), strict=True):
            buffers[index] = buffer
        tried = True

    return update


def _recordable(profile_hook_step: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch wraps every optimizer's `step` through this, which makes it the place to notice one."""

    def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
        hooked = profile_hook_step(function)
        take_step = reentering(hooked)

        @functools.wraps(hooked)
        def step(self: Any, *args: Any, **kwargs: Any) -> Any:
            recovery.optimizers.add(self)
            if session.recorder is None:
                session.steps += 1
                loss = training.step(self, take_step, args, kwargs)
                if stepping.follower is not None:
                    stepping.follower.stepped((self,), 1)
                return loss
            closure = args[0] if args else kwargs.get("closure")
            loss = closure() if closure is not None and type(self).__name__ in OPTIMIZERS else None
            session.recorder.optimizer_step(self, lambda: hooked(self))
            return loss

        return step

    return wrap


def patch(optim: ModuleType) -> None:
    for module_name in OPTIMIZERS.values():
        module, name = sys.modules[f"torch.optim.{module_name}"], module_name.removeprefix("_")
        if name != "adamw":  # which only calls `adam`
            setattr(module, name, _remote(name, getattr(module, name)))
    optim.Optimizer.profile_hook_step = staticmethod(_recordable(optim.Optimizer.profile_hook_step))
    patch_zero_grad(optim.Optimizer, lambda self: [p for group in self.param_groups for p in group["params"]])
