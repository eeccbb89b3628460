"""Adjusts `torch.nn.functional`."""

import numbers
from types import SimpleNamespace
from typing import Any

from torchyard_client.explaining import dropout, softmax

_DROPOUTS = ("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout")


def patch(functional: Any) -> None:
    # All that it wants of NumPy is to recognise its integers as sizes.
    functional.np = SimpleNamespace(integer=numbers.Integral)
    compiled = functional.torch._C._nn
    compiled.cross_entropy_loss = softmax.watching(compiled.cross_entropy_loss)
    for name in (*_DROPOUTS, *(f"{each}_" for each in _DROPOUTS)):
        setattr(functional._VF, name, dropout.watching(getattr(functional._VF, name)))
