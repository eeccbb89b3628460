"""`torch.xpu`, as in a PyTorch built without it. An engine never runs on one."""

from torch._refusals import missing_from

__getattr__ = missing_from(__name__)


def is_available() -> bool:
    return False


is_initialized = is_available


def device_count() -> int:
    return 0


def manual_seed(seed: int) -> None:
    """There is no generator to seed."""


manual_seed_all = manual_seed


def empty_cache() -> None:
    """There is no cache."""
