"""`torch.multiprocessing`, as far as scripts use it to set up a DataLoader. No process is ever started."""

from multiprocessing import cpu_count, freeze_support, get_all_start_methods, get_context, set_start_method


def set_sharing_strategy(new_strategy: str) -> None:
    """No tensor is shared between processes."""


__all__ = ["cpu_count", "freeze_support", "get_all_start_methods", "get_context", "set_start_method"]
