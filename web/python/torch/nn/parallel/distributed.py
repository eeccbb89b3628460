"""`DistributedDataParallel`, which libraries test models against."""

from torch._refusals import refused_class

DistributedDataParallel = refused_class(f"{__name__}.DistributedDataParallel", "a script is one process")
