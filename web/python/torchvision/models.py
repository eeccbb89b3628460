"""Scripts often import this without using it, so only asking for a model is refused."""

from torch._refusals import missing_from

__getattr__ = missing_from(__name__, "Write the network with torch.nn.")
