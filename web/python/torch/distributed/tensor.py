"""`DTensor`, which libraries test tensors against even where `torch.distributed` is unavailable."""

from torch._refusals import missing_from, refused_class

DTensor = refused_class(f"{__name__}.DTensor", "a script is one process")
__getattr__ = missing_from(__name__)
