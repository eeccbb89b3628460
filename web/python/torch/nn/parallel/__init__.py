"""`torch.nn.parallel`."""

from typing import Any

from torch.nn.modules import Module
from torch.nn.parallel.data_parallel import DataParallel, data_parallel


class DistributedDataParallel(Module):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "DistributedDataParallel is not available in Torchyard: a script is one process"
        )


__all__ = ["DataParallel", "DistributedDataParallel", "data_parallel"]
