"""A node that `gradcheck` puts after a function, to see how it copes with a missing gradient."""

from typing import Any

from torchyard_client.core.function import Function


class UndefinedGrad(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Any) -> Any:
        return tensor.clone()

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> None:
        return None

    def __call__(self, tensor: Any) -> Any:
        return self.apply(tensor)
