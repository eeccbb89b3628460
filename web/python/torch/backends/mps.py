"""`torch.backends.mps`."""

from torch.mps import is_available as is_available

from torchyard_client.core.catalog import CATALOG


def is_built() -> bool:
    return bool(CATALOG["built_with"]["mps"])
