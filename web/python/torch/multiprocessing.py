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

from torch._refusals import missing_from, refused

spawn, Process, Pool, Queue = (
    refused(f"torch.multiprocessing.{name}", "a script is one process")
    for name in ("spawn", "Process", "Pool", "Queue")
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
