"""Of PyTorch's passes over a graph, those that need no compiler: `shape_prop`, and the matcher in `utils`."""

from torch._refusals import missing_from
from torch.fx.passes import shape_prop

__getattr__ = missing_from(__name__)
__all__ = ["shape_prop"]
