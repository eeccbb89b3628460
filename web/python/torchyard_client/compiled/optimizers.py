"""Ties one of the script's optimizers to a program's optimizer node.

The state tensors stay the script's own, so `state_dict()` and plain steps work between prepared ones.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from torchyard.wire.catalog import NOT_OPTIMIZER_SETTINGS, OPTIMIZERS
from torchyard_client.core.handle import Handle, Meta
from torchyard_client.core.internals import meta_of, storage_of
from torchyard_client.core.results import tensors_in

_STATEFUL = ("momentum", "amsgrad", "centered")  # settings that decide which state an optimizer keeps


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value.item() if hasattr(value, "item") else value


def _has_hooks(optimizer: Any) -> bool:
    module = sys.modules["torch.optim.optimizer"]
    own = optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks
    return bool(own or module._global_optimizer_pre_hooks or module._global_optimizer_post_hooks)


def is_optimizer(value: Any) -> bool:
    module = sys.modules.get("torch.optim.optimizer")
    return module is not None and issubclass(type(value), module.Optimizer)


def membership(optimizer: Any) -> tuple[Any, ...]:
    """What a recording takes for granted about an optimizer. Its settings are read at each submission."""
    return (
        id(optimizer),
        _has_hooks(optimizer),
        [[*map(id, group["params"])] for group in optimizer.param_groups],
        [[not group.get(name) for name in _STATEFUL] for group in optimizer.param_groups],
    )


class OptimizerBinding:
    def __init__(self, optimizer: Any, name: str, refuse: Callable[[str], NoReturn]) -> None:
        kind = type(optimizer)
        if kind.__name__ not in OPTIMIZERS or not kind.__module__.startswith("torch.optim"):
            refuse(f"steps {kind.__name__}; use one of {', '.join(OPTIMIZERS)}")
        if _has_hooks(optimizer):
            refuse("steps an optimizer that has hooks; remove them")
        if optimizer.defaults.get("differentiable") or getattr(optimizer, "grad_scale", None) is not None:
            refuse("takes a differentiable or scaled optimizer step")
        self.optimizer, self.name = optimizer, name
        self._groups = [list(group["params"]) for group in optimizer.param_groups]
        self.params = [param for group in self._groups for param in group]
        self._before = {
            param: dict(optimizer.state[param]) for param in self.params if param in optimizer.state
        }
        self._expected: list[dict[str, Meta]] = []

    def existing_state(self) -> Iterator[Handle]:
        return (
            value for state in self._before.values() for value in state.values() if isinstance(value, Handle)
        )

    def learn_state(self) -> None:
        """After the recorded step: what state a parameter has once it has been updated."""
        states = (self.optimizer.state.get(param, {}) for param in self.params)
        self._expected = [
            {k: meta_of(v) for k, v in state.items() if isinstance(v, Handle)} for state in states
        ]

    def roll_back(self) -> None:
        for param in self.params:
            self.optimizer.state.pop(param, None)
        self.optimizer.state.update(self._before)
        for tensor in self.existing_state():
            storage_of(tensor).written()
        self._before = {}

    def settings(self) -> list[dict[str, Any]]:
        names = [name for name in self.optimizer.defaults if name not in NOT_OPTIMIZER_SETTINGS]
        return [{name: _plain(group[name]) for name in names} for group in self.optimizer.param_groups]

    def setting_tensors(self) -> Iterator[Handle]:
        groups = self.optimizer.param_groups
        return tensors_in([value for group in groups for name, value in group.items() if name != "params"])

    def definition(self, name_of: Callable[[Handle], str]) -> dict[str, Any]:
        pairs = zip(self.settings(), self._groups, strict=True)
        groups = [{**settings, "params": [name_of(param) for param in params]} for settings, params in pairs]
        return {"kind": type(self.optimizer).__name__, "groups": groups}

    def state(self) -> Iterator[tuple[int, str, Handle | Meta]]:
        """Each state tensor by parameter and key, or the meta that it will have if it is yet to be made."""
        states = self.optimizer.state
        for index, (param, expected) in enumerate(zip(self.params, self._expected, strict=True)):
            present = {key: value for key, value in states.get(param, {}).items() if value is not None}
            for key, value in (expected | present).items():
                yield index, key, value
