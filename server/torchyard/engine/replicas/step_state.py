"""What a step keeps between submissions, under the names by which the coordinator and the replicas know it."""

import torch

from torchyard.engine.ops.intrinsics.machine import default_generator
from torchyard.engine.programs.program import Program
from torchyard.engine.tensors import values


def _generators(device: torch.device) -> list[torch.Generator]:
    return [torch.default_generator, *([] if device.type == "cpu" else [default_generator(device)])]


def generators(device: torch.device) -> list[bytes]:
    """The states of those that a step may draw from."""
    return [values.bytes_of(generator.get_state()) for generator in _generators(device)]


def set_generators(states: list[bytes], device: torch.device) -> None:
    for generator, state in zip(_generators(device), states, strict=False):
        generator.set_state(values.from_bytes(state, torch.uint8, [len(state)]))


def lasting(program: Program) -> dict[str, torch.Tensor]:
    """The tensors that may have a gradient. A frozen one may have kept its own, or be unfrozen by the step."""
    return program.tensors("parameters") | program.tensors("state")


def gradient_key(name: str) -> str:
    return f"@grad:{name}"


def optimizer_state(program: Program) -> dict[str, torch.Tensor]:
    return {
        f"@optimizer:{name}:{index}:{key}": tensor
        for name, node in program.optimizers.items()
        for index, param in enumerate(node.params)
        for key, tensor in node.optimizer.state.get(param, {}).items()
    }


def optimizer_place(key: str) -> tuple[str, int, str] | None:
    """The optimizer, parameter and key of state that `optimizer_state` has named so."""
    match key.split(":"):
        case ["@optimizer", name, index, field]:
            return name, int(index), field
    return None
