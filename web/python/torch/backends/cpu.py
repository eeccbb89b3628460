"""`torch.backends.cpu`."""

from torchyard_client.core.catalog import CATALOG


def get_cpu_capability() -> str:
    """That of the server's processor."""
    return str(CATALOG["cpu_capability"])
