"""Ties one of the script's optimizers to a program's optimizer node.

The state tensors stay the script's own, so `state_dict()` and plain steps work between prepared ones.
"""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from torchyard.wire.catalog import NOT_OPTIMIZER_SETTINGS, OPTIMIZERS
from torchyard_client.core.handle import Handle, Meta


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return value.item() if hasattr(value, "item") else value


class OptimizerBinding:
    def __init__(self, optimizer: Any, name: str, refuse: Callable[[str], NoReturn]) -> None:
        kind = type(optimizer)
        if kind.__name__ not in OPTIMIZERS or not kind.__module__.startswith("torch.optim"):
            refuse(f"steps {kind.__name__}; use one of {', '.join(OPTIMIZERS)}, or do not prepare the step")
        if optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks:
            refuse("steps an optimizer that has hooks; remove them, or do not prepare the step")
        if optimizer.defaults.get("differentiable") or getattr(optimizer, "grad_scale", None) is not None:
            refuse("takes a differentiable or scaled optimizer step; do not prepare the step")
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
        self._expected = [{k: v._meta for k, v in state.items() if isinstance(v, Handle)} for state in states]

    def roll_back(self) -> None:
        for param in self.params:
            self.optimizer.state.pop(param, None)
        self.optimizer.state.update(self._before)
        for tensor in self.existing_state():
            tensor._storage.written()
        self._before = {}

    def settings(self) -> list[dict[str, Any]]:
        groups = self.optimizer.param_groups
        if [len(group["params"]) for group in groups] != [len(group) for group in self._groups]:
            raise RuntimeError(
                "The optimizer has other parameters than when this step was prepared; prepare it again"
            )
        names = [name for name in self.optimizer.defaults if name not in NOT_OPTIMIZER_SETTINGS]
        return [{name: _plain(group[name]) for name in names} for group in groups]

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
