from torch._refusals import missing_from

__getattr__ = missing_from(__name__)


def is_compile_supported(device_type: object) -> bool:
    """Libraries ask this to choose a kernel that only Inductor makes fast, and Inductor never runs here."""
    return False
