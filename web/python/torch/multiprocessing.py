"""`torch.multiprocessing`, as far as scripts use it to set up a DataLoader. No process is ever started."""

from multiprocessing import (
    cpu_count,
    current_process,
    freeze_support,
    get_all_start_methods,
    get_context,
    get_start_method,
    set_start_method,
)

from torch._refusals import missing_from, refused, refused_class

_ADVICE = "a script is one process"
spawn, start_processes = (refused(f"{__name__}.{name}", _ADVICE) for name in ("spawn", "start_processes"))
Manager, Pool, Process, Queue, SimpleQueue = (
    refused_class(f"{__name__}.{name}", _ADVICE)
    for name in ("Manager", "Pool", "Process", "Queue", "SimpleQueue")
)
__getattr__ = missing_from(__name__)


def set_sharing_strategy(new_strategy: str) -> None:
    """No tensor is shared between processes."""


__all__ = [
    "cpu_count",
    "current_process",
    "freeze_support",
    "get_all_start_methods",
    "get_context",
    "get_start_method",
    "set_start_method",
]
