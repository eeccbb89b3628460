"""`torch.backends`. A setting changes this run's engine and no other."""

from torch._refusals import missing_from
from torch.backends import cpu, cuda, cudnn, mha, mkl, mkldnn, mps, openmp
from torch.backends._settings import add_settings

add_settings(__name__, fp32_precision="none")
__getattr__ = missing_from(__name__)

__all__ = ["cpu", "cuda", "cudnn", "mha", "mkl", "mkldnn", "mps", "openmp"]
