"""A program's optimizer node: PyTorch's own class, with a direct fused call once its state exists."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from torchyard.engine.ops.gpu.faults import Faults
from torchyard.wire.catalog import NOT_OPTIMIZER_SETTINGS

_FUSED = ("SGD", "Adam", "AdamW")


def _settings(group: dict[str, Any]) -> dict[str, Any]:
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in group.items()
        if name not in NOT_OPTIMIZER_SETTINGS
    }


class OptimizerNode:
    def __init__(self, kind: str, groups: list[dict[str, Any]], params: list[list[torch.Tensor]]) -> None:
        self.params = [param for group in params for param in group]
        self._kind = kind
        constructor = getattr(torch.optim, kind)
        accepted = inspect.signature(constructor).parameters
        known = _settings(constructor([torch.zeros(1, 1)]).defaults)
        for group in groups:
            # Groups are not validated by PyTorch, but a constructor's arguments are.
            settings = _settings(group)
            if unknown := settings.keys() - known.keys():
                raise ValueError(f"{kind} has no setting {min(unknown)!r}; it has {', '.join(known)}")
            constructor([torch.zeros(1, 1)], **{k: v for k, v in settings.items() if k in accepted})
        made = [
            {**_settings(group), "params": members} for group, members in zip(groups, params, strict=True)
        ]
        self.optimizer: torch.optim.Optimizer = constructor(made)
        self.capturing = False
        self._rates = [torch.zeros((), dtype=torch.float32, device=self.params[0].device) for _ in groups]
        self._choose(())

    @property
    def lacks_state(self) -> bool:
        """Whether the next step is the one that makes it."""
        groups = self.optimizer.param_groups
        keeps_state = self._kind != "SGD" or any(group["momentum"] for group in groups)
        return keeps_state and not any(self.optimizer.state.values())

    def state_of(self, index: int) -> dict[str, Any]:
        state: dict[str, Any] = self.optimizer.state[self.params[index]]
        return state

    def state_tensors(self) -> list[torch.Tensor]:
        return [tensor for param in self.params for tensor in self.optimizer.state.get(param, {}).values()]

    def frozen_settings(self) -> list[dict[str, Any]]:
        """The settings that a captured graph holds as constants."""
        return [_settings(group) | {"lr": None} for group in self.optimizer.param_groups]

    def update_rates(self) -> None:
        """Put each group's learning rate into the tensor from which a captured graph reads it."""
        for rate, group in zip(self._rates, self.optimizer.param_groups, strict=True):
            rate.fill_(group["lr"])

    def load_state(self, entries: Sequence[Sequence[Any]]) -> None:
        self.optimizer.state.clear()
        for index, key, tensor in entries:
            self.state_of(index)[key] = tensor
        self._choose(tensor for _, _, tensor in entries)

    def _choose(self, state: Iterable[torch.Tensor]) -> None:
        """The fused kernels walk memory in order, and lose precision on the CPU below float32."""
        dtypes = (torch.float32, torch.float64)
        self._fused = self._kind in _FUSED and all(
            t.dtype in dtypes and t.layout is torch.strided and t.is_contiguous()
            for t in (*self.params, *state)
        )

    def configure(self, groups: Sequence[dict[str, Any]]) -> None:
        for group, settings in zip(self.optimizer.param_groups, groups, strict=True):
            group.update(_settings(settings))

    def step(self, faults: Faults | None) -> None:
        """Update every parameter that has a gradient, unless a check has failed. Runs with gradients off."""
        skip = faults.as_number() if faults is not None and faults.pending else None
        simple = skip is None and not self.capturing
        plans = (
            [self._plan(group, simple) for group in self.optimizer.param_groups] if self._fused else [None]
        )
        if None in plans:
            if self.capturing:
                raise RuntimeError(f"this {self._kind} update has no fused kernel")
            if faults is not None:
                faults.settle()
            if self._kind == "Adagrad":
                self._start_accumulators()
            self.optimizer.step()
            # PyTorch makes step counts on the CPU, but every tensor of a run lives on the engine's device.
            for param, state in self.optimizer.state.items():
                state.update({k: v.to(param.device) for k, v in state.items() if v.device != param.device})
            return
        for group, plan, rate in zip(self.optimizer.param_groups, plans, self._rates, strict=True):
            if plan and plan[0]:
                settings = group | {"lr": rate} if self.capturing else group
                (_fused_sgd if self._kind == "SGD" else _fused_adam)(settings, skip, *plan)

    def _start_accumulators(self) -> None:
        """Adagrad takes their first value from its constructor alone, and PyTorch 2.11 makes them only there."""
        for group in self.optimizer.param_groups:
            for param in group["params"]:
                if param.grad is not None and not self.optimizer.state.get(param):
                    first = group["initial_accumulator_value"]
                    self.optimizer.state.update(
                        torch.optim.Adagrad([param], initial_accumulator_value=first).state
                    )

    def _plan(self, group: dict[str, Any], simple: bool) -> list[list[torch.Tensor]] | None:
        """A group's parameters, gradients and state as lists, or None if the class must take this step."""
        params, grads = [], []
        for param in group["params"]:
            if (grad := param.grad) is not None:
                params.append(param)
                grads.append(grad)
        if self._kind == "SGD" and _is_bare_sgd(group) and simple:
            return [params, grads]  # an addition, which takes any layout
        if self._kind == "SGD":
            keys = ["momentum_buffer"] if group["momentum"] else []
        else:
            keys = ["exp_avg", "exp_avg_sq", "step"] + ["max_exp_avg_sq"] * bool(group["amsgrad"])
        usable = all(
            not grad.is_sparse and grad.is_contiguous() and grad.dtype is grads[0].dtype for grad in grads
        )
        states = [self.optimizer.state[param] for param in params] if keys else []
        try:
            return [params, grads, *([state[key] for state in states] for key in keys)] if usable else None
        except KeyError:
            return None


def _is_bare_sgd(group: dict[str, Any]) -> bool:
    return not (group["momentum"] or group["weight_decay"] or isinstance(group["lr"], torch.Tensor))


def _fused_sgd(group: dict[str, Any], skip: Any, params: Any, grads: Any, buffers: Any = ()) -> None:
    if _is_bare_sgd(group) and skip is None:
        torch._foreach_add_(params, grads, alpha=group["lr"] if group["maximize"] else -group["lr"])
        return
    settings = {name: group[name] for name in ("weight_decay", "momentum", "lr", "dampening", "nesterov")}
    settings |= {"maximize": group["maximize"], "is_first_step": False, "found_inf": skip}
    torch._fused_sgd_(params, grads, buffers, **settings)


def _fused_adam(
    group: dict[str, Any],
    skip: Any,
    params: Any,
    grads: Any,
    averages: Any,
    squares: Any,
    steps: Any,
    peaks: Any = (),
) -> None:
    torch._foreach_add_(steps, 1)
    update = torch._fused_adamw_ if group["decoupled_weight_decay"] else torch._fused_adam_
    settings = {name: group[name] for name in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
    beta1, beta2 = group["betas"]
    update(
        params, grads, averages, squares, peaks, steps, beta1=beta1, beta2=beta2, found_inf=skip, **settings
    )
    if skip is not None:
        torch._foreach_sub_(steps, [skip] * len(steps))
