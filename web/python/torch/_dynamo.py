"""What PyTorch's Python layer asks of Dynamo, which never runs here."""

from types import SimpleNamespace

from torch.compiler import disable, is_compiling, reset

config = SimpleNamespace(suppress_errors=False, verbose=False)
"""Scripts set options here, which have no compiler to act on."""


def graph_break() -> None:
    """There is no graph to break."""


__all__ = ["disable", "is_compiling", "reset"]
