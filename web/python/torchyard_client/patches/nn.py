"""Adjusts `torch.nn`."""

from types import ModuleType

from torchyard_client.core import dispatch
from torchyard_client.core.keys import PLAIN
from torchyard_client.explaining.modules import loading
from torchyard_client.exporting.examples import note_running_modules
from torchyard_client.patches.gradients import patch_zero_grad


def patch(nn: ModuleType) -> None:
    PLAIN.add(nn.Parameter)
    dispatch.on_definition.append(note_running_modules)
    for name in ("_load_from_state_dict", "__setstate__"):
        setattr(nn.Module, name, loading(getattr(nn.Module, name)))
    patch_zero_grad(nn.Module, lambda module: list(module.parameters()))
