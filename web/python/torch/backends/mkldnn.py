"""`torch.backends.mkldnn`."""

from torch.backends._settings import add_settings

from torchyard_client.core.catalog import CATALOG

add_settings(__name__, enabled=True)


def is_available() -> bool:
    return bool(CATALOG["built_with"]["mkldnn"])
