"""What PyTorch's Python layer asks of Dynamo, which never runs here."""

from torch.compiler import disable, is_compiling, reset


def graph_break() -> None:
    """There is no graph to break."""


__all__ = ["disable", "is_compiling", "reset"]
