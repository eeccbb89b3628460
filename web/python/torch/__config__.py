"""How the server's PyTorch was built."""

from torchyard_client.core.catalog import CATALOG


def show() -> str:
    return str(CATALOG["config"])
