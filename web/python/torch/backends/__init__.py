"""`torch.backends`. A setting changes this run's engine and no other."""

from torch._refusals import missing_from
from torch.backends import cpu, cuda, cudnn, mha, mkl, mkldnn, mps, openmp

__getattr__ = missing_from(__name__)

__all__ = ["cpu", "cuda", "cudnn", "mha", "mkl", "mkldnn", "mps", "openmp"]
