"""Adjusts `torch.nn`."""

from types import ModuleType
from typing import Any

from torch._jit_internal import is_tracing

from torchyard_client.core import dispatch
from torchyard_client.core.keys import PLAIN
from torchyard_client.explaining.modules import loading
from torchyard_client.exporting.examples import note_running_modules
from torchyard_client.patches.gradients import patch_zero_grad
from torchyard_client.transport.session import session


def patch(nn: ModuleType) -> None:
    PLAIN.add(nn.Parameter)
    dispatch.on_definition.append(note_running_modules)
    for name in ("_load_from_state_dict", "__setstate__"):
        setattr(nn.Module, name, loading(getattr(nn.Module, name)))
    patch_zero_grad(nn.Module, lambda module: list(module.parameters()))
    _patch_causal_masks(nn.modules.transformer)


def _patch_causal_masks(transformer: ModuleType) -> None:
    """PyTorch reads a mask only to choose a kernel, and a recording or a file must work for any mask."""
    detect = transformer._detect_is_causal_mask

    def detect_unless_recorded(mask: Any, is_causal: bool | None = None, size: int | None = None) -> Any:
        if session.recorder is not None or is_tracing():
            return is_causal is True
        return detect(mask, is_causal, size)

    vars(transformer)["_detect_is_causal_mask"] = detect_unless_recorded
