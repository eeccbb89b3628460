"""A script is one process, so `torch.distributed` is unavailable, as in a PyTorch built without it."""

from torch._refusals import missing_from, refused

init_process_group, destroy_process_group = (
    refused(f"torch.distributed.{name}", "a script is one process")
    for name in ("init_process_group", "destroy_process_group")
)
__getattr__ = missing_from(__name__)


def is_available() -> bool:
    return False


is_initialized = is_available
