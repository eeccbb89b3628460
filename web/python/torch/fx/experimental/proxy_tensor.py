"""Tracing beneath autograd, which a script cannot do. `torch.fx.symbolic_trace` needs none."""

from torch._refusals import missing_from, refused
from torch.types import py_sym_types

make_fx = refused("make_fx", "use torch.fx.symbolic_trace")
__getattr__ = missing_from(__name__)
__all__ = ["py_sym_types"]


def get_proxy_mode() -> None:
    return None
