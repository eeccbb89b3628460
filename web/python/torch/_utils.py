"""Helpers that PyTorch's Python layer, and its checkpoints, refer to by these names."""

import os
from typing import Any, NoReturn


def cpu_count() -> int | None:
    return os.cpu_count()


def _get_obj_state(tensor: Any) -> dict[str, Any]:
    state: dict[str, Any] = tensor._attributes()
    return state


def _rebuild_parameter(data: Any, requires_grad: bool, backward_hooks: Any) -> Any:
    from torch.nn import Parameter

    return Parameter(data, requires_grad)


def _rebuild_parameter_with_state(data: Any, requires_grad: bool, backward_hooks: Any, state: Any) -> Any:
    parameter = _rebuild_parameter(data, requires_grad, backward_hooks)
    vars(parameter).update(state)
    return parameter


class ExceptionWrapper:
    """Carries an exception out of a DataLoader worker. There are no workers here, so none is made."""

    def reraise(self) -> NoReturn:
        raise NotImplementedError
