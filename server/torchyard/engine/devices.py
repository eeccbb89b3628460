"""Chooses the engine's device, and keeps every tensor on it whatever label the script asked for."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from torchyard.engine import traits
from torchyard.wire import catalog

if TYPE_CHECKING:
    from torchyard.engine.operations import Operation

Function = Callable[..., Any]
CPU = torch.device("cpu")
GPU = torch.device("cuda")
"""The one place that names it, so that the tests can put a second device here."""


def open_device(name: str) -> torch.device:
    return GPU if name == "cuda" else torch.device(name)


def is_gpu(device: torch.device) -> bool:
    return device.type == GPU.type


def name_of(device: torch.device) -> str:
    return "cuda" if is_gpu(device) else device.type


def describe_device(device: str) -> str:
    name = torch.cuda.get_device_name() if device == "cuda" else device.upper()
    return f"PyTorch {torch.__version__.split('+')[0]} on {name}"


def place(operation: "Operation", device: torch.device, label: str, moves: bool) -> Function:
    """The operation's function, made to leave its results on `device`.

    `moves` says that the call named a device. A label of "cpu" makes a random draw use the CPU's
    generator, so that a seed gives the same weights on every server.
    """
    function = operation.function
    target = torch.device("meta") if label == "meta" else device
    takes_device = moves or bool(operation.flags & catalog.FACTORY)
    if target == CPU:
        return _with_device(function, CPU) if moves else function
    if operation.stem in traits.DRAWS and label == "cpu":
        return _on_cpu(_with_device(function, CPU) if takes_device else function, device)
    if operation.stem in traits.CPU_ARGUMENTS:
        function = _with_cpu_argument(function, traits.CPU_ARGUMENTS[operation.stem], target)
    return _with_device(function, target) if takes_device else function


def _with_device(function: Function, device: torch.device) -> Function:
    return lambda *args, **kwargs: function(*args, **kwargs, device=device)


def _moved(value: Any, device: torch.device) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_moved(item, device) for item in value)
    return value.to(device) if isinstance(value, torch.Tensor) else value


def _with_cpu_argument(function: Function, position: int, device: torch.device) -> Function:
    def placed(*args: Any, **kwargs: Any) -> Any:
        moved = list(args)
        if len(args) > position and isinstance(args[position], torch.Tensor):
            moved[position] = args[position] if args[position].is_floating_point() else args[position].cpu()
        return _moved(function(*moved, **kwargs), device)

    return placed


def _on_cpu(function: Function, device: torch.device) -> Function:
    def placed(*args: Any, **kwargs: Any) -> Any:
        cpu_args = _moved(args, CPU)
        cpu_kwargs = {name: _moved(value, CPU) for name, value in kwargs.items()}
        result = function(*cpu_args, **cpu_kwargs)
        if kwargs.get("out") is not None:
            return kwargs["out"].resize_(result.shape).copy_(result)
        if args and result is cpu_args[0]:
            return args[0].copy_(result)
        # A leaf must stay a leaf, which moving it with its gradient would not do.
        if result.is_leaf:
            return result.detach().to(device).requires_grad_(result.requires_grad)
        return result.to(device)

    return placed
