"""`torch.backends.openmp`."""

from torchyard_client.core.catalog import CATALOG


def is_available() -> bool:
    return bool(CATALOG["built_with"]["openmp"])
