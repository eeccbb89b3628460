"""Functions with a backward pass of their own."""

from torchyard_client.core.function import Function, FunctionCtx, once_differentiable

__all__ = ["Function", "FunctionCtx", "once_differentiable"]
