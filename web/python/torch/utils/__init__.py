"""`torch.utils`."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    try:
        return importlib.import_module(f"torch.utils.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"torch.utils.{name}":
            raise
    raise AttributeError(f"torch.utils.{name} is not available in Torchyard")
