"""Adjusts `torch.nn.functional`."""

import numbers
from types import SimpleNamespace
from typing import Any


def patch(functional: Any) -> None:
    # All that it wants of NumPy is to recognise its integers as sizes.
    functional.np = SimpleNamespace(integer=numbers.Integral)
