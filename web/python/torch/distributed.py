"""A script is one process, so `torch.distributed` is unavailable, as in a PyTorch built without it."""


def is_available() -> bool:
    return False


is_initialized = is_available
