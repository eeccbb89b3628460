"""The one ATen operator that `torch.nn.grad` calls directly. No other is reachable this way."""

from functools import partial
from typing import Any

from torchyard_client.core.dispatch import run


class _Aten:
    convolution_backward = staticmethod(partial(run, "convolution_backward"))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"torch.ops.aten.{name} is not available in Torchyard; call the public function")


aten = _Aten()
