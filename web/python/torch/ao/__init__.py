"""`torch.ao`. No tensor can be quantized here."""

from torch._refusals import missing_from
from torch.ao import quantization

__getattr__ = missing_from(__name__)
__all__ = ["quantization"]
