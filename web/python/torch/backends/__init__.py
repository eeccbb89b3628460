"""`torch.backends`. A setting changes this run's engine and no other."""

from torch.backends import cuda, cudnn, mha, mkldnn, mps

__all__ = ["cuda", "cudnn", "mha", "mkldnn", "mps"]
