from torch._refusals import missing_from

from torchyard_client.compiled.step import OptimizedModule

__all__ = ["OptimizedModule"]
__getattr__ = missing_from(__name__)
