"""The version of the server's PyTorch."""

from torchyard_client.core.catalog import CATALOG

__version__: str = CATALOG["version"]
cuda: str | None = CATALOG["cuda"]
hip = xpu = None
debug = False
