"""`torch.autograd`."""

import importlib
from typing import Any

from torch._refusals import unavailable
from torch.autograd.function import Function
from torch.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from torch.autograd.variable import Variable

from torchyard_client.core.gradients import backward, grad


def _profiler_enabled() -> bool:
    return False


def __getattr__(name: str) -> Any:
    if name in ("functional", "graph", "profiler", "forward_ad", "anomaly_mode"):
        return importlib.import_module(f"torch.autograd.{name}")
    if name in ("detect_anomaly", "set_detect_anomaly"):
        return getattr(importlib.import_module("torch.autograd.anomaly_mode"), name)
    if name in ("gradcheck", "gradgradcheck"):
        module = importlib.import_module("torch.autograd.gradcheck")
        globals().update(gradcheck=module.gradcheck, gradgradcheck=module.gradgradcheck)
        return globals()[name]
    raise unavailable(f"torch.autograd.{name}")


__all__ = [
    "Function",
    "Variable",
    "backward",
    "enable_grad",
    "grad",
    "inference_mode",
    "no_grad",
    "set_grad_enabled",
]
