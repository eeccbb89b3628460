"""`torch.utils`."""

import importlib
from typing import Any

from torch._refusals import unavailable


def __getattr__(name: str) -> Any:
    try:
        return importlib.import_module(f"torch.utils.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"torch.utils.{name}":
            raise
    raise unavailable(f"torch.utils.{name}")
