"""`torch.functional` holds functions that are also directly under `torch`, and `F`."""

from typing import Any

import torch


def __getattr__(name: str) -> Any:
    return torch.nn.functional if name == "F" else getattr(torch, name)
