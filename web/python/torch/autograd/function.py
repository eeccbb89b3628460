"""Functions with a backward pass of their own."""

from torchyard_client.core.function import Function, FunctionCtx, once_differentiable


class InplaceFunction(Function):
    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace


__all__ = ["Function", "FunctionCtx", "InplaceFunction", "once_differentiable"]
